"""Stream-K's decision on the host: how many tiles to split along K, and over how many blocks."""

from __future__ import annotations

import numpy as np

from ..._base.integers import ceil_div

_FEWEST_ITERATIONS = 2  # that a block is worth starting for


def plan_split(tiles: int, iterations: int, sms: int, occupancy: int) -> tuple[int, int]:
    """(tiles to split, blocks to split them over), or (0, 0) if splitting does not pay.

    `iterations` is the main-loop count of one tile.
    """
    full_waves, leftover = divmod(tiles, sms)
    if leftover == 0 or sms == 1:
        return 0, 0
    few_blocks = min(sms, leftover + 1)
    if full_waves < occupancy:
        # Everything is resident at once, so the leftover can use the free slots.
        return _best_split(leftover, iterations, sms, few_blocks, occupancy - full_waves)
    if occupancy > 1 and full_waves % occupancy == occupancy - 1:
        # One more wave would fill the SMs exactly.
        plan = _best_split(leftover, iterations, sms, few_blocks, 1)
        if plan != (0, 0):
            return plan
    # Borrow a full wave, so that every block gets at least a tile's worth.
    free_slots = occupancy - (full_waves - 1) % occupancy
    return _best_split(leftover + sms, iterations, sms, sms, free_slots)


def _best_split(
    tiles: int, iterations: int, sms: int, fewest_blocks: int, most_waves: int
) -> tuple[int, int]:
    """Tries every block count, and prices each in main-loop iterations, fix-up included."""
    total = tiles * iterations
    blocks = np.arange(fewest_blocks, min(sms * most_waves, total // _FEWEST_ITERATIONS) + 1)
    if len(blocks) == 0:
        return 0, 0
    waves = -(-blocks // sms)
    main_loop = -(-total // blocks) * waves
    aligned = blocks % tiles == 0
    peers = -(-blocks // tiles) + ~aligned
    # CUTLASS sums these in float, and the rounding decides ties.
    real = np.float32
    skew = real(0.02) * peers.astype(real) * main_loop.astype(real) * ~aligned
    fix_up = ((2 * waves).astype(real) + skew + (2 * peers).astype(real)).astype(np.int64)
    saved = iterations * ceil_div(tiles, sms) - main_loop - fix_up
    best = len(saved) - 1 - int(saved[::-1].argmax())
    return (tiles, int(blocks[best])) if saved[best] >= 0 else (0, 0)
