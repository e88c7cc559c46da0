"""One of a server's ranks: its share of a size, and the weight matrices that it holds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._base.errors import InputError
from .settings import Settings


class Linear(NamedTuple):
    name: str
    n: int
    k: int
    module: str  # in the checkpoint, or of a fused matrix its first part; "" is never quantised
    batch: int = 1
    experts: int = 0  # on all ranks
    top_k: int = 0
    f32: str = ""  # which of the matrices "abc" are f32 whatever the model's type


@dataclass(frozen=True)
class Rank:
    """A block's first GEMM is cut along N, and its last along K."""

    model: Settings
    tp: int
    ep: int

    @property
    def hidden(self) -> int:
        return self.model.size("hidden_size")

    def in_layer(self, layer: int) -> Rank:
        return replace(self, model=self.model.in_layer(layer))

    def share(self, key: str, whole: int | None = None, ranks: int | None = None) -> int:
        whole, ranks = whole or self.model.size(key), ranks or self.tp
        if whole % ranks:
            flag = "tp = " if ranks == self.tp else ""
            raise InputError(f"{key} = {whole:,} cannot be split evenly over {flag}{ranks} ranks.")
        return whole // ranks

    def copied_share(self, key: str, whole: int | None = None) -> int:
        """Where there are fewer than ranks, each rank holds a copy of one."""
        whole = whole or self.model.size(key)
        return 1 if self.tp % whole == 0 else self.share(key, whole)
