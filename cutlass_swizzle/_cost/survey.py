"""From schedules to launches. A plugin's model is asked the same questions as a built-in one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.errors import InputError
from .._base.integers import ceil_div
from .._hardware.devices import Device
from .._problems.grouped import GroupedProblem
from .._schedule.model import Model
from .._schedule.schedule import Schedule
from .._schedule.setup import Setup, element_bits
from .bands import NO_ORDER, Bands, band_gaps
from .blocks import Kernel, Needs, block_of, build_of, sm_peak
from .gaps import cluster_grids, order_of
from .launches import Block, Deal, Gaps, Job, Launches, condensed, stacked


class Survey(NamedTuple):
    """All that is asked of a schedule's model. A plugin can fail only while this is made."""

    job: Job
    deal: Deal
    order: Bands | Gaps
    waves: int


def kernel_of(setup: Setup) -> Kernel:
    options = setup.options
    return Kernel(
        tile=setup.tile,
        bits=element_bits(setup),
        cluster=setup.cluster if setup._family.largest_cluster else (1, 1),
        mainloop=options.mainloop,
        two_sm=options.two_sm,
        persistent=options.persistent,
        balances=options.decomposition is not None,
    )


class Surveyor:
    """For all the schedules of one setup. `device` is the setup's, with every figure."""

    def __init__(self, setup: Setup, device: Device, kernel: Kernel | None = None) -> None:
        self._setup, self._kernel = setup, kernel or kernel_of(setup)
        needs = build_of(setup._family).needs(self._kernel, device)
        self.needs: Needs = needs._replace(occupancy=setup.occupancy)
        self.block = block_of(self._kernel, self.needs, sm_peak(device, setup.problem.dtypes))
        self._job = job_of(setup)

    def survey(self, schedule: Schedule) -> Survey:
        model, setup, cluster = schedule._model, self._setup, self._kernel.cluster
        counts = model.planned_counts()
        if counts.runs == 0:
            raise InputError(f"{schedule.functor.name} runs no main loop on this problem.")
        job, rows, cols = self._mean_layer(model)
        sms, runs = setup.device.sm_count, model.sequence_length()
        shared = sharers = lanes = 0
        overrun = 0.0
        if (pieces := model.staggered()) is not None:
            shared = max(1, round((pieces[:, 5] - pieces[:, 4]).sum() / job.k))
            blocks = np.unique(pieces[:, 0])
            sharers, lanes = len(blocks), np.bincount(model.seat(blocks) % sms).max()
            if setup.occupancy == 1 or sharers > model.wave_size:
                lanes = 0
            elif runs and 0.9 * sms <= sharers <= sms * (setup.occupancy - 1):
                overrun = _overrun(runs / sms, shared / sharers, sharers / sms, setup.occupancy)
        elif counts.busy_blocks < model.blocks and runs <= model.wave_size:
            lanes = _lanes_beside_idle_blocks(model)
        splits = 1
        if counts.split_tiles and not shared:
            splits = max(1, round(counts.runs / setup.space.tiles))
        has_room = model.persistent and runs + sharers <= model.wave_size
        deal = Deal(
            rows=rows,
            cols=cols,
            splits=splits,
            slots=sms * setup.occupancy if has_room else model.wave_size,
            persistent=float(model.persistent or model.steals),
            runs=runs,
            depth=math.ceil(job.k / setup.tile[2]) / splits,
            shared=shared,
            sharers=sharers,
            last_lanes=lanes,
            overrun=overrun,
            balances=float(model.balances_load or setup.options.decomposition is not None),
            reducers=float(counts.reduction_blocks > 0),
        )
        return Survey(job, deal, order_of(model, deal, cluster), model.waves(counts))

    def _mean_layer(self, model: Model) -> tuple[Job, float, float]:
        setup, job, (height, width) = self._setup, self._job, self._kernel.cluster
        if not isinstance(setup.problem, GroupedProblem):
            rows, cols = model.reach if model.computes_padding else (setup.rows, setup.cols)
            rows -= setup.space._idle_rows
            return job, ceil_div(int(rows), height), ceil_div(int(cols), width)
        lines, columns = cluster_grids(model, self._kernel.cluster)
        places = lines * columns * 1.0
        n = setup.problem.m if setup.transposed else setup.problem.n
        job = job._replace(
            n=np.average(n, weights=places / np.maximum(columns, 1)),
            k=np.average(setup.problem.k, weights=places),
        )
        all_lines = lines[columns > 0].sum()
        return job, all_lines / job.batch, places.sum() / all_lines


def _overrun(tiles: float, share: float, shares: float, lanes: int) -> float:
    """Shares and whole tiles are meant to mix on each SM, but some SM gets only one sort.

    It takes tiles until the other SMs have started their last one, and then has to finish them.
    Lengths count tiles, and `tiles` and `shares` are the mean SM's.
    """
    share_lanes, first = math.ceil(shares), max(0, int(tiles) // lanes - 2)
    rounds = np.arange(first, first + lanes * math.ceil(share) + 6)
    starts = np.concatenate([rounds, share + rounds])
    started = (lanes - share_lanes) * (starts // 1 + 1)
    started += share_lanes * np.maximum((starts - share) // 1 + 1, 0)
    last_start = starts[started >= tiles].min()
    only_tiles, shares_first = last_start // 1 + 1, share + max((last_start - share) // 1 + 1, 0)
    worst = lanes * max(only_tiles, shares_first) / (tiles + share * shares)
    # With more lanes, an SM that gets only one sort is rarer.
    return max(0.0, float(worst) - 1) / (lanes - 1) ** 2


def _lanes_beside_idle_blocks(model: Model) -> int:
    """A wave is dealt at once, idle blocks too, so busy ones can double up on an SM."""
    if model.setup.occupancy == 1:
        return 0
    blocks = np.arange(min(model.blocks, model.wave_size))
    busy = np.broadcast_to(model.computes(model.run(blocks, 0)), len(blocks))
    seats = model.seat(blocks)[busy] % model.setup.device.sm_count
    return int(np.bincount(seats, minlength=1).max())


def job_of(setup: Setup) -> Job:
    problem = setup.problem
    (m, n, k, count), (a, b, c) = problem._mean_gemm, problem.operand_bytes
    m, n, a, b = (n, m, b, a) if setup.transposed else (m, n, a, b)
    a_size, b_size, c_size = (bits / 8 for bits in element_bits(setup))
    return Job(m * 1.0, n * 1.0, k * 1.0, count, a_size, b_size, c_size, a, b, c, problem._grouped)


def launches_of(block: Block, surveys: Sequence[Survey]) -> Launches:
    """`block` is one for all, or has an entry for each."""
    jobs = [survey.job for survey in surveys]
    job = jobs[0] if all(each is jobs[0] for each in jobs) else stacked(jobs)
    deal = condensed([survey.deal for survey in surveys], varying=("rows", "cols", "runs"))
    orders = [survey.order for survey in surveys]
    bands = stacked([order if isinstance(order, Bands) else NO_ORDER for order in orders])
    gaps = band_gaps(bands, deal.rows, deal.cols, deal.slots / (block.cluster_m * block.cluster_n))
    counted = {at: order for at, order in enumerate(orders) if isinstance(order, Gaps)}
    if counted:
        table = np.zeros((3, max(len(each.places) for each in counted.values()), len(orders)))
        table[0] = 1
        table[:, : len(gaps.places)] = gaps
        table[:, :, list(counted)] = np.concatenate(list(counted.values()), axis=2)
        gaps = Gaps(*table)
    return Launches(block, job, deal, gaps)
