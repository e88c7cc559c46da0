"""CUTLASS's own functors: the types of 2.x, and the launch arguments of the 3.x schedulers."""

from __future__ import annotations

import enum
import functools
from typing import TYPE_CHECKING, cast

from .._families.discovery import declared
from .._families.records import KernelFamily
from .._schedule.functor import ALONG_SHORTER, Functor, Raster

if TYPE_CHECKING:
    from .._schedule.model import Model
    from .._schedule.setup import Setup

GEMM_NAMESPACE = "cutlass::gemm::threadblock::"
_CONV = "cutlass::conv::threadblock::"
GEMM_HEADER = "cutlass/gemm/threadblock/threadblock_swizzle.h"
_WIDTHS = (1, 2, 4, 8)
_ALONG_N = {"Heuristic": ALONG_SHORTER, "AlongM": 0.0, "AlongN": 1.0}


class SwizzlingFunctor(Functor, enum.Enum):
    """CUTLASS's nine. A member hashes and compares like `cutlass_library`'s of the same name."""

    Identity1 = "Identity1"
    Identity2 = "Identity2"
    Identity4 = "Identity4"
    Identity8 = "Identity8"
    Horizontal = "Horizontal"
    StreamK = "StreamK"
    StridedDgradIdentity1 = "StridedDgradIdentity1"
    StridedDgradIdentity4 = "StridedDgradIdentity4"
    StridedDgradHorizontal = "StridedDgradHorizontal"

    def __init__(self, name: str) -> None:
        kind = name.rstrip("1248")
        self._width = width = int(name[len(kind) :] or 1)
        self._kind = kind.removeprefix("StridedDgrad")
        self._for_dgrad = kind != self._kind
        self.header, self._name_is_reserved = GEMM_HEADER, True
        if self._kind == "Identity":
            self.description = f"Down M, in bands of up to {width} along N."
            self.cpp_type = f"{GEMM_NAMESPACE}GemmIdentityThreadblockSwizzle<{width}>"
            self.kernels = ("gemm", "gemm_universal", "conv")
            self._raster = Raster(along_n=0, width=width)
        elif self._kind == "Horizontal":
            self.description = "Along N, row by row."
            # GemmHorizontalThreadblockSwizzle maps alike, but compiles in no kernel.
            self.cpp_type = f"{GEMM_NAMESPACE}GemmSplitKHorizontalThreadblockSwizzle"
            self.kernels = ("gemm", "gemm_universal")
            self._raster = Raster(along_n=1, width=1)
        else:
            self.description = "Splits the tiles of a partial wave along K, over all SMs."
            self.cpp_type = f"{GEMM_NAMESPACE}ThreadblockSwizzleStreamK"
            self.header = "cutlass/gemm/threadblock/threadblock_swizzle_streamk.h"
            self.also_takes = ("avail_sms", "epilogue_fragments")
        if self._for_dgrad:
            is_identity = self._kind == "Identity"
            self.description += " For strided dgrad."
            arguments = f"<{width}>" if is_identity else ""
            self.cpp_type = f"{_CONV}{kind}ThreadblockSwizzle{arguments}"
            self.header = "cutlass/conv/threadblock/threadblock_swizzle.h"
            self.kernels = ("strided_dgrad",) if is_identity else ()

    def __eq__(self, other: object) -> bool:
        return is_functor_enum(other) and getattr(other, "name", None) == self.name

    def __hash__(self) -> int:
        return hash(self._name_)

    def __repr__(self) -> str:
        return f"SwizzlingFunctor.{self.name}"

    def _obstacle(self, family: KernelFamily) -> str:
        if family.refuses_2x_functors:
            return family.refuses_2x_functors
        if family.problem == "strided_dgrad":
            if self._for_dgrad:
                return "it lacks get_tile_offset(int), and the kernel admits no repaired type"
            return super()._obstacle(family)
        if self._for_dgrad:
            return "it lays out the row tiles of the strided dgrad kernel only"
        if self._kind == "StreamK":
            return "only GemmUniversal has the loop and the fix-up that Stream-K needs"
        return "it lacks get_tiled_shape for convolutions"

    def _modelled_kernels(self) -> tuple[str, ...]:
        return self.kernels or ("strided_dgrad",)

    def _model(self, setup: Setup) -> Model:
        tiled = setup._scheduler.models
        if self._kind == "Identity":
            return cast("Model", tiled.identity(setup, self._width))
        return cast(
            "Model", (tiled.StreamK if self._kind == "StreamK" else tiled.horizontal)(setup)
        )


def is_functor_enum(value: object) -> bool:
    """True for our members and for CUTLASS's, without importing CUTLASS."""
    return isinstance(value, enum.Enum) and type(value).__name__ == "SwizzlingFunctor"


class StockFunctor(Functor):
    """One of CUTLASS's that is outside the enum."""


class RasterOrder(StockFunctor):
    """The two launch arguments of a 3.x scheduler. All of a family's share one compiled kernel."""

    cpp_type = "cutlass::gemm::PersistentScheduler"
    header = "cutlass/gemm/kernel/tile_scheduler.hpp"
    _prefix: str
    _architecture: str
    _pads: bool  # both sides of the grid, to whole bands

    def __init__(self, raster_order: str, max_swizzle_size: int) -> None:
        self.name = f"{self._prefix}{raster_order}{max_swizzle_size}"
        self.raster_order, self.max_swizzle_size = raster_order, max_swizzle_size
        axis = "the shorter axis" if raster_order == "Heuristic" else raster_order[-1]
        bands = "padded bands of up to" if self._pads else "unpadded bands of"
        self.description = f"Along {axis}, in {bands} {max_swizzle_size} clusters."
        self._raster = Raster(_ALONG_N[raster_order], max_swizzle_size, pads=self._pads)

    @classmethod
    def usual_ones(cls) -> tuple[RasterOrder, ...]:
        return tuple(cls(way, width) for way in _ALONG_N for width in _WIDTHS)

    def _obstacle(self, family: KernelFamily) -> str:
        return f"it is a pair of launch arguments of {self._architecture}'s persistent scheduler"

    def _model(self, setup: Setup) -> Model:
        with_raster = setup._scheduler.models.with_raster
        return cast("Model", with_raster(setup, self.raster_order, self.max_swizzle_size))


def is_swizzled(functor: Functor) -> bool:
    return isinstance(functor, RasterOrder) and functor.max_swizzle_size > 1


def is_stock(functor: Functor) -> bool:
    return isinstance(functor, SwizzlingFunctor | StockFunctor)


@functools.cache
def built_in() -> tuple[Functor, ...]:
    """The enum, and then the backends' own orders: those with reserved names first."""
    others = sorted(declared("FUNCTORS"), key=lambda functor: not functor._name_is_reserved)
    return *SwizzlingFunctor, *others


@functools.cache
def reserved() -> dict[str, Functor]:
    """By lower-case name, those whose names no plugin may take. The others yield theirs."""
    return {functor.name.lower(): functor for functor in built_in() if functor._name_is_reserved}
