"""From schedules to launches. A plugin's model is asked the same questions as a built-in one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.errors import InputError
from .._base.integers import ceil_div
from .._problems.grouped import GroupedProblem
from .._schedule.model import Model, SharePlan
from .._schedule.schedule import Schedule
from .._schedule.setup import Setup, element_bits
from .bands import NO_ORDER, Bands, band_gaps
from .decomposition import unevenness
from .gaps import cluster_grids, order_of
from .launches import Cta, Gaps, Job, Launches, WorkDecomposition, condensed, stacked


class Survey(NamedTuple):
    """All that is asked of a schedule's model. A plugin can fail only while this is made."""

    job: Job
    work: WorkDecomposition
    order: Bands | Gaps


class Surveyor:
    """For the schedules of one kernel on one problem."""

    def __init__(self, setup: Setup, cluster: tuple[int, int]) -> None:
        self._setup, self._cluster, self._job = setup, cluster, job_of(setup)

    def survey(self, schedule: Schedule) -> Survey:
        model, setup, cluster = schedule._model, self._setup, self._cluster
        counts = model.planned_counts()
        if counts.runs == 0:
            raise InputError(f"{schedule.functor.name} runs no main loop on this problem.")
        job, rows, cols = self._mean_layer(model)
        sms, work_tiles = setup.device.sm_count, model.sequence_length()
        shared = sharers = ctas_per_sm = 0
        overrun = 0.0
        if (pieces := model.staggered()) is not None:
            shared = max(1, round((pieces[:, 5] - pieces[:, 4]).sum() / job.k))
            ctas = np.unique(pieces[:, 0])
            sharers, ctas_per_sm = len(ctas), np.bincount(model.seat(ctas) % sms).max()
            shares = SharePlan(shared, sharers, ctas_per_sm, counts.reduction_blocks > 0)
            ctas_per_sm, overrun = unevenness(shares, work_tiles, sms, setup.occupancy)
        elif counts.busy_blocks < model.blocks and work_tiles <= model.wave_size:
            ctas_per_sm = _most_busy_on_one_sm(model)
        splits = 1
        if counts.split_tiles and not shared:
            splits = max(1, round(counts.runs / setup.space.tiles))
        has_room = model.persistent and work_tiles + sharers <= model.wave_size
        work = WorkDecomposition(
            rows=rows,
            cols=cols,
            splits=splits,
            slots=sms * setup.occupancy if has_room else model.wave_size,
            persistent=float(model.persistent or model.steals),
            work_tiles=work_tiles,
            k_tiles=math.ceil(job.k / setup.tile[2]) / splits,
            shared=shared,
            sharers=sharers,
            last_ctas_per_sm=ctas_per_sm,
            overrun=overrun,
            balances=float(model.balances_load or setup.options.decomposition is not None),
            reducers=float(counts.reduction_blocks > 0),
            gathers=0.0,
        )
        return Survey(job, work, order_of(model, work, cluster))

    def _mean_layer(self, model: Model) -> tuple[Job, float, float]:
        setup, job, (height, width) = self._setup, self._job, self._cluster
        if not isinstance(setup.problem, GroupedProblem):
            rows, cols = model.reach if model.computes_padding else (setup.rows, setup.cols)
            rows -= setup.space._idle_rows
            return job, ceil_div(int(rows), height), ceil_div(int(cols), width)
        lines, columns = cluster_grids(model, self._cluster)
        places = lines * columns * 1.0
        n = setup.problem.m if setup.transposed else setup.problem.n
        job = job._replace(
            n=np.average(n, weights=places / np.maximum(columns, 1)),
            k=np.average(setup.problem.k, weights=places),
        )
        all_lines = lines[columns > 0].sum()
        return job, all_lines / job.batch, places.sum() / all_lines


def _most_busy_on_one_sm(model: Model) -> int:
    """A wave is launched at once, idle blocks too, so busy ones can double up on an SM."""
    if model.setup.occupancy == 1:
        return 0
    ctas = np.arange(min(model.blocks, model.wave_size))
    busy = np.broadcast_to(model.computes(model.run(ctas, 0)), len(ctas))
    seats = model.seat(ctas)[busy] % model.setup.device.sm_count
    return int(np.bincount(seats, minlength=1).max())


def job_of(setup: Setup) -> Job:
    problem = setup.problem
    (m, n, k, count), (a, b, c) = problem._mean_gemm, problem.operand_bytes
    m, n, a, b = (n, m, b, a) if setup.transposed else (m, n, a, b)
    a_size, b_size, c_size = (bits / 8 for bits in element_bits(setup))
    return Job(m * 1.0, n * 1.0, k * 1.0, count, a_size, b_size, c_size, a, b, c, problem._grouped)


def launches_of(cta: Cta, surveys: Sequence[Survey]) -> Launches:
    """`block` is one for all, or has an entry for each."""
    jobs = [survey.job for survey in surveys]
    job = jobs[0] if all(each is jobs[0] for each in jobs) else stacked(jobs)
    work = condensed([survey.work for survey in surveys], varying=("rows", "cols", "work_tiles"))
    orders = [survey.order for survey in surveys]
    bands = stacked([order if isinstance(order, Bands) else NO_ORDER for order in orders])
    gaps = band_gaps(bands, work.rows, work.cols, work.slots / (cta.cluster_m * cta.cluster_n))
    counted = {at: order for at, order in enumerate(orders) if isinstance(order, Gaps)}
    if counted:
        table = np.zeros((3, max(len(each.places) for each in counted.values()), len(orders)))
        table[0] = 1
        table[:, : len(gaps.places)] = gaps
        table[:, :, list(counted)] = np.concatenate(list(counted.values()), axis=2)
        gaps = Gaps(*table)
    return Launches(cta, job, work, gaps)
