"""CUTLASS 2.x: kernels for Ampere and later, whose order is a `ThreadblockSwizzle` type."""

from __future__ import annotations

from dataclasses import replace

from ..._expr.languages import CPP
from ..._families.records import EmitTarget, KernelFamily, Scheduler
from .functors import IdentityNoPadding, ProblemVisitor

_SWIZZLE = EmitTarget(
    "cutlass2",
    "_backends/sm80/swizzle.h.j2",
    CPP,
    order_symbol="cutlass_swizzle::{id}Swizzle",
    usage="using ThreadblockSwizzle = {symbol};",
    takes_inputs="template",
)
_ONLY_STOCK_DGRAD = "the strided dgrad kernel admits only CUTLASS's own StridedDgrad types"
_ALWAYS_ROW_MAJOR = "GemmGrouped ignores its functor, and walks each group row by row"

_UNIVERSAL = KernelFamily(
    "gemm_universal",
    "CUTLASS 2.x GemmUniversal",
    f"{__name__}.kernel:GemmUniversal",
    (Scheduler(f"{__name__}.tiled", _SWIZZLE.name, ("split_k", "occupancy", "cluster")),),
    rank=10,
    tile=(128, 128, 32),
    transposes_column_c=True,
    slices_by_cache_lines=True,
    refuses_2x_functors=None,
)
_GEMM = replace(
    _UNIVERSAL,
    name="gemm",
    title="CUTLASS 2.x device::Gemm",
    kernel_class=f"{__name__}.kernel:Gemm",
    rank=11,
    is_default=False,
    takes_batches=False,
    slices_by_cache_lines=False,
)
_GROUPED = KernelFamily(
    "gemm_grouped",
    "CUTLASS 2.x GemmGrouped",
    f"{__name__}.kernel:GemmGrouped",
    (
        Scheduler(
            f"{__name__}.problem_visitor",
            _SWIZZLE.name,
            ("occupancy", "avail_sms", "host_shapes", "threadblock_count", "persistent"),
            grouped=True,
            dispatch="persistent",
        ),
    ),
    rank=30,
    tile=_UNIVERSAL.tile,
    transposes_column_c=True,
    refuses_2x_functors=_ALWAYS_ROW_MAJOR,
    refuses_orders=_ALWAYS_ROW_MAJOR,
)
_CONV = KernelFamily(
    "conv",
    "CUTLASS 2.x implicit-GEMM convolution",
    _UNIVERSAL.kernel_class,
    _UNIVERSAL.schedulers,
    rank=70,
    problem="conv",
    tile=_UNIVERSAL.tile,
    refuses_2x_functors=None,
)
_STRIDED_DGRAD = replace(
    _CONV,
    name="strided_dgrad",
    title="CUTLASS 2.x strided dgrad",
    rank=71,
    problem="strided_dgrad",
    refuses_orders=_ONLY_STOCK_DGRAD,
    refuses_full_models=_ONLY_STOCK_DGRAD,
)

FAMILIES = (_UNIVERSAL, _GEMM, _GROUPED, _CONV, _STRIDED_DGRAD)
TARGETS = (_SWIZZLE,)
FUNCTORS = (*map(IdentityNoPadding, (1, 2, 4, 8)), ProblemVisitor())
