"""A model's experts, as one rank of a server holds them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

Rows = npt.NDArray[np.int64]  # the axes are routings and experts
BlockShape = tuple[int, int]  # the N and K of the weights that share a scale
_ROUTINGS = 32
_MOST_SHUFFLED = 16_384  # tokens x experts; past it, the experts are as good as independent


class Projection(NamedTuple):
    """One of an expert's two GEMMs."""

    n: int
    k: int
    block_shape: BlockShape | None = None


class Experts(NamedTuple):
    routed: int
    top_k: int
    up: Projection
    down: Projection
    dtype: str = "bf16"
    scaling: str | None = None  # "tensor", "row" or "block", as in a GemmProblem
    ep_size: int = 1  # the ranks among which whole experts are divided
    fused_shared: bool = False  # the shared expert runs as one more routed expert
    allows_tma: bool = True  # vLLM loads weights with it, if they are scaled by block

    @property
    def local(self) -> int:
        """The number of experts on one rank."""
        return self.routed // self.ep_size + self.fused_shared

    @property
    def is_fp8(self) -> bool:
        return self.dtype == "e4m3"

    @property
    def element_bytes(self) -> int:
        return 1 if self.is_fp8 else 2

    def with_blocks(self, up: BlockShape, down: BlockShape) -> Experts:
        return self._replace(
            up=self.up._replace(block_shape=up), down=self.down._replace(block_shape=down)
        )

    def max_padded_rows(self, tokens: int, block_m: Any) -> Any:
        """The rows that the host launches for: the most that the padded routes could take."""
        routes = tokens * (self.top_k + self.fused_shared)
        return routes + min(routes, self.routed + self.fused_shared) * (block_m - 1)

    def rows(self, tokens: int) -> Rows:
        """Of each local expert, under some random routings. An even spread flatters exact fits."""
        draw, local = np.random.default_rng(0), self.routed // self.ep_size
        if tokens * self.routed <= _MOST_SHUFFLED:
            chosen = np.tile(np.arange(self.routed) < self.top_k, (_ROUTINGS, tokens, 1))
            rows = draw.permuted(chosen, axis=2)[..., :local].sum(axis=1)
        else:
            rows = draw.binomial(tokens, self.top_k / self.routed, (_ROUTINGS, local))
        return np.pad(rows, ((0, 0), (0, int(self.fused_shared))), constant_values=tokens)
