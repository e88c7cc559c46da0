"""Whether runs cover each tile's K exactly once, in four bytes a tile."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.arrays import IntArray, Ints
from .._problems.tile_space import TileSpace
from .._schedule.model import pieces


class Faults:
    """Counts all, and keeps the first few rows."""

    def __init__(self, most: int) -> None:
        self.count, self._most = 0, most
        self._kept: list[IntArray] = []

    def add(self, where: Ints, *columns: Ints) -> None:
        found = np.flatnonzero(where)
        if len(found) and (room := self._most - self.count) > 0:
            picked = [np.broadcast_to(column, len(where))[found[:room]] for column in columns]
            self._kept.append(np.stack(picked, axis=1))
        self.count += len(found)

    def rows(self) -> IntArray:
        return np.concatenate(self._kept) if self._kept else np.empty((0, 1), np.int64)


class Coverage:
    """Each tile has a frontier: K is computed up to there. Most runs just push it on.

    `missed` has rows (tile, k_begin, k_end), and `doubled` (tile, k_begin, k_end, block).
    """

    def __init__(self, space: TileSpace, most: int) -> None:
        self._space = space
        self._frontier: Any = np.zeros(space.tiles, np.int32)
        if not space._is_uniform:
            for tile in pieces(0, space.tiles):
                self._frontier[tile] = self._k_range(tile)[0]
        self._completed = 0
        self._put_off: list[IntArray] = []
        self.missed, self.doubled = Faults(most), Faults(most)

    def add(self, tile: IntArray, begin: Ints, end: Ints, last: Ints, block: Ints) -> None:
        """Runs within their tile's K, which ends at `last`. Only `tile` must be an array."""
        frontier, tile = self._frontier, tile.astype(np.intp)
        before = frontier.take(tile)
        # Of the runs that start at a tile's frontier, the one whose ticket stays there moves it.
        tickets = np.arange(-len(tile), 0, dtype=np.int32)
        follows = before == begin
        if follows.all():
            frontier[tile] = tickets
            moves = frontier.take(tile) == tickets
            if moves.all():
                frontier[tile] = end
                self._completed += int(np.count_nonzero(moves & (end == last)))
                return
        frontier[tile[follows][::-1]] = tickets[follows][::-1]
        moves = frontier.take(tile) == tickets
        runs = np.stack(np.broadcast_arrays(tile, begin, end, block))
        frontier[tile[moves]] = runs[2, moves]
        self._completed += int(np.count_nonzero(moves & (end == last)))
        runs = runs[:, ~moves]
        is_repeat = runs[2] <= frontier.take(runs[0])
        self.doubled.add(is_repeat, *runs)
        self._put_off.append(runs[:, ~is_repeat].astype(np.int32))

    def finish(self) -> None:
        gaps = self._join_put_off() if self._put_off else None
        if self._completed < self._space.tiles:
            for tile in pieces(0, self._space.tiles):
                reached, last = self._frontier[tile[0] : tile[-1] + 1], self._k_range(tile)[1]
                self.missed.add(reached < last, tile, reached, last)
        if gaps:
            self.missed.add(*gaps)

    def _join_put_off(self) -> tuple[IntArray, ...]:
        runs = np.concatenate(self._put_off, axis=1)
        tile, begin, end, block = runs[:, np.lexsort((runs[1], runs[0]))]
        offset = tile.astype(np.int64) << 32  # lets one running maximum serve all tiles
        frontier = self._frontier[tile]
        reached = np.maximum.accumulate(np.maximum(end, frontier) + offset) - offset
        before = np.where(np.diff(tile, prepend=-1) != 0, frontier, np.roll(reached, 1))
        overlap_end = np.minimum(before, end)
        self.doubled.add(begin < overlap_end, tile, begin, overlap_end, block)
        is_last = np.diff(tile, append=-1) != 0
        self._frontier[tile[is_last]] = reached[is_last]
        is_done = (reached == self._k_range(tile)[1]) & (frontier < reached)
        self._completed += int(np.count_nonzero(is_last & is_done))
        return before < begin, tile, before, begin

    def _k_range(self, tile: IntArray) -> tuple[Ints, Ints]:
        return self._space.k_range(*self._space._locate(tile))
