"""Time. A launch is its full waves and then its last one, and each takes as long as the slowest
thing that it needs. With `soft` a maximum whose corner is rounded:

    core = k-iterations x soft(MMA or shared memory, latency / stages) + exposed epilogues
    wave = soft(soft(core, L2 bandwidth + loads past the edge), DRAM) + power throttling
    time = launch + waves + fix-up
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._hardware.constants import PipelineConstants
from .dram_traffic import Traffic
from .l2_traffic import LINE_BYTES, l2_bytes_read, out_of_bounds_bytes
from .launches import Card, Cta, Floats, Job, Launches, WorkDecomposition, any_of

_UNIT_TILE = 128 * 128
PARTIAL_SUM_BYTES = 4
_SHARPEST = 25  # a higher power of so short a time underflows, and is a maximum anyway
_NEXT_TO_NONE = 1e-3  # steps, in place of none: NumPy is slow to raise zero to a power


class Terms(NamedTuple):
    """The model's intermediate values, kept so that a reported time can be broken down."""

    # For the full waves, and for the last one.
    iterations: Floats  # k-iterations of one block
    work_tiles: Floats  # work tiles of one block
    ctas_per_sm: Floats  # CTAs on the busiest SM
    share: Floats  # of the launch's k-iterations
    core: Floats  # seconds, as are all down to `overrun`
    storing: Floats
    intake: Floats
    l2: Floats
    out_of_bounds: Floats
    on_chip: Floats  # the soft maximum of those five
    dram: Floats
    unthrottled: Floats
    throttling: Floats
    # For one k-iteration.
    mma: Floats
    shared: Floats
    alone: Floats
    latency: Floats
    iteration: Floats
    # For one work tile.
    exposed: Floats
    slicing: Floats  # the part of `exposed` that is split-K's
    # For the launch.
    start: Floats
    last_epilogue: Floats
    fix_up: Floats
    even_mma: Floats  # if all tiles, with their padding, were spread evenly over the SMs
    least_dram: Floats  # if every byte were moved once
    overrun: Floats  # a share of the waves' time
    softness: Floats
    dram_softness: Floats
    correction: Floats = 1.0  # a factor on the whole time


class Duration(NamedTuple):
    seconds: Floats
    terms: Terms
    iterations: Floats  # on the busiest SM


class Iteration(NamedTuple):
    """Seconds of one iteration of one block's main loop."""

    mma: Floats
    shared: Floats
    occupied: Floats  # for which no other block can use the SM
    alone: Floats  # if its operands are there
    shortest: Floats  # in which its loads can be asked for
    latency: Floats  # of its operands, divided among the stages in flight


class _Waves(NamedTuple):
    """The first axis has the full waves, and then the last one or Stream-K's shares."""

    iterations: Floats  # one after another
    work_tiles: Floats
    ctas: Floats  # at work on the whole card
    ctas_per_sm: Floats  # side by side on the busiest SM


