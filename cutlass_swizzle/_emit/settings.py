"""What a 3.x scheduler is told at launch, for the lines to paste and for whole kernels alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .._expr.inputs import LAUNCH_INPUTS
from .._functors.stock import RasterOrder
from .._functors.tile_order import TileOrder
from .._schedule.functor import Functor
from .targets import targets

_DETAIL = "cutlass::gemm::kernel::detail"
# In the order of CUTLASS's enums.
_RASTER_ORDERS = ("Heuristic", "AlongM", "AlongN")
_DECOMPOSITIONS = ("heuristic", "data_parallel", "split_k", "stream_k")


class Setting(NamedTuple):
    """A field of `Gemm::Arguments` that the configuration sets, in C++ and as a number."""

    field: str
    value: str
    number: int

    @staticmethod
    def of(field: str, number: int) -> Setting:
        return Setting(field, str(number), number)

    @property
    def statement(self) -> str:
        return f"arguments.{self.field} = {self.value};"


NO_HOST_SHAPES = Setting("problem_shape.host_problem_shapes", "nullptr", 0)


def order_settings(functor: Functor, target: str, inputs: Mapping[str, int]) -> list[Setting]:
    if isinstance(functor, RasterOrder):
        way = functor.raster_order
        member = f"{_DETAIL}::RasterOrderOptions::{way}"
        return [
            Setting("scheduler.raster_order", member, _RASTER_ORDERS.index(way)),
            Setting.of("scheduler.max_swizzle_size", functor.max_swizzle_size),
        ]
    if not isinstance(functor, TileOrder) or targets()[target].takes_inputs != "arguments":
        return []
    told = {name: inputs[name] for name in inputs if not LAUNCH_INPUTS[name].is_known_to_3x}
    told |= functor._values
    return [Setting.of(f"scheduler.order.{name}", value) for name, value in told.items()]


def decomposition_settings(decomposition: str | None, splits: int) -> list[Setting]:
    if decomposition is None:
        return []
    member = f"{_DETAIL}::DecompositionMode::{decomposition.title().replace('_', '')}"
    return [
        Setting("scheduler.decomposition_mode", member, _DECOMPOSITIONS.index(decomposition)),
        Setting.of("scheduler.splits", splits),
    ]
