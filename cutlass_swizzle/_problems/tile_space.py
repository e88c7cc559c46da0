"""`TileSpace`: the tiles of a problem."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.arrays import IntArray, Ints, split
from .._base.errors import InputError

_MAX_TILES = 2**56  # leaves room in int64 for any padding
_LONGEST_TABLE = 2**24
_FEW = 4096


class _InStreaks(np.ndarray[Any, Any]):
    """Group numbers that know their streaks of equal ones. An array made from them does not."""

    streaks: tuple[IntArray, IntArray] | None = None  # each one's group, and its length


def per_group(value: Ints, group: Ints) -> Ints:
    """`value` is one number for all groups, or an array. A group out of range gets the nearest."""
    if isinstance(value, int):
        return value
    if isinstance(group, _InStreaks) and group.streaks:
        which, lengths = group.streaks  # repeating is five times faster than looking each one up
        return value.take(which).repeat(lengths).reshape(group.shape)
    return value.take(group, mode="clip")


def compact(values: Sequence[int] | IntArray) -> Ints:
    """One number where all groups agree, which spares a look-up for every tile."""
    array = np.asarray(values, np.int64)
    return int(array[0]) if (array == array[0]).all() else array


class Stretches:
    """Stretches laid end to end, some maybe empty: which one holds an index, and where in it?

    >>> [part.tolist() for part in Stretches(np.array([2, 0, 1]), 3).locate(np.arange(3))]
    [[0, 0, 2], [0, 1, 0]]
    """

    def __init__(self, lengths: Ints, count: int) -> None:
        self._lengths, self._count = lengths, count
        if isinstance(lengths, int):
            self.total = lengths * count
        else:
            self._ends = np.cumsum(lengths, dtype=np.int64)
            self.total = int(self._ends[-1])
            self._starts = narrowed(self._ends - lengths)

    def start(self, which: Ints) -> Ints:
        if isinstance(self._lengths, int):
            return which * self._lengths
        return per_group(self._starts, which)

    def locate(self, index: Ints) -> tuple[Ints, Ints]:
        if isinstance(self._lengths, int):
            return split(index, self._lengths) if self._count > 1 else (0, index)
        which = self._which(index)
        return which, index - self.start(which)

    def _which(self, index: Ints) -> Ints:
        if np.size(index) < _FEW or self.total > _LONGEST_TABLE:
            return np.searchsorted(self._ends[:-1], index, side="right")
        which = self._table.take(index, mode="clip")
        flat = which.ravel()
        lasts = np.append(np.flatnonzero(flat[1:] != flat[:-1]), len(flat) - 1)
        marked: Any = which.astype(np.int32).view(_InStreaks)
        marked.streaks = flat[lasts], np.diff(lasts, prepend=-1)
        return marked

    @functools.cached_property
    def _table(self) -> IntArray:
        """Several times faster than a search, where many indices are asked for."""
        return np.repeat(np.arange(self._count, dtype=np.uint16), self._lengths)


def narrowed(values: Ints) -> Ints:
    """As int32 if there is room, so that meeting it does not widen a model's faster arrays."""
    if isinstance(values, int) or values.max() >= 2**30:
        return values
    return values.astype(np.int32)


def check_tiles(tiles: int) -> None:
    if tiles > _MAX_TILES:
        raise InputError(f"The problem has {tiles:,} tiles, and the limit is {_MAX_TILES:,}.")


class TileSpace:
    """The work of a launch: grids of tiles, each with its own rows, columns and depth.

    A dense GEMM is the simple case, with a group for each batch. The methods take a group's
    number or an array of them, and give one number where all groups agree.

    groups             how many grids there are
    rows, cols, depth  each one number or an array by group; `depth` is in elements of K
    """

    _idle_rows = 0  # rows of tiles whose K range is empty

    def __init__(self, groups: int, rows: Ints, cols: Ints, depth: Ints) -> None:
        self.groups, self.rows, self.cols, self.depth = groups, rows, cols, depth
        self._numbers = Stretches(rows * cols, groups)
        self._rows, self._cols, self._depth = map(narrowed, (rows, cols, depth))

    @property
    def tiles(self) -> int:
        """The number of tiles in all groups."""
        return self._numbers.total

    def rows_of(self, group: Ints) -> Ints:
        """That group's rows of tiles."""
        return per_group(self._rows, group)

    def cols_of(self, group: Ints) -> Ints:
        """That group's columns of tiles."""
        return per_group(self._cols, group)

    def k_range(self, group: Ints, row: Ints, col: Ints) -> tuple[Ints, Ints]:
        """The first element of K that a tile sums, and the end. Only a subclass's tiles differ."""
        return 0, per_group(self._depth, group)

    def depth_of(self, group: Ints, row: Ints = 0, col: Ints = 0) -> Ints:
        """How many elements of K a tile has to sum."""
        begin, end = self.k_range(group, row, col)
        return end - begin

    @property
    def _is_uniform(self) -> bool:
        """Whether every tile sums all of its group's K."""
        return type(self).k_range is TileSpace.k_range

    def _busy_row(self, index: Ints) -> Ints:
        """The `index`-th row that is not idle."""
        return index

    def _is_stored(self, row: int) -> bool:
        """Whether an idle row's tiles still run the epilogue."""
        return True

    def _holds(self, group: Ints, m: Ints, n: Ints) -> Ints:
        """The kernels test upper bounds only, so a negative tile passes."""
        return (m < self.rows_of(group)) & (n < self.cols_of(group))

    def _number(self, group: Ints, m: Ints, n: Ints) -> Ints:
        """Tiles are numbered row by row, group after group."""
        return self._numbers.start(group) + m * self.cols_of(group) + n

    def _locate(self, number: Ints) -> tuple[Ints, Ints, Ints]:
        group, within = self._numbers.locate(number)
        return group, *split(within, self.cols_of(group))

    def __repr__(self) -> str:
        return f"<TileSpace of {self.tiles:,} tiles in {self.groups:,} groups>"
