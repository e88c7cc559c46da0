"""What travels from L2 to the SMs, and what is asked for past the problem's edge."""

from __future__ import annotations

import numpy as np

from .._hardware.constants import PipelineConstants
from .dram_traffic import Traffic
from .launches import Floats, Launches, any_of

LINE_BYTES = 128
_SECTOR_BYTES = 32


def l2_bytes_read(
    launches: Launches, traffic: Traffic, iterations: Floats, filled: Floats, c: PipelineConstants
) -> Floats:
    """Of the whole launch, whose CTAs each make so many `iterations`, in tiles so `filled`.

    SMs that ask for one line at one time can be served together: those of single blocks that
    follow each other, and those that chance puts into one GPC. Blocks drift out of step, unless
    they keep waiting for the same DRAM reads.
    """
    cta, job, _, gaps = launches
    size = cta.cluster_m * cta.cluster_n
    near = (size == 1) / (1 + (gaps.places / c.neighbour_reach) ** c.reach_power)
    uses_to_meet = np.where(size > 1, c.clusters_to_meet, c.blocks_to_meet)
    failures = 1 + c.ragged_failures * np.sqrt(np.abs(1 - filled))
    drift = c.drift_failures * iterations / (iterations + c.drift_iterations)
    unmerged = 0.0
    for asked, reads, repeated in traffic.operands:
        again = repeated.sum(axis=0)
        apart = (1 - (repeated * near).sum(axis=0)) / (
            1 + again / ((1.0001 - again) * uses_to_meet)
        )
        merged = (1 - apart) / (failures + drift / (1 + c.miss_bond * reads / asked))
        unmerged = unmerged + asked * (1 - merged)

    lines = LINE_BYTES / (cta.tile_k * job.a_size)
    straddles = _straddles(job.k * job.a_size, c) * lines
    if any_of(cta.a_mn_major + cta.b_mn_major > 0):
        of_a = np.where(cta.a_mn_major, _straddles(job.m * job.a_size, c), straddles)
        of_b = np.where(cta.b_mn_major, _straddles(job.n * job.b_size, c), straddles)
        straddles = (cta.tile_m * of_a + cta.tile_n * of_b) / (cta.tile_m + cta.tile_n)
    waste = 1 + c.narrow_cost * np.maximum(lines - 1, 0) + straddles
    waste = waste + c.narrow_request_cost * cta.narrow_loads
    return unmerged * waste / size**c.multicast_gain


def _straddles(pitch: Floats, c: PipelineConstants) -> Floats:
    """A tile's row costs whole lines, and this much more if rows start inside a line."""
    pitch = np.asarray(pitch).astype(np.int64) | LINE_BYTES
    alignment = pitch & -pitch
    inside_line = c.straddle_cost * (1 - alignment / LINE_BYTES)
    return inside_line + c.sector_cost * (alignment < _SECTOR_BYTES)


def out_of_bounds_bytes(launches: Launches, c: PipelineConstants) -> Floats:
    """Of one k-iteration of the mean block. TMA fills them with zeros, more slowly than it reads.

    Triton's rows wrap round instead, and so crowd onto the few that there are.
    """
    cta, job, work, _ = launches
    rows, size = 0.0, cta.cluster_m * cta.cluster_n
    for tile, extent, lines, own in (
        (cta.tile_m, job.m, work.rows, cta.cluster_m),
        (cta.tile_n, job.n, work.cols, cta.cluster_n),
    ):
        inside = extent / (lines * own)
        if not any_of(mean := np.maximum(tile - inside, 0)):
            continue
        # Others wait for the block on the edge, if its cluster or its wave has few lines.
        worst = np.minimum(mean * lines * size, tile)
        outside = mean + c.edge_wait * (worst - mean) / lines
        rows = rows + outside * (1 + c.wrap_cost / inside) / (
            1 + c.multicast_relief * (size / own - 1)
        )
    return rows * cta.tile_k * (job.a_size * np.where(job.batch > 1, c.batched_out_of_bounds, 1))
