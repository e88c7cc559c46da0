"""`Config`: a whole kernel, with the arguments that it is launched with."""

from __future__ import annotations

from typing import Annotated

from pydantic import BeforeValidator, Field

from .._base.validated import Extent, Validated, Whole
from .._problems.operands import one_of
from .discovery import families, kernel_family

TileExtent = Annotated[Whole, Field(ge=1, le=65_536)]
ClusterExtent = Annotated[Whole, Field(ge=1, le=16)]
Decomposition = Annotated[
    str, one_of("decomposition", ("heuristic", "data_parallel", "split_k", "stream_k"))
]
Mainloop = Annotated[str, one_of("mainloop", ("cooperative", "pingpong"))]


class Config(Validated):
    """One whole kernel. Frozen, hashable and serialisable; None takes the family's default.

    kernel                  the family
    tile                    one block's M, N and K
    cluster                 blocks along M and along N
    functor                 the order, by name; in Triton, GroupedM8 is a `GROUP_M` of 8
    mainloop                "cooperative", the default, or "pingpong"
    decomposition, split_k  as in `Options`
    stages                  by default all that fit in 3.x kernels, and else by the tile
    warps                   in 2.x and Triton kernels; by default by the tile
    persistent, two_sm      as in `Options`
    swap_ab                 a 3.x kernel computes the transposed product, so `tile`, `cluster` and
                            `functor` see the problem's N as their M
    extended_mma            on Hopper, an instruction for every N that is a multiple of 8; without
                            it, a width such as 208 runs at under half the rate. The text to paste
                            then starts with a macro, which must come before any CUTLASS header
    parallel_split_k        on Hopper, the slices of a `split_k` store their sums side by side, and
                            the last adds them; CUTLASS's own scheduler adds one after another
    """

    kernel: Annotated[str, BeforeValidator(kernel_family)] = "sm90"
    tile: tuple[TileExtent, TileExtent, TileExtent]
    cluster: tuple[ClusterExtent, ClusterExtent] = (1, 1)
    functor: Annotated[str, BeforeValidator(lambda given: getattr(given, "name", given))] | None = (
        None
    )
    mainloop: Mainloop | None = None
    decomposition: Decomposition | None = None
    split_k: Extent = 1
    stages: Annotated[Whole, Field(ge=1, le=64)] | None = None
    warps: Annotated[Whole, Field(ge=1, le=32)] | None = None
    persistent: bool = False
    two_sm: bool = False
    swap_ab: bool = False
    extended_mma: bool = False
    parallel_split_k: bool = False

    @property
    def _without_order(self) -> Config:
        return self.model_copy(update={"functor": None})

    @property
    def _decomposition(self) -> str | None:
        """A split of K implies one, in the families that have them."""
        if self.split_k > 1 and "decomposition" in families()[self.kernel].options:
            return self.decomposition or "split_k"
        return self.decomposition
