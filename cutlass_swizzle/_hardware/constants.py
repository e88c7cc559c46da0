"""The cost model's constants. `calibrate` starts from these round values and fits them."""

from __future__ import annotations

from pydantic import Field

from .._base.validated import Positive, Validated


class TrafficConstants(Validated):
    # A panel is as likely gone as not once this share of L2 has passed through since its last use.
    l2_share: Positive = 0.62
    l2_steepness: Positive = 8.0
    store_weight: Positive = 1.1  # the room that a byte of C takes, against a byte read
    # How far the blocks of a wave spread along K, as a share of a main loop:
    drift_alone: Positive = 0.13  # launched, one on an SM
    drift_crowded: Positive = 1.0  # launched, several on an SM
    drift_persistent: Positive = 0.02
    drift_clustered: Positive = 0.04
    drift_padding: Positive = 0.3  # more if all work were padding, which runs at another pace
    drift_ragged: Positive = 0.1  # more, without clusters, if all work were past a tile's edge
    drift_growth: Positive = 0.8  # persistent blocks never regroup: the power of the wave's number
    drift_room: Positive = 1.1  # clusters read at most this much of DRAM's rate x the MMAs' time
    drift_staggered: Positive = 0.2  # 2.x Stream-K's blocks, which start at different K
    team_size: Positive = 4.0  # of 3.x Stream-K's blocks that walk K side by side
    drift_teams: Positive = 0.3  # of the mean distance between teams, what L2 has to bridge


