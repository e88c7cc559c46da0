"""Blackwell's scheduler, on sm100 and sm120: a cluster for each tile, handed out by work stealing.

Two SMs that share one MMA are neighbours in a cluster, so they need nothing of their own here.
"""

from __future__ import annotations

import numpy as np

from ..._base.arrays import Ints, split
from ..._schedule.dispatch import Stealing, Walk
from ..._schedule.formula import Formula
from ..._schedule.model import Model
from ..._schedule.orders import Clustered, Order, in_clusters
from ..._schedule.setup import Setup
from ..._schedule.work import Work


class Squares(Order):
    """Along one axis in bands `width` wide, as far as whole squares reach. The rest is plain."""

    def __init__(self, rows: int, cols: int, width: int, along_n: bool) -> None:
        self.reach, self._width, self._along_n = (rows, cols), width, along_n
        self._length, self._breadth = (cols, rows) if along_n else (rows, cols)

    def tile(self, i: Ints, group: Ints = 0) -> tuple[Ints, Ints]:
        across, along = split(i, self._length)
        width = self._width
        squares, bands = self._length // width, self._breadth // width
        if width > 1 and squares and bands:
            line = split(across, width)[1]
            step, offset = split(along, width)
            swizzled = step + squares * line, across - line + offset
            in_squares = (step < squares) & (across < bands * width)
            if np.all(in_squares):
                along, across = swizzled
            else:
                along = np.where(in_squares, swizzled[0], along)
                across = np.where(in_squares, swizzled[1], across)
        return (across, along) if self._along_n else (along, across)


def with_raster(setup: Setup, raster_order: str, max_swizzle_size: int) -> Model:
    """Nothing is padded to the swizzle, and bands do not turn back.

    >>> from cutlass_swizzle import draw_text, schedule
    >>> print(draw_text(schedule("Sm100AlongN2", dict(m=384, n=640, k=64))))
     0  2  5  7  4
     1  3  6  8  9
    10 11 12 13 14
    """
    rows, cols = in_clusters(setup.rows, setup.cols, setup.cluster)
    along_n = raster_order == "AlongN"
    if raster_order == "Heuristic":
        along_n = cols <= rows and rows * setup.cluster[1] <= setup._family.grid_limits[1]
    return _launch(setup, Squares(rows, cols, max_swizzle_size, along_n), along_n)


def with_order(setup: Setup, formula: Formula) -> Model:
    clusters = in_clusters(setup.rows, setup.cols, setup.cluster)
    return _launch(setup, formula.on(*clusters), along_n=False)


def _launch(setup: Setup, order: Order, along_n: bool) -> Model:
    """Along N the grid of clusters is transposed, but not the cluster itself."""
    x, y = order.reach[::-1] if along_n else order.reach
    grid = (x * setup.cluster[0], y * setup.cluster[1], setup.batch)
    return Stealing(Walk(Work(setup), Clustered(order, setup.cluster)), grid)
