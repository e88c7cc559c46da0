"""A layer's launches on a card, as arrays for the model. Units are microseconds and bytes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

import cutlass_swizzle as cs

from ._blocks import block_of
from ._experts import Experts, Rows
from ._kernel import Kernel

Floats = npt.NDArray[np.float64]
FIGURES = ("l2_bytes", "dram_bytes_per_second", "f16_flops")
# mma.sync's share of the published rate, by generation, where newer instructions set that rate.
_WARP_MMA_SHARES = {9: 0.65, 10: 0.3, 11: 0.3}


class Card(NamedTuple):
    sms: int
    l2: float
    bandwidth: float
    peak: float  # of one SM, in 16 bits
    fp8_peak: float
    warp_mma_share: float


class Launches(NamedTuple):
    """The axes are routings and kernels."""

    # As in Kernel.
    m: Floats
    n: Floats
    k: Floats
    group: Floats
    warps: Floats
    # As in Block.
    stage_bytes: Floats
    buffers: Floats
    shared_reads: Floats
    warp_mma: Floats
    tma: Floats
    resident: Floats
    # The GEMM.
    width: Floats
    depth: Floats
    element_bytes: Floats
    by_block: Floats
    # The routing. A route takes one token to one expert on this rank.
    source_rows: Floats  # of A, which routes may share
    routes: Floats
    busy_experts: Floats
    tile_rows: Floats
    idle_rows: Floats  # of tiles, launched in case they are needed


def card_of(device: cs.Device) -> Card:
    """An H100's figures, SM for SM, stand in for those that the device lacks."""
    usual, sms = cs.get_device("H100"), device.sm_count
    l2, bandwidth, flops = (
        getattr(device, name) or getattr(usual, name) * sms / usual.sm_count for name in FIGURES
    )
    fp8_flops = device.fp8_peak or 2 * flops
    share = _WARP_MMA_SHARES.get((device.compute_capability or 90) // 10, 1.0)
    return Card(sms, l2, bandwidth / 1e6, flops / 1e6 / sms, fp8_flops / 1e6 / sms, share)


def launches_of(
    kernels: Sequence[Kernel], experts: Experts, device: cs.Device, tokens: int, rows: Rows
) -> list[Launches]:
    """Of both GEMMs."""
    m, n, k, group, warps, _ = np.array(kernels).T
    blocks = np.array([block_of(kernel, experts, device) for kernel in kernels]).T
    kernel = (m, n, k, group, warps, *blocks)
    types = (experts.element_bytes, experts.scaling == "block")

    routes, busy = rows.sum(axis=1, keepdims=True), (rows > 0).sum(axis=1, keepdims=True)
    heights, places = np.unique(m, return_inverse=True)
    tile_rows = np.ceil(rows[:, :, None] / heights).sum(axis=1)[:, places]
    routing = (routes, busy, tile_rows, np.ceil(experts.max_padded_rows(tokens, m) / m) - tile_rows)
    return [
        Launches._make(
            np.asarray(each, float) for each in (*kernel, *shape[:2], *types, sources, *routing)
        )
        for shape, sources in ((experts.up, np.minimum(tokens, routes)), (experts.down, routes))
    ]