class PipelineConstants(Validated):
    """Of one way to feed the tensor cores. Rates are bytes a second for one SM, so that they
    carry over to a card with more or fewer; the rest comes from its published figures.
    """

    launch_seconds: Positive = 5e-6
    cluster_seconds: Positive = 2e-7  # more, to launch clusters
    exclusive_seconds: Positive = 1e-12  # more, if under PDL no other kernel fits beside it
    grouped_seconds: Positive = 1e-5  # more, to launch groups
    # The powers of the norms that stand for a maximum: within an SM, with L2, and with DRAM.
    core_softness: Positive = 10.0
    softness: Positive = 6.0
    dram_softness: Positive = 4.0

    # The main loop.
    mma_efficiency: Positive = 0.95  # share of the published rate, on a card that is nearly idle
    throttling: Positive = 0.08  # slowdown when all tensor cores work without a pause
    pingpong_throttling: Positive = 0.05  # the same, where one warp group multiplies at a time
    dram_throttling: Positive = 0.05  # more, if DRAM works without a pause too
    shared_rate: Positive = 2.4e11
    shared_write_cost: Positive = 0.3  # of a byte that arrives, against one that is read
    register_exposure: Positive = 0.2  # share of the loads to registers that MMA does not hide
    spill_cost: Positive = 8.0  # slowdown if a thread needed twice the registers that it has
    promotion_seconds: Positive = 6e-8  # to add 128 x 128 short FP8 sums to the f32 ones
    scaling_seconds: Positive = 6e-8  # more, with block scales
    promotion_share: Positive = 0.5  # of that time, what another warp group's MMA cannot hide
    drain_seconds: Positive = 2e-8  # more, to wait for the last MMA before adding
    iteration_seconds: Positive = 5e-9  # at the barriers of each k-iteration
    request_seconds: Positive = (
        4e-8  # a k-iteration takes at least one of these, and one for each line
    )
    stall_seconds: Positive = (
        1.5e-7  # of a k-iteration in which the warps wait for each other's MMA
    )
    issue_seconds: Positive = 1e-10  # to ask for one line, instead of multiplying
    issue_share: Positive = 0.5  # of that time, what other blocks cannot use either

    # A stage's round trip.
    l2_seconds: Positive = 6e-7
    miss_seconds: Positive = 1e-7  # more, from DRAM
    fill_rate: Positive = 2e11
    stage_power: Positive = 0.9  # of the stages in flight, that divides the round trip
    held_share: Positive = 0.7  # of a k-iteration, for which a stage is still in use

    # From L2 to the SMs.
    intake_rate: Positive = 1.5e11  # the most that one SM can take in
    narrow_load_cost: Positive = 1.3  # to that SM, of each further piece of a line
    l2_rate: Positive = 6e10  # when all ask
    l2_share_alone: Positive = 0.25  # share of that time, when no other SM asks
    l2_contention: Positive = 0.8  # how it grows with the share of SMs that ask
    multicast_gain: Positive = 0.15  # the power of a cluster's size that divides a request's cost
    neighbour_reach: Positive = 5.0  # the gap at which half of the requests for a line still merge
    reach_power: Positive = 1.5  # how steeply that falls
    blocks_to_meet: Positive = 100.0  # so many must share a panel for chance to merge half
    clusters_to_meet: Positive = 20.0
    # Of the requests that could merge, those that go apart for each that does:
    ragged_failures: Positive = 0.3  # where edge tiles run at another pace
    drift_failures: Positive = 2.0  # once blocks are out of step
    drift_iterations: Positive = 1200.0  # after which half of them are
    miss_bond: Positive = 30.0  # how much reads from DRAM hold them together
    narrow_cost: Positive = 0.2  # when a tile's rows are half a cache line
    narrow_request_cost: Positive = 0.55  # of each further piece that a line is loaded in
    straddle_cost: Positive = 0.3  # when they start inside a line
    sector_cost: Positive = 0.1  # more, when they start inside a sector

    # Loads past the edge.
    out_of_bounds_rate: Positive = 3.5e10
    out_of_bounds_share_alone: Positive = 0.17  # as for loads from L2
    out_of_bounds_contention: Positive = 0.95
    edge_wait: Positive = 0.1  # share of the slowest block's extra time that the others wait
    wrap_cost: Positive = 0.3  # more, if they all fall on one row
    batched_out_of_bounds: Positive = (
        0.4  # their cost where each batch or group has an edge of its own
    )
    multicast_relief: Positive = 0.2  # how much faster they go for each peer that shares them

    dram_loss: Positive = 0.03  # time beyond what the published bandwidth says
    dram_narrow_loss: Positive = 0.02  # more, if each row is read one line at a time
    store_cost: Positive = 1.0  # of a byte of C, against one that is read

    # Between main loops.
    work_tile_seconds: Positive = 4e-7  # to change tiles
    block_seconds: Positive = 3e-7  # more, where each tile is a new block
    group_seconds: Positive = 3e-7  # more, in a grouped kernel
    epilogue_seconds: Positive = 6e-7  # to prepare 128 x 128 results
    store_seconds: Positive = 1.5e-7  # to store a byte of each
    fusion_seconds: Positive = 3e-7  # more, for each of scales, a bias, an activation, a residual
    epilogue_share: Positive = 0.2  # of all that, what other blocks on the SM cannot use
    turn_seconds: Positive = 3e-7  # what shows where epilogues are hidden, as in ping-pong
    turn_share: Positive = 0.2  # and this share of the epilogue
    hidden_epilogue_cost: Positive = 1.5  # they must still keep up, with half the warps
    last_epilogue_share: Positive = 0.6  # and the last one shows

    # Stream-K and split-K.
    balancing_seconds: Positive = 1e-6  # for a Stream-K kernel's start, used or not
    balancing_cost: Positive = 0.03  # slowdown of its main loop
    overrun_share: Positive = 0.5  # of the unluckiest SM's extra work, what shows
    fix_up_seconds: Positive = 5e-7  # to meet at all, for blocks that share a tile
    handover_seconds: Positive = 1e-6  # from one of them to the next
    partial_seconds: Positive = 1e-6  # more, for each 128 x 128 partial sums
    split_share: Positive = 1.5  # handovers that each slice of K pays for, even without a wait
    reduction_share: Positive = 0.05  # of a handover, for a reduction block to add one more
    chain_power: Positive = 1.1  # of the number of handovers in a row, in their time
    share_chain: Positive = 0.9  # that time for Stream-K's shares, which do not end together
    partial_cost: Positive = 2.0  # bytes moved for each byte of partial sums
    # A parallel split-K, from the benchmark `split_k`.
    slice_seconds: Positive = 3.9e-6  # for a slice to pass on 128 x 128 partial sums
    flag_seconds: Positive = 1.6e-6  # for the last slice to see that the others have
    gather_seconds: Positive = 4.6e-7  # and to add each 128 x 128 of them


class Pipeline(Validated):
    constants: PipelineConstants = PipelineConstants()
    kernel_correction: bool = False  # whether the package's one was learnt on top of these
    # Of the predicted times of kernels that were kept out of the fit, as shares of the measured:
    median_error: Positive | None = None
    large_error: Positive | None = None  # nine in ten were nearer


class Calibration(Validated):
    traffic: TrafficConstants = TrafficConstants()
    pipelines: dict[str, Pipeline] = Field(default_factory=dict)
    measured: tuple[str, ...] = ()  # the kinds of kernel and problem that the fit saw
