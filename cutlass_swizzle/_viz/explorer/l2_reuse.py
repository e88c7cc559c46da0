"""The panels of A and B that each wave reads, and the cost model's odds that L2 has lost them.

A first read comes from DRAM, since the cache starts cold. For a later one the model knows only how
much an average stretch of so many waves moves through L2, and how well a panel survives that.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._base.arrays import FloatArray, IntArray
from ..._perf.dram_traffic import eviction
from ..._perf.model import CostModel
from ..._perf.survey import job_of
from ..._problems.grouped import GroupedProblem
from ..._schedule.schedule import Schedule
from ..launch_order import LaunchOrder
from ..tile_map import for_each_group

UNREAD, FIRST_READ = -2, -1  # in place of a chance of eviction, in percent


class Operand(NamedTuple):
    sources: IntArray  # for each run
    panels: FloatArray  # the others are for each wave: how many it reads,
    first: FloatArray  # the bytes that nothing has read before,
    again: FloatArray  # those that it should expect to read from DRAM again,
    kept: FloatArray  # and those that it should expect in L2


class _Reads(NamedTuple):
    """Each panel once for every wave that reads it."""

    of_run: IntArray  # each run's entry here, or -1
    wave: IntArray
    gap: IntArray  # waves since the last read, or 0 for the first
    size: FloatArray


def operands_of(schedule: Schedule, order: LaunchOrder, waves: int) -> tuple[Operand, Operand]:
    """A and B, as the problem names them."""
    setup, job = schedule.setup, job_of(schedule.setup)
    a, b = _reads(schedule, order, 0, job.a_bytes), _reads(schedule, order, 1, job.b_bytes)
    gap, size = np.concatenate([a.gap, b.gap]), np.concatenate([a.size, b.size])
    # A stretch of g waves holds a new panel wherever the last read lies before its start.
    by_gap = np.bincount(np.where(gap, gap, waves), size, waves + 1)
    full_waves = max(1, (order.place.max(initial=0) + 1) / schedule._model.wave_size)
    read = np.cumsum(np.cumsum(by_gap[::-1])[::-1][1:]) / full_waves
    stored = np.arange(1, waves + 1) * job.c_bytes / full_waves
    model = CostModel(setup.device)
    read = np.minimum(read, by_gap[waves])
    odds = np.append(0, eviction(read, stored, model.card.l2_bytes, model.traffic_constants))
    return schedule._oriented(_operand(a, odds), _operand(b, odds))


def _reads(schedule: Schedule, order: LaunchOrder, axis: int, operand_bytes: float) -> _Reads:
    setup, runs = schedule.setup, order.runs
    space, groups = setup.space, setup.batch
    group, line = runs.batch, runs[axis]
    lines = (space.rows_of, space.cols_of)[axis](group)
    is_read = schedule._model.takes_time(runs) & (line >= 0) & (line < lines)
    is_read &= (group >= 0) & (group < groups)
    # Between them, the shares of a tile read all of its K, in one wave.
    is_share = np.arange(len(line)) < order.shares
    first, last = space.k_range(group, runs.m, runs.n)
    begin = np.asarray(np.where(is_share, first, runs.k_begin))
    end = np.asarray(np.where(is_share, last, runs.k_end))
    size = (end - begin) * _bytes_for_each_k(schedule, axis, operand_bytes).take(group, mode="clip")

    at = np.flatnonzero(is_read)
    keys = np.stack([end, begin, line, group])
    at = at[np.lexsort(keys[:, at])]
    is_new_panel = np.diff(keys[:, at], prepend=-1).any(axis=0)
    gap = np.diff(order.wave[at], prepend=0)
    is_new = is_new_panel | (gap > 0)
    of_run = np.full(len(line), -1)
    of_run[at] = np.cumsum(is_new) - 1
    firsts = at[is_new]
    return _Reads(of_run, order.wave[firsts], np.where(is_new_panel, 0, gap)[is_new], size[firsts])


def _bytes_for_each_k(schedule: Schedule, axis: int, operand_bytes: float) -> FloatArray:
    """Of each group's mean panel. A convolution's panels overlap, and share out its tensor."""
    setup = schedule.setup
    problem, space = setup.problem, setup.space
    sides = (problem.m, problem.n) if isinstance(problem, GroupedProblem) else problem.gemm_size[:2]
    extent = for_each_group(schedule._oriented(*sides), setup.batch)[axis]
    lines = for_each_group((space.rows, space.cols), setup.batch)[axis]
    extent = extent * np.asarray(space.rows * space.cols > 0, float)
    return np.asarray(extent / np.maximum(lines, 1) * operand_bytes / np.sum(extent * space.depth))


def _operand(reads: _Reads, odds: FloatArray) -> Operand:
    def by_wave(weights: FloatArray | None) -> FloatArray:
        return np.bincount(reads.wave, weights, len(odds) - 1).astype(float)

    is_first, lost = reads.gap == 0, odds[reads.gap]
    sources = np.where(is_first, FIRST_READ, 10 * np.rint(10 * lost))
    return Operand(
        sources=np.append(sources, UNREAD)[reads.of_run],
        panels=by_wave(None),
        first=by_wave(reads.size * is_first),
        again=by_wave(reads.size * lost),
        kept=by_wave(reads.size * (1 - lost) * ~is_first),
    )