def duration_of(launches: Launches, traffic: Traffic, card: Card, c: PipelineConstants) -> Duration:
    cta, job, work, _ = launches
    iterations, work_tiles, ctas, ctas_per_sm = _waves(launches)
    on_sm, on_card, in_turn = (
        iterations * ctas_per_sm,
        iterations * ctas,
        iterations[0] + iterations[1],
    )
    area = cta.tile_m * cta.tile_n
    filled = job.m * job.n / (work.rows * work.cols * cta.cluster_m * cta.cluster_n * area)
    row_bytes = cta.tile_k * ((job.a_size + job.b_size) / 2)
    step = iteration_of(
        cta, row_bytes, work.balances, np.sqrt(traffic.reads / traffic.requested), c
    )

    epilogue = epilogue_seconds(cta, filled * job.c_size, c) + c.group_seconds * job.grouped
    exposed = exposed_seconds(cta, epilogue, c)
    slicing = slicing_seconds(area, work.splits, work.gathers, c)
    exposed += slicing + c.block_seconds * (1 - work.persistent)
    iteration = _soft(c.core_softness, step.alone, step.latency, step.shortest)
    core = iterations * iteration + work_tiles * exposed
    if any_of(cta.occupancy > 1):  # blocks that share an SM fill each other's waits
        power = min(c.core_softness, _SHARPEST)
        occupied = iterations * step.occupied + work_tiles * (c.epilogue_share * epilogue)
        core = (core**power + occupied**power * (ctas_per_sm**power - 1)) ** (1 / power)
    storing = work_tiles * (cta.hides_epilogue * c.hidden_epilogue_cost * epilogue) + 1e-12

    # A few SMs share each path from L2, so one that is alone on its path is fed faster.
    busy = ctas / (ctas_per_sm * card.sms)
    all_iterations = (work.work_tiles + work.shared) * work.k_tiles
    from_l2 = l2_bytes_read(launches, traffic, in_turn, filled, c) / (all_iterations * c.l2_rate)
    l2 = on_sm * np.minimum(1, c.l2_share_alone + c.l2_contention * busy) * from_l2
    outside = out_of_bounds_bytes(launches, c) / c.out_of_bounds_rate
    out_of_bounds = (
        on_sm
        * np.minimum(1, c.out_of_bounds_share_alone + c.out_of_bounds_contention * busy)
        * outside
    )
    intake = on_sm * intake_seconds(cta, row_bytes, c)
    partial_sums = area * PARTIAL_SUM_BYTES * (work.work_tiles - work.work_tiles / work.splits)
    c_traffic = (c.store_cost + cta.reads_c) * job.c_bytes
    moved = traffic.reads + c_traffic + c.partial_cost * partial_sums
    moved *= 1 + c.dram_loss + c.dram_narrow_loss * LINE_BYTES / row_bytes
    share = on_card / all_iterations
    dram = share * (moved / card.bandwidth)
    on_chip = _soft(c.softness, core, storing, intake, l2 + out_of_bounds)
    unthrottled = _soft(c.dram_softness, on_chip, dram)
    # The clock sags when the tensor cores are busy.
    sag = np.where(cta.hides_epilogue, c.pingpong_throttling, c.throttling)
    useful = on_card * (step.mma * filled / card.sms)
    throttling = useful * (sag * useful + c.dram_throttling * dram) / unthrottled
    waves = unthrottled + throttling

    last_epilogue = cta.hides_epilogue * c.last_epilogue_share * epilogue
    start, fix_up = _start(cta, job, c), _fix_up(work, area, c)
    overrun = c.overrun_share * work.overrun
    seconds = start + (waves[0] + waves[1]) * (1 + overrun) + last_epilogue + fix_up
    once = job.a_bytes + job.b_bytes + c_traffic
    terms = Terms(
        *(iterations, work_tiles, ctas_per_sm, share),
        *(core, storing, intake, l2, out_of_bounds, on_chip, dram, unthrottled, throttling),
        *(step.mma, step.shared, step.alone, step.latency, iteration, exposed, slicing),
        *(start, last_epilogue, fix_up),
        even_mma=all_iterations * step.mma / card.sms,
        least_dram=once * ((1 + c.dram_loss) / card.bandwidth),
        overrun=overrun,
        softness=min(c.softness, _SHARPEST),
        dram_softness=min(c.dram_softness, _SHARPEST),
    )
    return Duration(seconds, terms, on_sm[0] + on_sm[1])


def _waves(launches: Launches) -> _Waves:
    cta, _, work, _ = launches
    iterations, work_tiles, ctas = np.empty((3, 2, launches.size))
    full = np.floor(work.work_tiles / work.slots)
    rest = work.work_tiles - full * work.slots
    work_tiles[1] = np.minimum(rest, 1)
    iterations[1], ctas[1] = work_tiles[1] * np.ceil(work.k_tiles), rest
    if any_of(has_shares := work.sharers > 0):
        # Shares fill a partial wave up. One that starts inside a tile reaches into one more.
        share = work.shared / np.maximum(work.sharers, 1)
        full = np.where(has_shares, work.work_tiles / work.slots, full)
        last = np.ceil(share) + 1, share * work.k_tiles, work.sharers
        for table, of_shares in zip((work_tiles, iterations, ctas), last, strict=True):
            np.copyto(table[1], of_shares, where=has_shares)
    work_tiles[0], iterations[0], ctas[0] = full, full * work.k_tiles, work.slots
    ctas = np.maximum(ctas, 1)
    ctas_per_sm = np.ceil(ctas * (cta.occupancy / work.slots) - 1e-9)
    ctas_per_sm[1] = np.maximum(ctas_per_sm[1], work.last_ctas_per_sm)
    return _Waves(np.maximum(iterations, _NEXT_TO_NONE), work_tiles, ctas, ctas_per_sm)


