"""One entry of a table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import cutlass_swizzle as cs

_KEYS = ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "GROUP_SIZE_M", "num_warps", "num_stages")
_TRITONS_DEFAULTS = {"num_warps": 4, "num_stages": 3}


class Kernel(NamedTuple):
    m: int
    n: int
    k: int
    group: int
    warps: int
    stages: int

    @classmethod
    def of(cls, entry: Mapping[str, int]) -> Kernel:
        return cls(*({**_TRITONS_DEFAULTS, **entry}[key] for key in _KEYS))

    @property
    def entry(self) -> dict[str, int]:
        return dict(zip(_KEYS, self, strict=True))

    def config(self, family: str) -> cs.Config:
        return cs.Config(
            kernel=family,
            tile=(self.m, self.n, self.k),
            functor=f"GroupedM{self.group}",
            warps=self.warps,
            stages=self.stages,
        )


def nearest_entry(table: Mapping[str, Any], tokens: int) -> Kernel:
    """As a server looks it up."""
    sizes = [key for key in table if key.isdigit()]
    return Kernel.of(table[min(sizes, key=lambda key: abs(int(key) - tokens))])
