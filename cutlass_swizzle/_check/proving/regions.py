"""Sets of grids, and an order's cases: what is left of it once a test on the grid is settled."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._base.errors import OrderArithmeticError
from ..._expr.evaluate import evaluate
from ..._expr.graph import Graph, pruned
from ..._expr.surgery import inputs_used

_FEW_SIDES, _MOST_SIDES = 16, 2**16
_QUICK_TEST = 2**27  # grids times operations
_GRID_OVERHEAD = 10_000  # running any grid takes as long as this many more tiles


@dataclass(frozen=True)
class Region:
    """The grids with one of these `rows` and `cols` on which each test comes out as given."""

    rows: Sequence[int]
    cols: Sequence[int]
    conditions: tuple[tuple[Graph, bool], ...] = ()
    most_tiles: int | None = None  # so both sides may be far longer than a square's

    @staticmethod
    def up_to(rows: int, cols: int) -> Region:
        return Region(range(1, rows + 1), range(1, cols + 1))

    @property
    def work(self) -> int:
        """What it takes to run an order on all of them, in tiles."""
        return _total(self.rows) * _total(self.cols) + _GRID_OVERHEAD * len(self.rows) * len(
            self.cols
        )

    def __contains__(self, grid: tuple[int, int]) -> bool:
        rows, cols = grid
        alone = replace(self, rows=[rows], cols=[cols])
        is_within = rows in self.rows and cols in self.cols
        is_within &= self.most_tiles is None or rows * cols <= self.most_tiles
        return is_within and bool(alone._narrowed().work)

    def grids(self) -> Iterator[tuple[int, int]]:
        for rows in self.rows:
            yield from ((rows, cols) for cols in replace(self, rows=[rows])._narrowed().cols)

    def where(self, test: Graph, holds: bool) -> Iterator[Region]:
        """The part in which a test has this outcome."""
        region = self
        for each, outcome in _conjuncts(test, holds):
            region = region._given(each, outcome)
        return region._pieces()

    def _given(self, test: Graph, holds: bool) -> Region:
        conditions = (*self.conditions, (test, holds))
        if self.most_tiles:  # its sides may be too many to go through
            return replace(self, conditions=conditions)
        rows, cols = np.array(self.rows, np.int32), np.array(self.cols, np.int32)
        used = inputs_used(test)
        down, across = (
            (rows if "rows" in used else rows[:1]),
            (cols if "cols" in used else cols[:1]),
        )
        if (passes := _passes(test, holds, down, across)) is None:
            return replace(self, conditions=conditions)
        rows = rows[np.broadcast_to(passes.any(axis=1), len(rows))]
        cols = cols[np.broadcast_to(passes.any(axis=0), len(cols))]
        is_product = passes.sum() == passes.any(axis=1).sum() * passes.any(axis=0).sum()
        sides = rows.tolist(), cols.tolist()
        if is_product and all(len(side) == len(progression(side)) for side in sides):
            conditions = self.conditions  # the sides say it all
        return Region(*sides, conditions)

    def _pieces(self) -> Iterator[Region]:
        """A few scattered sides, such as the powers of two, are easier one at a time."""
        region = self._narrowed()
        if _is_scattered(region.cols):
            for side in region.cols:
                yield from replace(region, cols=[side])._pieces()
        elif _is_scattered(region.rows):
            for side in region.rows:
                yield from replace(region, rows=[side])._pieces()
        elif region.rows and region.cols:
            yield region

    def _narrowed(self) -> Region:
        """Without the sides that fail a test, if the other side is known."""
        if (
            1 not in (len(self.rows), len(self.cols))
            or max(len(self.rows), len(self.cols)) > _MOST_SIDES
        ):
            return self
        rows, cols = np.array(self.rows, np.int32), np.array(self.cols, np.int32)
        for test, holds in self.conditions:
            if (passes := _passes(test, holds, rows, cols)) is not None:
                rows, cols = rows[passes.any(axis=1)], cols[passes.any(axis=0)]
        return replace(self, rows=rows.tolist(), cols=cols.tolist())


def _passes(test: Graph, holds: bool, rows: np.ndarray, cols: np.ndarray) -> np.ndarray | None:
    """A table by rows and cols, or None where that is slow or meaningless."""
    if len(rows) * len(cols) * len(test.nodes) > _QUICK_TEST:
        return None
    try:
        outcome, _ = evaluate("", test, i=np.int32(0), rows=rows[:, None], cols=cols)
    except OrderArithmeticError:  # on a grid that an earlier test keeps out
        return None
    return np.broadcast_to(outcome == holds, (len(rows), len(cols)))


def _total(sides: Sequence[int]) -> int:
    return (
        (sides[0] + sides[-1]) * len(sides) // 2
        if sides and isinstance(sides, range)
        else sum(sides)
    )


def progression(sides: Sequence[int]) -> range:
    """The shortest range that has all of these.

    >>> progression([4, 8, 16])
    range(4, 17, 4)
    """
    if isinstance(sides, range):
        return sides
    if not sides:
        return range(0)
    return range(sides[0], sides[-1] + 1, math.gcd(*(side - sides[0] for side in sides)) or 1)


def _is_scattered(sides: Sequence[int]) -> bool:
    return 1 < len(sides) <= _FEW_SIDES and len(progression(sides)) > len(sides)


def _conjuncts(test: Graph, holds: bool) -> Iterator[tuple[Graph, bool]]:
    node = test.nodes[test.outputs[0]]
    if node.op == ("&" if holds else "|"):
        for arg in node.args:
            yield from _conjuncts(pruned(test, (arg, arg)), holds)
    else:
        yield test, holds