def iteration_of(
    cta: Cta, row_bytes: Floats, balances: Floats, missed: Floats, c: PipelineConstants
) -> Iteration:
    """`row_bytes` is the length of a stage along K."""
    rows = cta.loaded_rows
    stage_bytes = rows * row_bytes
    mma = cta.tile_m * cta.tile_n * cta.tile_k * (2 / c.mma_efficiency) / cta.peak
    shared = (cta.shared_reads * row_bytes + c.shared_write_cost * stage_bytes) / c.shared_rate
    slowdown = 1 + c.spill_cost * cta.spill + c.balancing_cost * balances
    exposed = c.register_exposure * cta.warp_mma * np.minimum(mma, shared)
    math = (np.maximum(mma, shared) + exposed) * slowdown
    lines = np.ceil(row_bytes / LINE_BYTES)
    issue = rows * lines * c.issue_seconds
    # Each warp runs on one of the SM's four tensor cores.
    alone = np.maximum(math, (mma + exposed) * slowdown * (4 / cta.warps))
    if any_of(cta.promotes):  # a warp group cannot multiply while it adds
        each = cta.promotes * c.promotion_seconds + cta.block_scaled * c.scaling_seconds
        promotion = cta.tile_m * cta.tile_n / _UNIT_TILE * each
        math = math + c.promotion_share * promotion
        alone = (
            np.maximum(math, alone + promotion * (cta.warps <= 4)) + cta.promotes * c.drain_seconds
        )
    alone += issue + c.iteration_seconds + c.stall_seconds * cta.stalls
    round_trip = (
        stage_bytes / c.fill_rate + c.held_share * (1 - cta.frees_stages) * math + c.l2_seconds
    )
    round_trip = round_trip + c.miss_seconds * missed
    latency = round_trip / np.maximum(cta.stages - 1, 0.75) ** c.stage_power
    return Iteration(
        mma, shared, math + c.issue_share * issue, alone, c.request_seconds * (1 + lines), latency
    )


def intake_seconds(cta: Cta, row_bytes: Floats, c: PipelineConstants) -> Floats:
    """For one SM to take in a stage."""
    each = (1 + c.narrow_load_cost * cta.narrow_loads) / c.intake_rate
    return cta.loaded_rows * row_bytes * each


def _start(cta: Cta, job: Job, c: PipelineConstants) -> Floats:
    is_clustered = cta.cluster_m * cta.cluster_n > 1
    start = c.cluster_seconds * is_clustered + c.exclusive_seconds * (cta.occupancy == 1)
    return start + (c.launch_seconds + c.grouped_seconds * job.grouped)


def epilogue_seconds(cta: Cta, bytes_each: Floats, c: PipelineConstants) -> Floats:
    each = c.epilogue_seconds + c.fusion_seconds * cta.fusions + c.store_seconds * bytes_each
    return cta.tile_m * cta.tile_n / _UNIT_TILE * each + c.work_tile_seconds


def exposed_seconds(cta: Cta, epilogue: Floats, c: PipelineConstants) -> Floats:
    """Between two main loops of one block."""
    return np.where(cta.hides_epilogue, c.turn_seconds + c.turn_share * epilogue, epilogue)


def handover_seconds(area: Floats, c: PipelineConstants) -> Floats:
    return c.handover_seconds + c.partial_seconds / _UNIT_TILE * area


def slicing_seconds(area: Floats, splits: Floats, gathers: Floats, c: PipelineConstants) -> Floats:
    """What the mean slice of K pays to pass its sums on, even without a wait."""
    in_turn = c.split_share * handover_seconds(area, c)
    return np.where(gathers, c.slice_seconds / _UNIT_TILE * area, in_turn) * (1 - 1 / splits)


def gather_seconds(area: Floats, splits: Floats, c: PipelineConstants) -> Floats:
    """The last slice of a parallel split-K waits for the others, and reads their sums."""
    return c.flag_seconds + c.gather_seconds / _UNIT_TILE * area * (splits - 1)


def _fix_up(work: WorkDecomposition, area: Floats, c: PipelineConstants) -> Floats:
    """Blocks that share a tile, and end together, add their sums one after another."""
    if not any_of(work.splits + work.sharers > 1):
        return c.balancing_seconds * work.balances + 0 * work.work_tiles
    slices = np.minimum(
        work.splits, np.ceil(work.slots * work.splits / np.maximum(work.work_tiles, 1))
    )
    peers = slices + work.sharers / np.maximum(work.shared, 1)
    chain = (peers - 1) ** c.chain_power * np.where(work.sharers > 0, c.share_chain, 1)
    chain = np.where(work.reducers, 1 + c.reduction_share * peers, chain)
    fix_up = (chain * handover_seconds(area, c) + c.fix_up_seconds) * (peers > 1)
    if any_of(work.gathers):
        fix_up = np.where(work.gathers, gather_seconds(area, work.splits, c), fix_up)
    return fix_up + c.balancing_seconds * work.balances


def _soft(power: float, first: Floats, *others: Floats) -> Floats:
    """A p-norm."""
    power = min(power, _SHARPEST)
    return sum((other**power for other in others), first**power) ** (1 / power)
