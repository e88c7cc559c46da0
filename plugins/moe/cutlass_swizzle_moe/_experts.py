"""A model's experts, as one rank of a server holds them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

import cutlass_swizzle as cs

Rows = npt.NDArray[np.int64]  # the axes are routings and experts
BlockShape = tuple[int, int]  # the N and K of the weights that share a scale
_ROUTINGS, _TYPICAL_ROUTINGS = 32, 4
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
    family: str = "vllm_moe"  # the server's kernel, as `choose` names it

    @property
    def local(self) -> int:
        """The number of experts on one rank."""
        return self.routed // self.ep_size + self.fused_shared

    @property
    def is_fp8(self) -> bool:
        return self.dtype == "e4m3"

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

    def typical_rows(self, tokens: int) -> Rows:
        """A few of those routings, which span how many experts are busy, and how unevenly."""
        rows = self.rows(tokens)
        rows = rows[rows.any(axis=1)]  # a rank may get no token, and then no kernel is faster
        if not len(rows):
            return np.eye(1, self.local, dtype=np.int64)
        rows = rows[np.lexsort((rows.max(axis=1), np.count_nonzero(rows, axis=1)))]
        middles = (np.arange(_TYPICAL_ROUTINGS) + 0.5) / _TYPICAL_ROUTINGS
        return rows.take((middles * len(rows)).astype(int), axis=0)

    def problems(self, rows: Rows) -> list[cs.GroupedProblem]:
        """Both GEMMs, under one routing."""
        shared = {"m": rows, "dtype": self.dtype, "scaling": self.scaling, "fast_accum": True}
        both = (shared | {"n": n, "k": k} for n, k, _ in (self.up, self.down))
        return list(map(cs.GroupedProblem.model_validate, both))
