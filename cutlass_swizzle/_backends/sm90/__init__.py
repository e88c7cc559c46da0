"""CUTLASS 3.x on Hopper: persistent, warp-specialised kernels with three tile schedulers."""

from __future__ import annotations

from ..._expr.languages import CPP
from ..._families.records import EmitTarget, KernelFamily, Scheduler
from ..._functors.stock import RasterOrder


class Sm90Order(RasterOrder):
    kernels = ("sm90",)
    also_takes = ("groups", "decomposition")
    _prefix, _architecture, _pads = "Sm90", "Hopper", True
    _name_is_reserved = True


_STATIC = EmitTarget(
    "cutlass3",
    "_backends/sm90/static.h.j2",
    CPP,
    order_symbol="cutlass_swizzle::{id}Scheduler",
    stock_scheduler="cutlass::gemm::PersistentScheduler",
)
_GROUPED = EmitTarget(
    "cutlass3_grouped",
    "_backends/sm90/grouped.h.j2",
    CPP,
    order_symbol="cutlass_swizzle::grouped::{id}Scheduler",
    stock_scheduler="void",
)
_STREAM_K = EmitTarget(
    "cutlass3_stream_k",
    "_backends/sm90/stream_k.h.j2",
    CPP,
    order_symbol="cutlass_swizzle::stream_k::{id}Scheduler",
    stock_scheduler="cutlass::gemm::StreamKScheduler",
    is_default_scheduler=False,
)
_OPTIONS = ("cluster", "max_active_clusters", "mainloop", "persistent")

FAMILIES = (
    KernelFamily(
        "sm90",
        "CUTLASS 3.x persistent kernels for Hopper",
        f"{__name__}.kernel:Sm90Kernel",
        (
            Scheduler(f"{__name__}.static", _STATIC.name, _OPTIONS, dispatch="persistent"),
            Scheduler(
                f"{__name__}.stream_k",
                _STREAM_K.name,
                (*_OPTIONS, "decomposition", "split_k"),
                switch="decomposition",
                dispatch="persistent",
            ),
            Scheduler(
                f"{__name__}.grouped",
                _GROUPED.name,
                (*_OPTIONS, "host_shapes"),
                grouped=True,
                dispatch="persistent",
            ),
        ),
        rank=20,
        capabilities=range(90, 91),
        occupancy=1,
        largest_cluster=16,
        computes_padding=True,
        refuses_2x_functors="Hopper's 3.x kernels ignore a 2.x functor",
    ),
)
TARGETS = (_STATIC, _GROUPED, _STREAM_K)
FUNCTORS = Sm90Order.usual_ones()
