"""The model of scheduler.cuh."""

from __future__ import annotations

import numpy as np

from ..._base.arrays import IntArray, Ints, split
from ..._base.errors import InputError
from ..._base.integers import ceil_div
from ..._schedule.dispatch import Dispatch, Walk
from ..._schedule.formula import Formula
from ..._schedule.model import Counts, Model, Runs
from ..._schedule.orders import Clustered, in_clusters
from ..._schedule.setup import Setup
from ..._schedule.work import Work
from .grid import grid_for, resident_clusters
from .spec import MAX_CLUSTER, slice_length


def with_order(setup: Setup, formula: Formula) -> Model:
    """Whole waves, and then the last one split along K within each cluster.

    >>> import cutlass_swizzle as cs
    >>> options = dict(kernel="native", persistent=True, split_k=2, occupancy=1)
    >>> problem, device = dict(m=128, n=640, k=512), dict(sm_count=4)
    >>> work = cs.schedule("GroupedM1", problem, device=device, **options).work()
    >>> work[:4, [0, 2, 4, 5]].tolist()  # block, column, and the range of K
    [[0, 0, 0, 512], [0, 4, 0, 256], [1, 1, 0, 512], [1, 4, 256, 512]]
    """
    size = setup.cluster[0] * setup.cluster[1] * setup.split_k
    clusters = resident_clusters(setup.device.sm_count, size, setup.occupancy)
    if size > MAX_CLUSTER or not clusters:
        raise InputError(
            f"cluster = {setup.cluster} and split_k = {setup.split_k} make a cluster of {size} "
            f"blocks, and the limit is {min(MAX_CLUSTER, setup.device.sm_count)}."
        )
    units = in_clusters(setup.space.rows, setup.space.cols, setup.cluster)
    wave = clusters * size // (1 if setup._scheduler.persistent else setup.split_k)
    return _Teams(Walk(Work(setup), Clustered(formula.on(*units, wave), setup.cluster)), clusters)


class _Teams(Dispatch):
    """Its places count blocks, so a unit takes `team` of them."""

    def __init__(self, walk: Walk, clusters: int) -> None:
        setup = walk.work.setup
        (height, width), self._splits = setup.cluster, setup.split_k
        self._team, self.persistent = height * width, setup._scheduler.persistent
        blocks, whole = grid_for(
            walk.length // self._team, clusters, self._team, self._splits, self.persistent
        )
        super().__init__(walk, (height, blocks // height, 1))
        self._whole, self._room = whole * self._team, clusters * self._team * self._splits
        self._slice = slice_length(
            setup.k, self._splits, max(1, setup.problem._elements[0].bits // 8)
        )
        self._units = in_clusters(setup.space.rows, setup.space.cols, setup.cluster)
        self._pads = not setup._scheduler.grouped and self.reach != (
            self._units[0] * height,
            self._units[1] * width,
        )
        self.turns = ceil_div(self._whole, blocks) + (self._whole < walk.length)
        self.uneven_turns = self.turns * self._pads

    @property
    def wave_size(self) -> int:
        return min(self.blocks, self._room) if self.persistent else self._room

    @property
    def fits_int32(self) -> bool:
        return self.setup.k < 2**27

    def run(self, block: Ints, turn: Ints) -> Runs:
        place = block + turn * self.blocks
        if self._whole == self._places:
            return self._without_padding(self._run_at(place))
        is_whole = place < self._whole
        team, member = split(block, self._team)
        cluster, which = split(team, self._splits)
        runs = self._run_at(np.where(is_whole, place, self._whole + cluster * self._team + member))
        begin = np.where(is_whole, runs.k_begin, np.maximum(runs.k_begin, which * self._slice))
        end = np.where(is_whole, runs.k_end, np.minimum(runs.k_end, (which + 1) * self._slice))
        return self._without_padding(runs._replace(k_begin=np.minimum(begin, end), k_end=end))

    def _without_padding(self, runs: Runs) -> Runs:
        """A unit that an order pads its grid with is skipped."""
        if not self._pads:
            return runs
        (height, width), (rows, cols) = self.setup.cluster, self._units
        return runs._replace(
            k_end=runs.k_end * ((runs.m < rows * height) & (runs.n < cols * width))
        )

    def sequence_length(self) -> int:
        return self._whole or self._places * self._splits

    def sequence(self, index: Ints) -> Runs:
        """Where all tiles are split, it goes slice by slice, though a tile's start together."""
        if self._whole:
            return self.walk.at(index)
        which, place = split(index, self._places)
        runs = self.walk.at(place)
        end = np.minimum(runs.k_end, (which + 1) * self._slice)
        return runs._replace(k_begin=np.minimum(which * self._slice, end), k_end=end)

    def staggered(self) -> IntArray | None:
        if self._whole in (0, self._places):
            return None
        blocks = np.arange((self._places - self._whole) * self._splits)
        return self.slot_table(blocks, self.turns - 1)[:6].T

    def most_runs(self) -> int:
        return self._places * self._splits

    def counts(self) -> Counts:
        slices, tiles = ceil_div(self.setup.k, self._slice), self.setup.space.tiles
        (rows, cols), batch = self._units, self.setup.batch
        computed = rows * cols * batch * self._team if self._pads else self._places
        if self._whole in (0, self._places):
            slices = 1 if self._whole else slices
            busy = min(self.blocks, computed * slices)
            return Counts(tiles * slices, busy, (computed - tiles) * slices, tiles * (slices > 1))
        cut = self._inside(self._whole, self._places)
        return Counts(tiles + cut * (slices - 1), self.blocks, computed - tiles, cut * (slices > 1))
