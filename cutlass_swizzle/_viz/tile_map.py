"""What a picture shows, in the problem's own axes: the first batch, or all groups, stacked."""

from __future__ import annotations

import enum
from dataclasses import dataclass

import numpy as np

from .._base.arrays import IntArray, Ints
from .._base.errors import InputError, LimitError
from .._check.blocks import Inspection
from .._schedule.schedule import Schedule, as_schedule
from .launch_order import launch_order_of

MAX_SLOTS = 2**22
_STRAY_MARGIN = 16  # tiles past the edge that the canvas grows by, to show a faulty order


class Mark(enum.IntEnum):
    NONE = 0
    IDLE = 1
    PADDING = 2
    NO_MAIN_LOOP = 3
    SPLIT = 4
    STRAY = 5
    DOUBLED = 6
    MISSED = 7


MEANINGS = {
    Mark.IDLE: "idle block",
    Mark.PADDING: "padding, computed",
    Mark.NO_MAIN_LOOP: "no main loop",
    Mark.SPLIT: "split along K",
    Mark.STRAY: "out of range",
    Mark.DOUBLED: "computed twice",
    Mark.MISSED: "missed",
}


@dataclass(frozen=True)
class TileMap:
    start: IntArray  # for each tile, its place in the starting order, or -1
    wave: IntArray
    marks: IntArray
    path: IntArray  # rows (m, n), in starting order
    group_rows: dict[int, int]  # where groups or batches are stacked, the first row of each

    def panels(self, wave: int) -> tuple[int, int]:
        """How many of A and of B that wave reads. No two groups share one."""
        read = (self.wave == wave) & (self.marks != Mark.PADDING)
        by_group = np.logical_or.reduceat(read, [*self.group_rows.values()] or [0], axis=0)
        return int(read.any(axis=1).sum()), int(by_group.sum())

    @property
    def used_marks(self) -> list[Mark]:
        return [mark for mark in MEANINGS if (self.marks == mark).any()]


def tile_map_of(schedule: Schedule, every_batch: bool = False) -> TileMap:
    model, setup = as_schedule(schedule)._model, schedule.setup
    model.check_size("A picture", MAX_SLOTS)
    is_stacked = every_batch or setup._scheduler.grouped
    groups = setup.batch if is_stacked else 1
    reach = for_each_group(schedule._oriented(*model.reach), groups)
    _check_size(int(reach[0].sum()), int(reach[1].max()))
    group, m, n, wave = _starting_order(schedule, groups)

    heights = reach[0].copy()
    np.maximum.at(heights, group, np.minimum(m + 1, reach[0][group] + _STRAY_MARGIN))
    tops = np.cumsum(heights) - heights
    widest = int(reach[1].max())
    cols = min(max(widest, int(n.max(initial=0)) + 1), widest + _STRAY_MARGIN)
    shown = (m >= 0) & (m < heights[group]) & (n >= 0) & (n < cols)
    cells = ((tops[group] + m) * cols + n)[shown]
    cells, first, visits = np.unique(cells, return_index=True, return_counts=True)
    start, waves = np.full((2, heights.sum(), cols), -1)
    start.flat[cells] = np.argsort(np.argsort(first))
    waves.flat[cells] = wave[shown][first]

    def within(sides: list[IntArray]) -> IntArray:
        rows, columns = (np.repeat(side, heights)[:, None] for side in sides)
        row = np.arange(len(start)) - np.repeat(tops, heights)
        return np.asarray((row[:, None] < rows) & (np.arange(cols) < columns))

    marks = np.where(start >= 0, Mark.STRAY, Mark.NONE)
    marks[within(reach)] = Mark.PADDING if model.computes_padding else Mark.IDLE
    if model.computes_padding:  # a launch that stops short leaves some of its padding alone
        marks[(marks == Mark.PADDING) & (start < 0)] = Mark.NONE
    inside = within(for_each_group(schedule._oriented(setup.space.rows, setup.space.cols), groups))
    marks[inside] = np.where(start[inside] < 0, Mark.NO_MAIN_LOOP, Mark.NONE)
    marks.flat[cells[(visits > 1) & (marks.flat[cells] == Mark.NONE)]] = Mark.SPLIT
    coverage = Inspection(schedule, most=MAX_SLOTS).coverage
    for mark, faults in ((Mark.MISSED, coverage.missed), (Mark.DOUBLED, coverage.doubled)):
        if faults.count:
            layer, *tile = setup.space._locate(faults.rows()[:, 0])
            m, n = schedule._oriented(*tile)
            marks[tops.take(layer, mode="clip") + m, n] = mark

    path = np.stack(np.divmod(cells[np.argsort(first)], cols), axis=1)
    named = np.flatnonzero(heights).tolist() if is_stacked else []
    return TileMap(start, waves, marks, path, {each: int(tops[each]) for each in named})


def check_wave(wave: int, waves: int) -> None:
    if wave not in range(waves):
        raise InputError(f"There is no wave {wave!r}: the picture has waves 0 to {waves - 1}.")


def for_each_group(sides: tuple[Ints, Ints], groups: int) -> list[IntArray]:
    return [np.resize(np.asarray(side, np.int64), groups) for side in sides]


def _check_size(rows: int, cols: int) -> None:
    if rows * cols > MAX_SLOTS:
        raise LimitError(f"A picture shows at most {MAX_SLOTS:,} tiles, not {(rows, cols)}.")


def _starting_order(schedule: Schedule, groups: int) -> tuple[IntArray, ...]:
    """The group, m, n and wave of each run in the first `groups` groups."""
    (m, n, group, *_), _, wave, _ = launch_order_of(schedule._model)
    kept = (group >= 0) & (group < groups)
    return group[kept], *schedule._oriented(m[kept], n[kept]), wave[kept]
