"""Time. A launch is its full waves and then its last one, and each takes as long as the slowest
thing that it needs. With `soft` a maximum whose corner is rounded:

    core = steps x soft(MMA or shared memory, latency / stages) + epilogues that are not hidden
    wave = soft(soft(core, L2 feed + loads past the edge), DRAM) + heat
    time = launch + waves + fix-up
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._hardware.constants import PipelineConstants
from .feed import LINE_BYTES, fed_bytes, overhang_bytes
from .launches import Block, Card, Deal, Floats, Job, Launches, any_of
from .reads import Traffic

_UNIT_TILE = 128 * 128
_PARTIAL_SUM_BYTES = 4
_SHARPEST = 25  # a higher power of so short a time underflows, and is a maximum anyway
_NEXT_TO_NONE = 1e-3  # steps, in place of none: NumPy is slow to raise zero to a power


class Terms(NamedTuple):
    """The model's intermediate values, kept so that a reported time can be broken down."""

    # For the full waves, and for the last one.
    steps: Floats  # k-iterations of one block
    runs: Floats  # work tiles of one block
    lanes: Floats  # CTAs on the busiest SM
    share: Floats  # of the launch's k-iterations
    core: Floats  # seconds, as are all down to `overrun`
    storing: Floats
    intake: Floats
    feed: Floats
    overhang: Floats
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


class Duration(NamedTuple):
    seconds: Floats
    terms: Terms
    steps: Floats  # on the busiest SM


class Step(NamedTuple):
    """Seconds of one iteration of one block's main loop."""

    mma: Floats
    shared: Floats
    occupied: Floats  # for which no other block can use the SM
    alone: Floats  # if its operands are there
    shortest: Floats  # in which its loads can be asked for
    latency: Floats  # of its operands, divided among the stages in flight


class _Waves(NamedTuple):
    """The first axis has the full waves, and then the last one or Stream-K's shares."""

    steps: Floats  # one after another
    runs: Floats
    blocks: Floats  # at work on the whole card
    lanes: Floats  # side by side on the busiest SM


def duration_of(launches: Launches, traffic: Traffic, card: Card, c: PipelineConstants) -> Duration:
    block, job, deal, _ = launches
    steps, runs, blocks, lanes = _waves(launches)
    on_sm, on_card, in_turn = steps * lanes, steps * blocks, steps[0] + steps[1]
    area = block.tile_m * block.tile_n
    filled = job.m * job.n / (deal.rows * deal.cols * block.cluster_m * block.cluster_n * area)
    row_bytes = block.tile_k * ((job.a_size + job.b_size) / 2)
    step = step_of(block, row_bytes, deal.balances, np.sqrt(traffic.reads / traffic.requested), c)

    epilogue = epilogue_seconds(area, filled * job.c_size, c) + c.group_seconds * job.grouped
    exposed = exposed_seconds(block, epilogue, c)
    slicing = c.split_share * handover_seconds(area, c) * (1 - 1 / deal.splits)
    exposed += slicing + c.block_seconds * (1 - deal.persistent)
    iteration = _soft(c.core_softness, step.alone, step.latency, step.shortest)
    core = steps * iteration + runs * exposed
    if any_of(block.occupancy > 1):  # blocks that share an SM fill each other's waits
        power = min(c.core_softness, _SHARPEST)
        occupied = steps * step.occupied + runs * (c.epilogue_share * epilogue)
        core = (core**power + occupied**power * (lanes**power - 1)) ** (1 / power)
    storing = runs * (block.hides_epilogue * c.hidden_epilogue_cost * epilogue) + 1e-12

    # A few SMs share each path from L2, so one that is alone on its path is fed faster.
    busy = blocks / (lanes * card.sms)
    all_steps = (deal.runs + deal.shared) * deal.depth
    fed = fed_bytes(launches, traffic, in_turn, filled, c) / (all_steps * c.feed_rate)
    feed = on_sm * np.minimum(1, c.lone_feed + c.feed_crowding * busy) * fed
    outside = overhang_bytes(launches, c) / c.overhang_rate
    overhang = on_sm * np.minimum(1, c.lone_overhang + c.overhang_crowding * busy) * outside
    intake = on_sm * ((block.tile_m + block.tile_n) * row_bytes / c.intake_rate)
    partial_sums = area * _PARTIAL_SUM_BYTES * (deal.runs - deal.runs / deal.splits)
    moved = traffic.reads + c.store_cost * job.c_bytes + c.partial_cost * partial_sums
    moved *= 1 + c.dram_loss + c.dram_narrow_loss * LINE_BYTES / row_bytes
    share = on_card / all_steps
    dram = share * (moved / card.bandwidth)
    on_chip = _soft(c.softness, core, storing, intake, feed + overhang)
    unthrottled = _soft(c.dram_softness, on_chip, dram)
    # The clock sags when the tensor cores are busy.
    heat = np.where(block.hides_epilogue, c.pingpong_heat, c.heat)
    useful = on_card * (step.mma * filled / card.sms)
    throttling = useful * (heat * useful + c.dram_heat * dram) / unthrottled
    waves = unthrottled + throttling

    last_epilogue = block.hides_epilogue * c.last_epilogue_share * epilogue
    start, fix_up = _start(block, job, c), _fix_up(deal, area, c)
    overrun = c.overrun_share * deal.overrun
    seconds = start + (waves[0] + waves[1]) * (1 + overrun) + last_epilogue + fix_up
    once = job.a_bytes + job.b_bytes + c.store_cost * job.c_bytes
    terms = Terms(
        *(steps, runs, lanes, share),
        *(core, storing, intake, feed, overhang, on_chip, dram, unthrottled, throttling),
        *(step.mma, step.shared, step.alone, step.latency, iteration, exposed, slicing),
        *(start, last_epilogue, fix_up),
        even_mma=all_steps * step.mma / card.sms,
        least_dram=once * ((1 + c.dram_loss) / card.bandwidth),
        overrun=overrun,
        softness=min(c.softness, _SHARPEST),
        dram_softness=min(c.dram_softness, _SHARPEST),
    )
    return Duration(seconds, terms, on_sm[0] + on_sm[1])


