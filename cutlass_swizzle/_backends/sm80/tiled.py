"""CUTLASS 2.x kernels with one tile for each block. Every z layer of the grid repeats one order."""

from __future__ import annotations

from ..._schedule.dispatch import OneEach, Walk
from ..._schedule.formula import Formula
from ..._schedule.model import Model
from ..._schedule.orders import Bands, Order, swizzle_width
from ..._schedule.setup import Setup
from ..._schedule.work import layers_of_grid
from .stream_k import StreamK

# What the members of `SwizzlingFunctor`, and tile orders, ask for.
__all__ = ["StreamK", "horizontal", "identity", "with_order"]


def identity(setup: Setup, widest: int) -> Model:
    """Down M in bands of N columns; blocks past the last column exit.

    >>> from cutlass_swizzle import draw_text, schedule
    >>> print(draw_text(schedule("Identity2", dict(m=384, n=384, k=64))))
    0 1 6 .
    2 3 7 .
    4 5 8 .
    """
    return _down_m(setup, swizzle_width(widest, setup.cols))


def identity_without_padding(setup: Setup, widest: int) -> Model:
    """The same, in the widest bands that divide the columns.

    >>> from cutlass_swizzle import draw_text, schedule
    >>> print(draw_text(schedule("IdentityNoPadding8", dict(m=256, n=768, k=64))))
     0  1  4  5  8  9
     2  3  6  7 10 11
    """
    return _down_m(setup, min(widest, setup.cols & -setup.cols))


def _down_m(setup: Setup, width: int) -> Model:
    order = Bands(setup.rows, setup.cols, width)
    return _launch(setup, order, setup.rows * width, order.reach[1] // width)


def horizontal(setup: Setup) -> Model:
    """Along N, row by row.

    >>> from cutlass_swizzle import draw_text, schedule
    >>> print(draw_text(schedule("Horizontal", dict(m=256, n=512, k=64))))
    0 1 2 3
    4 5 6 7
    """
    return _launch(setup, Bands(setup.rows, setup.cols, along_n=True), setup.cols, setup.rows)


def with_order(setup: Setup, formula: Formula) -> Model:
    # The C++ gets both sides from the grid. Below 2^31 tiles, the shorter one fits grid.y.
    order = formula.on(setup.rows, setup.cols)
    shorter, longer = sorted(order.reach)
    return _launch(setup, order, longer, shorter)


def _launch(setup: Setup, order: Order, grid_x: int, grid_y: int) -> Model:
    work = layers_of_grid(setup)
    return OneEach(Walk(work, order), (grid_x, grid_y, work.layers))
