"""CUTLASS 2.x's Stream-K: the first tiles are cut along K into even shares, and the rest go whole.

The grid, once its block numbers are remapped, is four stretches and maybe an idle tail:

    | sharing blocks | idle, to a whole wave | whole-tile blocks | reduction blocks |
"""

from __future__ import annotations

import functools

import numpy as np

from ..._base.arrays import IntArray, Ints, split, split_bands
from ..._base.integers import ceil_div
from ..._schedule.model import Counts, Model, Runs
from ..._schedule.orders import Bands, Clustered, Order
from ..._schedule.setup import Setup
from .stream_k_plan import plan_split

_COHORT_M, _COHORT_N = 8, 4
_COHORT = _COHORT_M * _COHORT_N


class StreamK(Model):
    """Three tiles on four SMs. A sharing block works backwards through its share.

    >>> from cutlass_swizzle import schedule
    >>> s = schedule("StreamK", dict(m=128, n=384, k=4096), device={"sm_count": 4}, occupancy=1)
    >>> [(run.n, run.k_begin, run.k_end) for run in s.block(1).runs]
    [(1, 0, 2048), (0, 3072, 4096)]
    """

    balances_load = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        device_sms, wanted_sms = setup.device.sm_count, setup.options.avail_sms
        self._sms = device_sms if wanted_sms == -1 else min(wanted_sms, device_sms)
        self._tiles = setup.rows * setup.cols
        self._iterations = ceil_div(setup.k, setup.tile[2])
        self._plan_shares()
        # Decided before cohorts and doubling change the number of whole-tile blocks, and so,
        # as in CUTLASS, without counting them.
        self._remapped = (
            self._sharers > 0
            and setup.occupancy > 1
            and self._sms == device_sms
            and self._whole_start + self._reducers > 2 * self._sms
        )
        self._plan_whole_tiles()
        self._reduce_start = self._whole_start + self._whole_blocks
        used = self._reduce_start + self._reducers
        self.grid = (max(used, 4 * self._sms) if self._remapped else used, 1, setup.batch)

    def _plan_shares(self) -> None:
        setup = self.setup
        if setup.batch > 1:
            tiles = blocks = 0
        elif setup.split_k > 1:
            tiles, blocks = self._tiles, self._tiles * setup.split_k
        else:
            tiles, blocks = plan_split(self._tiles, self._iterations, self._sms, setup.occupancy)
        self._shared_tiles = tiles
        self._sharing_waves = ceil_div(blocks, self._sms)
        self._whole_start = self._sharing_waves * self._sms
        self._sharers = blocks = min(blocks, tiles * self._iterations)
        self._reducers = 0
        if blocks == 0:
            return
        # When blocks divide evenly among tiles, each tile is a region that no share crosses.
        self._regions = tiles if blocks > tiles and blocks % tiles == 0 else 1
        self._region_blocks = blocks // self._regions
        self._region_iterations = tiles * self._iterations // self._regions
        self._share, self._longer_shares = divmod(self._region_iterations, self._region_blocks)
        if blocks % tiles:
            self.turns = ceil_div(self._share, self._iterations) + 1
        if self._sharing_waves < setup.occupancy and blocks > 2 * tiles:
            # A tensor-core epilogue steps through the warp tile 8 rows at a time.
            fragments = setup.options.epilogue_fragments or max(1, setup.tile[0] // 2 // 8)
            self._reducers = tiles * fragments

    def _plan_whole_tiles(self) -> None:
        setup = self.setup
        self._whole_blocks = whole = self._tiles - self._shared_tiles
        self._first_wave_tiles = 1
        self._order: Order = Bands(setup.rows, setup.cols, along_n=setup.rows >= setup.cols)
        cohorts = ceil_div(setup.rows, _COHORT_M), ceil_div(setup.cols, _COHORT_N)
        cohort_blocks = cohorts[0] * cohorts[1] * _COHORT
        shared_cohorts = ceil_div(self._shared_tiles, _COHORT)
        shares_stay_inside = shared_cohorts == 0 or (
            setup.rows > _COHORT_M and shared_cohorts * _COHORT_N < setup.cols
        )
        self._in_cohorts = bool(
            shares_stay_inside
            and whole >= 2 * setup.device.sm_count * setup.occupancy
            and np.float32(whole) / np.float32(cohort_blocks) > np.float32(0.85)
        )
        if self._in_cohorts:
            self._whole_blocks = cohort_blocks
            by_rows = Bands(*cohorts, along_n=True)
            self._order = Clustered(by_rows, (_COHORT_M, _COHORT_N), n_first=True)
            self.reach = self._order.reach
        elif self._sharing_waves:
            # The first wave takes extra tiles, so that the last set of waves fills the SMs.
            extra = (self._sharing_waves + ceil_div(whole, self._sms)) % setup.occupancy
            if extra < whole // self._sms:
                self._first_wave_tiles += extra
                self._whole_blocks -= extra * self._sms
                self.turns = max(self.turns, self._first_wave_tiles)

    @property
    def looping_blocks(self) -> int:
        return min(self.blocks, max(self._whole_start + self._sms, 2 * self._sms))

    def _remap(self, block: Ints) -> Ints:
        """CUTLASS expects neighbours in launch order on one SM, so it deals them to two waves."""
        if not self._remapped or np.min(block) >= 2 * self._sms:
            return block
        return np.where(block < 2 * self._sms, (block >> 1) + (block & 1) * self._sms, block)

    def seat(self, block: Ints) -> Ints:
        # Hopper deals neighbours to different SMs, so there the remapping pairs up sharing blocks.
        is_older = (self.setup.device.compute_capability or 90) < 90
        return self._remap(block) if is_older else block

    def run(self, block: Ints, turn: Ints) -> Runs:
        batch, x = split(block, self.grid[0]) if self.grid[2] > 1 else (0, block)
        place = self._remap(x)
        first, last = int(np.min(place)), int(np.max(place))
        if last < self._sharers:
            tile, k_begin, k_end = self._shared(place, turn)
        else:
            k_begin = 0
            tile, k_end = self._whole(place - self._whole_start, turn)
            if first < self._sharers:
                tile, k_begin, k_end = (
                    np.where(place < self._sharers, shared, whole)
                    for shared, whole in zip(
                        self._shared(place, turn), (tile, 0, k_end), strict=True
                    )
                )
        return Runs(*self._order.tile(tile), batch, k_begin, k_end)

    def _shared(self, place: Ints, turn: Ints) -> tuple[Ints, Ints, Ints]:
        # Consecutive blocks go to different regions, where they read the same stretch of K.
        rank, region = split(np.asarray(place, np.int64), self._regions)
        begin = rank * self._share + np.minimum(rank, self._longer_shares)
        end = begin + self._share + (rank < self._longer_shares)
        tile = region
        if self._regions == 1:
            tile = (end - 1) // self._iterations - turn
            begin = np.maximum(begin - tile * self._iterations, 0)
            end = end - tile * self._iterations
        elif np.ndim(turn):
            end = end * (turn == 0)
        step = self.setup.tile[2]
        return tile, begin * step, np.minimum(end * step, self.setup.k)

    def _whole(self, rank: Ints, turn: Ints) -> tuple[Ints, Ints]:
        tile = rank if self._in_cohorts else rank + self._shared_tiles
        # Cohorts cover the whole grid, so their blocks on the shared tiles exit.
        exists = (tile >= self._shared_tiles) & (rank < self._whole_blocks)
        if np.ndim(turn) == 0 and np.min(rank) >= self._sms:
            tile = tile + (self._first_wave_tiles - 1) * self._sms
        elif self._first_wave_tiles > 1:
            in_first_wave = rank < self._sms
            tile = tile + np.where(in_first_wave, turn, self._first_wave_tiles - 1) * self._sms
            exists = exists & (turn < np.where(in_first_wave, self._first_wave_tiles, 1))
        elif np.ndim(turn):
            exists = exists & (turn == 0)
        return tile, self.setup.k if np.all(exists) else self.setup.k * exists

    def sequence_length(self) -> int:
        if self.setup.split_k > 1:
            return self._sharers
        return (self._tiles - self._shared_tiles) * self.setup.batch

    def sequence(self, index: Ints) -> Runs:
        setup = self.setup
        if setup.split_k > 1:
            tile, k_begin, k_end = self._shared(index, 0)
            return Runs(*self._order.tile(tile), 0, k_begin, k_end)
        batch, tile = split(index + self._shared_tiles, self._tiles)
        if not self._in_cohorts:
            return Runs(*self._order.tile(tile), batch, 0, setup.k)
        band, within = split(tile, _COHORT_M * setup.cols)
        height = np.minimum(_COHORT_M, setup.rows - band * _COHORT_M)
        n, m = split_bands(within, setup.cols, height, _COHORT_N)
        return Runs(band * _COHORT_M + m, n, batch, 0, setup.k)

    def staggered(self) -> IntArray | None:
        return self._pieces

    @functools.cached_property
    def _pieces(self) -> IntArray | None:
        if self._sharers == 0 or self.setup.split_k > 1:
            return None
        first = np.arange(max(self._sharers, 2 * self._sms))
        sharers = first[self._remap(first) < self._sharers]
        block, turn = sharers.repeat(self.turns), np.tile(np.arange(self.turns), self._sharers)
        tile, k_begin, k_end = self._shared(self._remap(block), turn)
        columns = np.broadcast_arrays(block, *self._order.tile(tile), 0, k_begin, k_end)
        return np.stack(columns, axis=1).compress(k_begin < k_end, axis=0)

    def counts(self) -> Counts:
        batch, whole = self.setup.batch, self._tiles - self._shared_tiles
        busy = whole * batch - (self._first_wave_tiles - 1) * self._sms + self._sharers
        rows = self.staggered()
        if rows is None:
            shared_runs, split_tiles = self._sharers, self._tiles * (self._sharers > self._tiles)
        else:
            shared_runs = len(rows)
            split_tiles = int(np.count_nonzero((rows[:, 4] == 0) & (rows[:, 5] < self.setup.k)))
        return Counts(whole * batch + shared_runs, busy, 0, split_tiles, self._reducers)

    def role_without_runs(self, block: int) -> str:
        reducer = int(self._remap(block % self.grid[0])) - self._reduce_start
        return "reduction" if 0 <= reducer < self._reducers else "idle"

    def host_integers(self) -> dict[str, int]:
        return {"shared main-loop iterations": self._shared_tiles * self._iterations}
