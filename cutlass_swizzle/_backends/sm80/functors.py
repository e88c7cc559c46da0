"""The orders of CUTLASS 2.x that its `SwizzlingFunctor` enum lacks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._families.records import KernelFamily
from ..._functors.stock import GEMM_HEADER, GEMM_NAMESPACE, StockFunctor
from ..._schedule.functor import Raster

if TYPE_CHECKING:
    from ..._schedule.model import Model
    from ..._schedule.setup import Setup


class IdentityNoPadding(StockFunctor):
    header = GEMM_HEADER
    kernels = ("gemm", "gemm_universal", "conv")
    oldest_cutlass = "4.7"

    def __init__(self, width: int) -> None:
        self.name, self._width = f"IdentityNoPadding{width}", width
        self.cpp_type = f"{GEMM_NAMESPACE}GemmIdentityThreadblockSwizzleNoPadding<{width}>"
        self.description = f"Down M, in the widest bands of up to {width} that divide N. From 4.7."

    def _obstacle(self, family: KernelFamily) -> str:
        return family.refuses_2x_functors or super()._obstacle(family)

    def _model(self, setup: Setup) -> Model:
        from .tiled import identity_without_padding

        return identity_without_padding(setup, self._width)


class ProblemVisitor(StockFunctor):
    name = "ProblemVisitor"
    description = "GemmGrouped's own walk: resident blocks stride through each group, row by row."
    # The kernel wants a type here, and makes no use of it.
    cpp_type = f"{GEMM_NAMESPACE}GemmBatchedIdentityThreadblockSwizzle"
    header = GEMM_HEADER
    kernels = ("gemm_grouped",)
    also_takes = ("groups",)
    _raster = Raster(along_n=1, width=1)

    def _obstacle(self, family: KernelFamily) -> str:
        return "it is the loop inside CUTLASS 2.x's GemmGrouped"

    def _model(self, setup: Setup) -> Model:
        from .problem_visitor import problem_visitor

        return problem_visitor(setup)
