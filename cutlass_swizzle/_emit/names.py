"""What a kernel calls a functor, and what must stand before that name."""

from __future__ import annotations

from .._functors.stock import RasterOrder
from .._functors.tile_order import TileOrder
from .._schedule.functor import Functor
from .source import order_symbol, source_of
from .targets import target_of, targets


def symbol(functor: Functor, target: str) -> str:
    """The C++ type, or the Triton function. `target` may also be a kernel family."""
    if isinstance(functor, TileOrder):
        return order_symbol(functor, target_of(target))
    if isinstance(functor, RasterOrder):
        return targets()[target_of(target)].stock_scheduler
    return functor.cpp_type


def declarations(functor: Functor, target: str) -> str:
    if isinstance(functor, TileOrder):
        return source_of(functor, target_of(target))
    return f'#include "{functor.header}"\n'
