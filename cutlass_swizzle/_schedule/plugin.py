"""A plugin's full model. It says what each block does; the rest is found by walking it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, get_args

import numpy as np

from .._base.arrays import IntArray, Ints, split
from .._base.errors import PluginError, SwizzleError
from .._base.integers import ceil_div
from .._problems.tile_space import compact
from .dispatch import cluster_by_cluster
from .launch import DispatchKind, Launch, Role
from .model import Counts, Model, Runs, pieces
from .setup import Setup

_FREE, _WHOLE, _PART_OF_K = range(3)


class _Walked(NamedTuple):
    counts: Counts
    kinds: IntArray  # of every slot, by block and by turn
    spread: int  # between the shortest run and the longest


class PluginModel(Model):
    """It keeps a byte for each slot, and four more once the starting order is asked for."""

    def __init__(self, name: str, launch: Callable[[Setup], Launch], setup: Setup) -> None:
        super().__init__(setup)
        self._name = name
        with self._blame("launch()"):
            self._launch = launch(setup)
            self._read_shape(self._launch)
            self._read_dispatch(self._launch)

    def _read_shape(self, launch: Launch) -> None:
        x, y, z = map(operator.index, launch.grid)
        self.grid, self.turns = (x, y, z), operator.index(launch.turns)
        if min(x, y, z, self.turns) < 1:
            raise ValueError(f"grid {self.grid} and turns {self.turns} must be positive")
        self.uneven_turns = self.turns
        if launch.reach is not None:
            rows, cols = map(self._for_each_group, launch.reach)
            self.reach = rows, cols
        if launch.computes_padding is not None:
            self.computes_padding = bool(launch.computes_padding)
        self._integers = {what: operator.index(n) for what, n in launch.host_integers.items()}

    def _for_each_group(self, side: Any) -> Ints:
        if np.ndim(side) == 0:
            return operator.index(side)
        if len(side) != self.setup.batch:
            raise ValueError(f"reach has {len(side)} entries for {self.setup.batch} groups")
        return compact([operator.index(each) for each in side])

    def _read_dispatch(self, launch: Launch) -> None:
        kinds, roles = get_args(DispatchKind), get_args(Role)
        if launch.dispatch not in (None, *kinds):
            raise ValueError(f"dispatch is one of {kinds}, not {launch.dispatch!r}")
        if not set(launch.roles) <= set(roles):
            raise ValueError(f"roles are among {roles}, not {tuple(launch.roles)}")
        self._reducers = len(launch.roles.get("reduction", ()))
        setup = self.setup
        usual = setup._scheduler.dispatch
        if usual == "persistent" and self.blocks > setup.device.sm_count * setup.occupancy:
            usual = "one_each"
        kind = usual if launch.dispatch in (None, "shares") else launch.dispatch
        self.persistent, self.steals = kind == "persistent", kind == "stealing"

    @contextmanager
    def _blame(self, call: str) -> Iterator[None]:
        try:
            yield
        except SwizzleError:
            raise
        except (Exception, SystemExit) as error:
            raise PluginError(f"{self._name}'s {call} failed: {error!r}") from error

    def _ask(self, call: str, function: Callable[..., Any], *given: Ints) -> list[IntArray]:
        """The plugin gets flat copies, and its columns come back in the shape of what is given."""
        arrays = np.broadcast_arrays(*given)
        shape, size = arrays[0].shape, arrays[0].size
        with self._blame(call):
            columns = function(*(np.array(each.ravel(), np.int64) for each in arrays))
            return [
                np.broadcast_to(column, size).astype(np.int64, casting="same_kind").reshape(shape)
                for column in columns
            ]

    def run(self, block: Ints, turn: Ints) -> Runs:
        columns = self._ask("run()", self._launch.run, block, turn)
        with self._blame("run()"):
            return Runs(*columns)

    def seat(self, block: Ints) -> Ints:
        if (seat := self._launch.seat) is None:
            return cluster_by_cluster(block, self.grid, self.setup.cluster)
        return self._ask("seat()", lambda block: [seat(block)], block)[0]

    def role_without_runs(self, block: int) -> str:
        return next((role for role, those in self._launch.roles.items() if block in those), "idle")

    def host_integers(self) -> dict[str, int]:
        return dict(self._integers)

    def known_fault(self) -> str | None:
        return self._launch.known_fault

    @property
    def balances_load(self) -> bool:
        if self._launch.dispatch is not None:
            return self._launch.dispatch == "shares"
        # K is cut though nobody asked; in a persistent kernel, into more than even slices.
        walked = self._walked
        is_cut = walked.counts.split_tiles > 0 and self.setup.split_k == 1
        return is_cut and (not self.persistent or walked.spread > 2 * self.setup.tile[2])

    def most_runs(self) -> int:
        return self.slots

    def counts(self) -> Counts:
        return self._walked.counts

    def waves(self, counts: Counts) -> int:
        if self.persistent and len(self._slots_in_order[1]):
            return 1 + ceil_div(self.sequence_length(), self.wave_size)
        return super().waves(counts)

    def sequence_length(self) -> int:
        return len(self._slots_in_order[0])

    def sequence(self, index: Ints) -> Runs:
        slots = self._slots_in_order[0][index]
        return self.run(*split(slots, self.turns)) if np.size(slots) else Runs(*[slots] * 5)

    def staggered(self) -> IntArray | None:
        shares = self._slots_in_order[1]
        return self.slot_table(*split(shares, self.turns))[:6].T if len(shares) else None

    @functools.cached_property
    def _walked(self) -> _Walked:
        self.check_size(f"Walking {self._name}")
        kinds: Any = np.empty((self.blocks, self.turns), np.int8)
        useful = taking_time = split_tiles = 0
        shortest, longest = self.setup.k, 0
        for block, turn in self.chunks():
            runs = self.run(block, turn)
            adds, takes_time = self.computes(runs), self.takes_time(runs)
            length = (runs.k_end - runs.k_begin) * takes_time
            depth = self.setup.space.depth_of(runs.batch, runs.m, runs.n)
            is_part = takes_time & (length < depth)
            kinds[block, turn] = takes_time.astype(np.int8) + is_part
            useful += int(np.count_nonzero(adds))
            taking_time += int(np.count_nonzero(takes_time))
            split_tiles += int(np.count_nonzero(adds & is_part & (runs.k_begin == 0)))
            shortest = min(shortest, int(length.min(where=takes_time, initial=shortest)))
            longest = max(longest, int(length.max()))
        busy = int(np.count_nonzero(kinds.any(axis=1)))
        counts = Counts(useful, busy, taking_time - useful, split_tiles, self._reducers)
        return _Walked(counts, kinds, longest - shortest)

    @functools.cached_property
    def _slots_in_order(self) -> tuple[IntArray, IntArray]:
        """As block * turns + turn: the runs that go in step, as they start; and the shares."""
        kinds = self._walked.kinds
        if (start := self._launch.start) is not None:
            slots = np.flatnonzero(kinds)
            (when,) = self._ask("start()", lambda *at: [start(*at)], *split(slots, self.turns))
            return slots[when >= 0][np.argsort(when[when >= 0], kind="stable")], slots[when < 0]
        is_run, is_part = kinds != _FREE, kinds == _PART_OF_K
        if not (self.balances_load and is_part.any()):
            return self._wave_by_wave(is_run), np.empty(0, np.int64)
        if self.persistent:  # every block ends with as many whole tiles, and the rest is its share
            from_end = is_run[:, ::-1].cumsum(axis=1, dtype=np.int32)[:, ::-1]
            in_share = is_run & (from_end >= from_end[is_part].min())
        else:
            in_share = is_run & is_part.any(axis=1)[:, None]
        return self._wave_by_wave(is_run & ~in_share), np.flatnonzero(in_share)

    def _wave_by_wave(self, wanted: IntArray) -> IntArray:
        """The blocks that are resident together take their turns together."""
        blocks = np.flatnonzero(wanted.any(axis=1)).astype(np.int32)
        if self._launch.seat or self.setup.cluster[1] > 1:
            blocks = blocks[np.argsort(self.seat(blocks), kind="stable")]
        size = self.wave_size
        slots: Any = np.empty(np.count_nonzero(wanted), np.int32)
        filled = 0
        for index in pieces(0, ceil_div(len(blocks), size) * size * self.turns):
            rest, lane = split(index, size)
            wave, turn = split(rest, self.turns)
            rank = wave * size + lane
            slot = blocks.take(rank, mode="clip") * self.turns + turn
            slot = slot[(rank < len(blocks)) & wanted.take(slot)]
            slots[filled : filled + len(slot)] = slot
            filled += len(slot)
        return np.asarray(slots)
