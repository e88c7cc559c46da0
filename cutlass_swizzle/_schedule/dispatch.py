"""How the places of a walk reach blocks. Stream-K's shares stand with their schedulers."""

from __future__ import annotations

import math

import numpy as np

from .._base.arrays import IntArray, Ints, split
from .._base.integers import ceil_div
from .._problems.tile_space import Stretches
from .model import Counts, Model, Runs, check_limit, pieces
from .orders import Order, join
from .work import Work


class Walk:
    """Work in an order: layer after layer, and within each layer place by place."""

    def __init__(self, work: Work, order: Order) -> None:
        self.work, self.order = work, order
        self.layers = Stretches(order.reach[0] * order.reach[1], work.layers)
        self.length = self.layers.total

    def at(self, place: Ints) -> Runs:
        z, i = self.layers.locate(place)
        m, n = self.order.tile(i, z)
        return Runs(m, n, *self.work.layer(z, m, n))


class Dispatch(Model):
    """Unless a subclass says otherwise, runs start in the walk's order, and padding with them."""

    is_permutation = True

    def __init__(self, walk: Walk, grid: tuple[int, int, int]) -> None:
        super().__init__(walk.work.setup)
        self.walk, self.grid, self.reach = walk, grid, walk.order.reach
        self._places = walk.length

    def sequence_length(self) -> int:
        return self._places

    def sequence(self, index: Ints) -> Runs:
        return self.walk.at(index)

    def first_layer(self, place: Ints) -> tuple[Ints, Ints]:
        return self.walk.order.tile(place)

    def _run_at(self, place: Ints) -> Runs:
        """No run where `place` is past the last one."""
        if np.max(place) < self._places:
            return self.walk.at(place)
        exists = place < self._places
        runs = self.walk.at(place * exists)
        return runs._replace(k_end=np.multiply(runs.k_end, exists, dtype=place.dtype))

    def _useful_at(self, place: Ints) -> tuple[Runs, Ints]:
        exists = place < self._places
        runs = self.walk.at(place * exists)
        return runs, self.computes(runs) & exists

    def _counts_of(self, tiles: int, busy_blocks: int, padding_runs: int = 0) -> Counts:
        """If that many tiles are computed, each once in every slice of K."""
        slices = self.walk.work.busy // self.setup.batch
        split_tiles = tiles if slices > 1 else 0
        return Counts(tiles * slices, busy_blocks, padding_runs, split_tiles)

    def _counts_with_padding(self, busy_blocks: int) -> Counts:
        counts = self._counts_of(self.setup.space.tiles, busy_blocks)
        return counts._replace(padding_runs=self._places - counts.runs)

    def _inside(self, first: int, end: int) -> int:
        """How many of those places add to C."""
        check_limit("Counting the tiles that are computed", end - first)
        return sum(
            int(np.broadcast_to(self.computes(self.walk.at(places)), len(places)).sum())
            for places in pieces(first, end)
        )

    def most_runs(self) -> int:
        # A faulty order can send a padding place inside.
        return self.planned_counts().runs if self.walk.order.is_trusted else self._places