def _waves(launches: Launches) -> _Waves:
    block, _, deal, _ = launches
    steps, runs, blocks = np.empty((3, 2, launches.size))
    full = np.floor(deal.runs / deal.slots)
    rest = deal.runs - full * deal.slots
    runs[1] = np.minimum(rest, 1)
    steps[1], blocks[1] = runs[1] * np.ceil(deal.depth), rest
    if any_of(has_shares := deal.sharers > 0):
        # Shares fill a partial wave up. One that starts inside a tile reaches into one more.
        share = deal.shared / np.maximum(deal.sharers, 1)
        full = np.where(has_shares, deal.runs / deal.slots, full)
        last = np.ceil(share) + 1, share * deal.depth, deal.sharers
        for table, of_shares in zip((runs, steps, blocks), last, strict=True):
            np.copyto(table[1], of_shares, where=has_shares)
    runs[0], steps[0], blocks[0] = full, full * deal.depth, deal.slots
    blocks = np.maximum(blocks, 1)
    lanes = np.ceil(blocks * (block.occupancy / deal.slots) - 1e-9)
    lanes[1] = np.maximum(lanes[1], deal.last_lanes)
    return _Waves(np.maximum(steps, _NEXT_TO_NONE), runs, blocks, lanes)


def step_of(
    block: Block, row_bytes: Floats, balances: Floats, missed: Floats, c: PipelineConstants
) -> Step:
    """`row_bytes` is the length of a stage along K."""
    stage_bytes = (block.tile_m + block.tile_n) * row_bytes
    mma = block.tile_m * block.tile_n * block.tile_k * (2 / c.mma_efficiency) / block.peak
    shared = (block.shared_reads * row_bytes + c.shared_write_cost * stage_bytes) / c.shared_rate
    slowdown = 1 + c.spill_cost * block.spill + c.balancing_cost * balances
    exposed = c.register_exposure * block.warp_mma * np.minimum(mma, shared)
    math = (np.maximum(mma, shared) + exposed) * slowdown
    lines = np.ceil(row_bytes / LINE_BYTES)
    issue = (block.tile_m + block.tile_n) * lines * c.issue_seconds
    # Each warp runs on one of the SM's four tensor cores.
    alone = np.maximum(math, (mma + exposed) * slowdown * (4 / block.warps))
    alone += issue + c.step_seconds + c.stall_seconds * block.stalls
    round_trip = stage_bytes / c.fill_rate + c.held_share * math + c.l2_seconds
    round_trip = round_trip + c.miss_seconds * missed
    latency = round_trip / np.maximum(block.stages - 1, 0.75) ** c.stage_power
    return Step(
        mma, shared, math + c.issue_share * issue, alone, c.request_seconds * (1 + lines), latency
    )


def _start(block: Block, job: Job, c: PipelineConstants) -> Floats:
    is_clustered = block.cluster_m * block.cluster_n > 1
    return c.cluster_seconds * is_clustered + (c.launch_seconds + c.grouped_seconds * job.grouped)


def epilogue_seconds(area: Floats, bytes_each: Floats, c: PipelineConstants) -> Floats:
    return area / _UNIT_TILE * (c.epilogue_seconds + c.store_seconds * bytes_each) + c.run_seconds


def exposed_seconds(block: Block, epilogue: Floats, c: PipelineConstants) -> Floats:
    """Between two main loops of one block."""
    return np.where(block.hides_epilogue, c.turn_seconds + c.turn_share * epilogue, epilogue)


def handover_seconds(area: Floats, c: PipelineConstants) -> Floats:
    return c.handover_seconds + c.partial_seconds / _UNIT_TILE * area


def _fix_up(deal: Deal, area: Floats, c: PipelineConstants) -> Floats:
    """Blocks that share a tile, and end together, add their sums one after another."""
    if not any_of(deal.splits + deal.sharers > 1):
        return c.balancing_seconds * deal.balances + 0 * deal.runs
    slices = np.minimum(deal.splits, np.ceil(deal.slots * deal.splits / np.maximum(deal.runs, 1)))
    peers = slices + deal.sharers / np.maximum(deal.shared, 1)
    chain = (peers - 1) ** c.chain_power * np.where(deal.sharers > 0, c.share_chain, 1)
    chain = np.where(deal.reducers, 1 + c.reduction_share * peers, chain)
    chain *= handover_seconds(area, c)
    return (chain + c.fix_up_seconds) * (peers > 1) + c.balancing_seconds * deal.balances


def _soft(power: float, first: Floats, *others: Floats) -> Floats:
    """A p-norm."""
    power = min(power, _SHARPEST)
    return sum((other**power for other in others), first**power) ** (1 / power)
