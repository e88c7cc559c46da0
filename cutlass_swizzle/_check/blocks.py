"""Checks that go through every block, in one pass: ranges, coverage and cluster peers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.arrays import IntArray, Ints, split
from .._base.errors import InputError
from .._problems.tile_space import narrowed, per_group
from .._schedule.model import WORK_LIMIT, Runs
from .._schedule.schedule import Schedule
from .coverage import Coverage, Faults
from .findings import MOST_OF_A_KIND, Finding, capped, name_tile


class Inspection:
    """What one walk of a launch finds. It keeps `most` examples of each kind of fault."""

    def __init__(self, schedule: Schedule, most: int = MOST_OF_A_KIND) -> None:
        self._schedule, self._space = schedule, schedule.setup.space
        self._model = model = schedule._model
        if (tiles := self._space.tiles) > WORK_LIMIT:
            raise InputError(f"{schedule.functor.name} has too few blocks for {tiles:,} tiles.")
        self._reach = [narrowed(side) for side in model.reach]
        self.coverage = Coverage(self._space, most)
        self._strays, self._estranged = Faults(most), Faults(most)
        for block, turn in model.chunks_by_turn(np.int32 if model.fits_int32 else np.int64):
            shape = np.broadcast(block, turn).shape
            runs = _flat_runs(model.run(block, turn), shape)
            self._place(_flat(block, shape), runs)
            self._compare_peers(block, turn, runs)
        self.coverage.finish()

    def _place(self, block: IntArray, runs: Runs) -> None:
        space, (m, n, group, begin, end) = self._space, runs
        (first, last), inside = space.k_range(group, m, n), space._holds(group, m, n)
        is_sane = min(map(np.min, runs)) >= 0 and np.max(group) < space.groups
        if not (is_sane and np.all(begin >= first) and np.all(end <= last)):
            possible = (m >= 0) & (n >= 0) & (group >= 0) & (group < space.groups)
            impossible = (~possible | (begin < first) | (end > last)) & (begin < end)
            self._strays.add(impossible & self._in_reach(runs), block, *runs)
            inside = inside & possible
            begin, end = np.clip(begin, first, last), np.clip(end, first, last)
        columns = [group, m, n, begin, end, last, block]
        if not (inside.all() and np.all(begin < end)):
            self._strays.add(~self._in_reach(runs) & (runs.k_begin < runs.k_end), block, *runs)
            kept = np.flatnonzero(inside & (begin < end))
            columns = [each.take(kept) if np.ndim(each) else each for each in columns]
        self.coverage.add(space._number(*columns[:3]), *columns[3:])

    def _in_reach(self, runs: Runs) -> Ints:
        rows, cols = (per_group(side, runs.batch) for side in self._reach)
        return (runs.m < rows) & (runs.n < cols)

    def _compare_peers(self, block: IntArray, turn: Ints, own: Runs) -> None:
        """Neighbours in a cluster multicast a load, so they must want the same panel of A or B."""
        model, shape = self._model, np.broadcast(block, turn).shape
        for axis, size in enumerate(model.setup.cluster):
            if min(size, model.grid[axis]) == 1:
                continue
            step = (1, model.grid[0])[axis]
            coordinate = split(split(block, step)[0], model.grid[axis])[1]
            peer = block - (step * (split(coordinate, size)[1] > 0)).astype(block.dtype)
            other = _flat_runs(model.run(peer, turn), shape)
            shares = ((own.m == other.m) | (own.n == other.n)) & (own.batch == other.batch)
            if not shares.all():
                apart = ~shares & (own.k_begin < own.k_end) & (other.k_begin < other.k_end)
                self._estranged.add(
                    apart, _flat(peer, shape), *other[:3], _flat(block, shape), *own[:3]
                )

    def findings(self) -> Iterator[Finding]:
        for kind, faults, describe in (
            ("out_of_range", self._strays, self._stray),
            ("missed", self.coverage.missed, self._missed),
            ("doubled", self.coverage.doubled, self._doubled),
            ("cluster", self._estranged, self._peers_apart),
        ):
            examples = [describe(*row) for row in faults.rows().tolist()]
            yield from capped(kind, faults.count, examples)

    def _stray(self, block: int, m: int, n: int, group: int, begin: int, end: int) -> Finding:
        name, tile = name_tile(self._schedule, m, n, group)
        rows, cols = self._schedule._tiles_of(group)
        first, last = self._space.k_range(group, m, n)
        text = (
            f"Block {block} takes tile {name} with K {begin}..{end}, out of range for "
            f"{rows} x {cols} tiles with K {first}..{last}."
        )
        return Finding("out_of_range", text, block, tile)

    def _missed(self, number: int, begin: int, end: int) -> Finding:
        name, tile, part = self._stretch(number, begin, end)
        text = f"Tile {name} is never computed{part}."
        if [number, begin, end] == self.coverage.missed.rows()[0].tolist():
            text = " ".join(filter(None, [text, self._model.known_fault()]))
        return Finding("missed", text, None, tile)

    def _doubled(self, number: int, begin: int, end: int, block: int) -> Finding:
        name, tile, part = self._stretch(number, begin, end)
        text = f"Tile {name} is computed twice{part}, the second time by block {block}."
        return Finding("doubled", text, block, tile)

    def _stretch(self, number: int, begin: int, end: int) -> tuple[str, tuple[int, int, int], str]:
        group, m, n = map(int, self._space._locate(np.int64(number)))
        part = "" if end - begin == self._space.depth_of(group, m, n) else f" for K {begin}..{end}"
        return *name_tile(self._schedule, m, n, group), part

    def _peers_apart(self, *pair: int) -> Finding:
        (first, _), (second, tile) = (name_tile(self._schedule, *pair[i : i + 3]) for i in (1, 5))
        text = (
            f"Blocks {pair[0]} and {pair[4]} are in one cluster, but their tiles {first} and "
            f"{second} share neither m nor n. Cluster peers must share an operand."
        )
        return Finding("cluster", text, pair[4], tile)


def _flat(values: Ints, shape: tuple[int, ...]) -> Any:
    return (values if np.shape(values) == shape else np.broadcast_to(values, shape)).ravel()


def _flat_runs(runs: Runs, shape: tuple[int, ...]) -> Runs:
    """`m` and `n` become arrays; the others stay single numbers where they are."""
    rest = (_flat(column, shape) if np.ndim(column) else int(column) for column in runs[2:])
    return Runs(_flat(runs.m, shape), _flat(runs.n, shape), *rest)