class OneEach(Dispatch):
    """Block b takes place b. One that gets padding, or no place, exits at once."""

    def __init__(self, walk: Walk, grid: tuple[int, int, int]) -> None:
        super().__init__(walk, grid)
        self.is_permutation = not walk.order.is_trusted
        setup, idle_rows = self.setup, self.setup.space._idle_rows
        self._busy_rows = setup.rows - idle_rows
        self._tiles = setup.space.tiles - idle_rows * setup.cols

    def run(self, block: Ints, turn: Ints) -> Runs:
        return self.walk.at(block) if self.blocks == self._places else self._run_at(block)

    def sequence_length(self) -> int:
        return self.planned_counts().runs

    def sequence(self, index: Ints) -> Runs:
        setup = self.setup
        if setup._scheduler.grouped:
            return self.walk.at(index)
        z, i = split(index, self._busy_rows * setup.cols) if self.grid[2] > 1 else (0, index)
        m, n = self.walk.order.tile_unpadded(i, self._busy_rows)
        m = setup.space._busy_row(m)
        return Runs(m, n, *self.walk.work.layer(z, m, n))

    def planned_counts(self) -> Counts:
        return self._counts_for(self._tiles)

    def counts(self) -> Counts:
        # Only a faulty order has idle blocks. Past this size, finding out is left to verify().
        alike = 1 if self.setup._scheduler.grouped else self.setup.batch
        places = self._places // (1 if self.setup._scheduler.grouped else self.walk.work.layers)
        if self.walk.order.is_trusted or places > self.MOST_COUNTED:
            return self.planned_counts()
        return self._counts_for(alike * self._inside(0, places))

    def _counts_for(self, tiles: int) -> Counts:
        counts = self._counts_of(tiles, 0)
        return counts._replace(busy_blocks=counts.runs)

    def role_without_runs(self, block: int) -> str:
        m, n, batch = self.slot_table(np.array([block]), 0)[1:4, 0]
        if block >= self._places or not self.setup.space._holds(batch, m, n):
            return "idle"
        return "epilogue" if self.setup.space._is_stored(m) else "idle"

    def host_integers(self) -> dict[str, int]:
        if self.walk.order.is_trusted:
            return {}
        return {"the multiplication rows * cols": int(np.max(self.reach[0] * self.reach[1]))}


class Strided(Dispatch):
    """Blocks stay resident, and on each turn the grid takes the next `blocks` places.

    They take them in the order of their numbers, or `y_first`. None goes past the place `stop`.
    """

    persistent = True

    def __init__(
        self,
        walk: Walk,
        grid: tuple[int, int, int],
        y_first: bool = False,
        stop: int | None = None,
    ) -> None:
        super().__init__(walk, grid)
        self._y_first = y_first and grid[1] > 1
        self._places = walk.length if stop is None else min(stop, walk.length)
        self.turns = ceil_div(self._places, math.prod(grid))

    def seat(self, block: Ints) -> Ints:
        if not self._y_first:
            return block
        y, x = split(block, self.grid[0])
        return x * self.grid[1] + y

    def run(self, block: Ints, turn: Ints) -> Runs:
        return self._run_at(self.seat(block) + turn * self.blocks)

    def _useful(self, block: IntArray, turn: Ints) -> tuple[Runs, Ints]:
        return self._useful_at(self.seat(block) + turn * self.blocks)

    def counts(self) -> Counts:
        busy_blocks = min(self.blocks, self._places)
        if self._places == self.walk.length:
            return self._counts_with_padding(busy_blocks)
        group, within = map(int, self.walk.layers.locate(np.int64(self._places)))
        tiles = int(self.setup.space._numbers.start(group))
        tiles += self._inside(self._places - within, self._places)
        return self._counts_of(tiles, busy_blocks, self._places - tiles)

    def host_integers(self) -> dict[str, int]:
        slices = self.walk.work.layers // self.setup.batch
        return {"tiles, padding included": self._places // slices}


class Stealing(Dispatch):
    """There is a cluster for every place, but one that ends takes over one that has yet to start.

    So the tile of each `blockIdx` is fixed, and the SM that computes it is not.
    """

    steals = True

    def run(self, block: Ints, turn: Ints) -> Runs:
        return self.walk.at(self.seat(block))

    def seat(self, block: Ints) -> Ints:
        return cluster_by_cluster(block, self.grid, self.setup.cluster)

    def counts(self) -> Counts:
        return self._counts_with_padding(self.blocks)


def cluster_by_cluster(block: Ints, grid: tuple[int, int, int], cluster: tuple[int, int]) -> Ints:
    """Renumbers blocks so that those of a cluster are consecutive, with x the fastest."""
    if cluster[1] == 1 or grid[0] % cluster[0] or grid[1] % cluster[1]:
        return block
    y, x = split(block, grid[0])
    cluster_y, column = split(y, cluster[1])
    cluster_x, row = split(x, cluster[0])
    which = join(cluster_y, grid[0] // cluster[0], cluster_x)
    return join(join(which, cluster[1], column), cluster[0], row)
