"""What one block of the servers' kernel asks of an SM, as Triton 3.6 compiles it."""

from __future__ import annotations

from typing import NamedTuple

import cutlass_swizzle as cs

from ._experts import Experts
from ._kernel import Kernel

_SPARE_BYTES = 2048  # of shared memory, for scales and barriers
_DRIVERS_BYTES = 1088  # which it keeps for each block, with room for barriers
_MOST_REGISTERS, _REGISTERS_PER_SM = 255, 65_536


class Block(NamedTuple):
    stage_bytes: int
    buffers: int
    shared_reads: int  # bytes, in each step
    warp_mma: bool  # mma.sync, rather than wgmma or tcgen05
    tma: bool  # for the weights
    resident: int  # how many an SM holds; 0 if it does not fit


def block_of(kernel: Kernel, experts: Experts, device: cs.Device) -> Block:
    m, n, k, _, warps, stages = kernel
    capability = device.compute_capability or 90
    has_wide_mma = 90 <= capability < 120
    if experts.is_fp8 and capability == 90 and m < 64 <= n:
        m, n = n, m  # the servers swap A and B, to reach wgmma's 64 rows
    warp_mma = not (has_wide_mma and m >= 64)
    row_bytes = k * experts.element_bytes
    stage_bytes = (m + n) * row_bytes
    buffers = stages - 1 if warp_mma else stages  # the former holds one stage in registers
    shared_bytes = buffers * stage_bytes
    tma = has_wide_mma and experts.allows_tma and experts.scaling == "block"

    if warp_mma:
        down = 2 if m >= 64 else 1  # warps along M
        rows_read = m * warps // down + n * down
    else:
        across = max(1, 16 * warps // m)
        rows_read = m // 64 * (64 * across + n)

    # A scaled product is summed apart. The factors follow the counts that the compiler reports.
    accumulators = m * n / (32 * warps) * (2 if experts.scaling == "block" else 1)
    loads = (kernel.m * row_bytes if tma else stage_bytes) / (16 * 32 * warps)
    registers = 24 + 3.3 * loads + accumulators * (1.5 if warp_mma else 1)
    registers += 20 if experts.scaling == "row" else 0  # its scales are loaded before the loop
    per_warp = 32 * 8 * round(min(registers, _MOST_REGISTERS) / 8)
    most_warps = 64 if device.sm_shared_limit > 128 * 1024 else 48
    resident = min(
        min(most_warps, 4 * (_REGISTERS_PER_SM // 4 // per_warp)) // warps,
        device.sm_shared_limit // (shared_bytes + _DRIVERS_BYTES),
    )
    if shared_bytes + _SPARE_BYTES > device.block_shared_limit:
        resident = 0
    return Block(stage_bytes, buffers, rows_read * row_bytes, warp_mma, tma, resident)
