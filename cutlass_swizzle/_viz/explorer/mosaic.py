"""All groups or batches of a schedule, laid out on one mosaic with a cell for each tile."""

from __future__ import annotations

import math

import numpy as np

from ..._base.arrays import IntArray, Ints
from ..._schedule.schedule import Schedule
from ..tile_map import for_each_group, tile_map_of

BLANK = -1  # the mark of a cell that is no tile
_ASPECT = 1.4  # of the room that a mosaic usually gets


class Mosaic:
    """Layers run down in columns, with a gap left of each for A, and above it for B.

    Its arrays have an entry for every group, be it empty or not. `heights` includes the padding.
    """

    def __init__(self, schedule: Schedule) -> None:
        tile_map = tile_map_of(schedule, every_batch=True)
        rows, self.width = tile_map.marks.shape
        shown, tops = np.array([*tile_map.group_rows.items()]).T
        self.heights = np.zeros(schedule.setup.batch, np.int64)
        self.heights[shown] = np.diff(tops, append=rows)
        space = schedule.setup.space
        self.rows, self.cols = for_each_group(
            schedule._oriented(space.rows, space.cols), space.groups
        )
        self.tile = schedule._oriented(*schedule.setup.tile[:2])
        column, self.gaps = _arranged(self.rows, int(self.cols.max()), self.tile)
        left, above = self.gaps
        spans = self.heights + above * (self.heights > 0)
        offsets = np.cumsum(spans) - spans
        self.x = column * (self.width + left)
        self.y = offsets - offsets[np.searchsorted(column, column)]

        size = (self.y + self.heights)[shown].max(), self.x[shown].max() + self.width
        self.marks = np.full(size, BLANK)
        group = np.repeat(np.arange(len(spans)), self.heights)[:, None]
        m = (np.arange(rows) - np.repeat(tops, self.heights[shown]))[:, None]
        is_tile = (tile_map.start >= 0) | (tile_map.marks > 0)
        cells = self.cells(group, m, np.arange(self.width))
        self.marks.flat[cells[is_tile]] = tile_map.marks[is_tile]

    def cells(self, group: Ints, m: Ints, n: Ints) -> IntArray:
        """Numbered row by row, or -1 for a tile that a faulty order sends far out of range."""
        at = np.clip(group, 0, len(self.x) - 1)
        is_shown = (at == group) & (m >= 0) & (m < self.heights[at]) & (n >= 0) & (n < self.width)
        return np.where(is_shown, (self.y[at] + m) * self.marks.shape[1] + self.x[at] + n, -1)


def _arranged(rows: IntArray, cols: int, tile: tuple[int, int]) -> tuple[IntArray, list[int]]:
    """Each group's column, and the gaps. Padding has no say, so all orders are arranged alike."""
    layers = np.count_nonzero(rows)
    ample = math.sqrt(rows.sum() * cols) / 14
    left, above = (math.ceil(min(ample, most)) for most in (cols / 3, rows.sum() / layers))
    spans = rows + above * (rows > 0)
    tallness = spans.sum() * tile[0] / ((cols + left) * tile[1])
    columns = max(1, min(round(math.sqrt(_ASPECT * tallness)), round(spans.sum() / spans.max())))
    middles = np.cumsum(spans) - (spans + 1) // 2
    return np.unique(middles * columns // spans.sum(), return_inverse=True)[1], [left, above]
