"""The schedulers' counts in closed form, for many launches at once.

Tests hold these against the exact models of `_schedule`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._schedule.model import SharePlan
from .._schedule.work import SHORTEST_SHARE
from .launches import Cta, Floats, WorkDecomposition, any_of

DECOMPOSITIONS = (
    *(None, "data_parallel", "split_k", "parallel_split_k"),
    *("last_wave", "heuristic", "stream_k"),
)
PARALLEL = DECOMPOSITIONS.index("parallel_split_k")
LAST_WAVE = DECOMPOSITIONS.index("last_wave")  # is split along K, if its slices fit the card
_HEURISTIC = DECOMPOSITIONS.index("heuristic")
_WIDEST = np.array([1.0, 1, 2, 4, 4, 4, 8])  # band, by the number of tiles across it


class Request(NamedTuple):
    """What a launch asks of its scheduler, beside the order."""

    slots: Floats
    persistent: Floats
    decomposition: Floats  # an index into DECOMPOSITIONS
    splits: Floats
    swapped: Floats  # 1 if the kernel sees the problem's N as its M
    unordered: Floats  # 1 if its tiles go down M, whatever the order


def swizzle_width(wanted: Floats, tiles: Floats) -> Floats:
    """CUTLASS narrows a band of which over a quarter would be padding."""
    return np.minimum(wanted, _WIDEST.take(np.minimum(tiles, 6).astype(int)))


def decomposed(
    cta: Cta, request: Request, rows: Floats, cols: Floats, batch: Floats, k: Floats
) -> WorkDecomposition:
    """For `rows` x `cols` clusters in each batch."""
    size = cta.cluster_m * cta.cluster_n
    tiles = np.rint(rows * cols * batch) * size
    k_tiles = np.ceil(k / cta.tile_k)
    splits = np.minimum(request.splits, k_tiles)
    shared: Floats = 0.0
    sharers: Floats = 0.0
    if any_of(request.decomposition >= _HEURISTIC):
        shared, sharers, splits = _stream_k(request, splits, tiles, k_tiles, size)
    if any_of(is_last := request.decomposition == LAST_WAVE):
        rest = tiles % request.slots
        fits = rest * request.splits <= request.slots
        shared = np.where(is_last, rest * (fits & (tiles > request.slots)), shared)
        sharers = np.where(is_last, shared * request.splits, sharers)
        splits = np.where(is_last & (tiles * request.splits > request.slots), 1, splits)
    is_parallel = (request.decomposition == PARALLEL) & (splits > 1)
    return WorkDecomposition(
        rows=rows,
        cols=cols,
        splits=splits,
        slots=request.slots,
        persistent=request.persistent,
        work_tiles=(tiles - shared) * splits,
        k_tiles=k_tiles / splits,
        shared=shared,
        sharers=sharers,
        last_ctas_per_sm=0.0,
        overrun=0.0,
        balances=np.minimum(request.decomposition, 1) * ~(is_last | is_parallel),
        reducers=0.0,
        gathers=1.0 * is_parallel,
    )


def _stream_k(
    request: Request, splits: Floats, tiles: Floats, k_tiles: Floats, size: Floats
) -> tuple[Floats, Floats, Floats]:
    """Hopper's plan: the tiles that are shared, the blocks that share them, and the splits."""
    slots, decomposition = request.slots, request.decomposition
    full = np.floor(tiles / slots)
    rest = tiles - full * slots
    is_heuristic = decomposition == _HEURISTIC
    asked = (decomposition > _HEURISTIC) | (is_heuristic & (splits == 1) & (2 * rest < slots))
    streams = asked & (rest > 0) & (k_tiles > SHORTEST_SHARE)
    shared = (rest + np.minimum(full, 1) * slots) * streams
    sharers = np.floor(np.minimum(slots, shared * k_tiles / SHORTEST_SHARE) / size) * size
    # Where the blocks divide evenly among the tiles, the heuristic falls back on split-K.
    each = sharers / np.maximum(shared, 1)
    is_even = is_heuristic & (each > 1) & (each == np.floor(each))
    return shared * ~is_even, sharers * ~is_even, np.where(is_even, each, splits)


def with_shares(
    work: WorkDecomposition, cta: Cta, shares: Sequence[SharePlan]
) -> WorkDecomposition:
    """The last launches, which were planned in whole tiles, get those shares."""
    table = np.zeros((6, len(work.work_tiles)))
    occupancy = cta.occupancy + table[0]
    for at, it in enumerate(shares, -len(shares)):
        sms, rest = work.slots[at] / occupancy[at], work.work_tiles[at] - it.tiles
        uneven = unevenness(it, rest, int(sms), int(occupancy[at]))
        table[:, at] = it.tiles, it.blocks, *uneven, True, it.are_reduced_apart
    shared, sharers, ctas_per_sm, overrun, balances, reducers = table
    return work._replace(
        work_tiles=work.work_tiles - shared,
        shared=shared,
        sharers=sharers,
        last_ctas_per_sm=ctas_per_sm,
        overrun=overrun,
        balances=balances,
        reducers=reducers,
    )


def unevenness(shares: SharePlan, work_tiles: float, sms: int, occupancy: int) -> tuple[int, float]:
    """`last_ctas_per_sm` and `overrun`, where `work_tiles` follow the shares."""
    tiles, blocks, most_on_one_sm, *_ = shares
    if occupancy == 1 or blocks > sms * occupancy:
        return 0, 0.0
    if work_tiles and 0.9 * sms <= blocks <= sms * (occupancy - 1):
        return most_on_one_sm, _overrun(work_tiles / sms, tiles / blocks, blocks / sms, occupancy)
    return most_on_one_sm, 0.0


def _overrun(tiles: float, share: float, shares: float, ctas_per_sm: int) -> float:
    """Shares and whole tiles are meant to mix on each SM, but some SM gets only one sort.

    It takes tiles until the other SMs have started their last one, and then has to finish them.
    Lengths count tiles, and `tiles` and `shares` are the mean SM's.
    """
    sharers_per_sm, first = math.ceil(shares), max(0, int(tiles) // ctas_per_sm - 2)
    rounds = np.arange(first, first + ctas_per_sm * math.ceil(share) + 6)
    starts = np.concatenate([rounds, share + rounds])
    started = (ctas_per_sm - sharers_per_sm) * (starts // 1 + 1)
    started += sharers_per_sm * np.maximum((starts - share) // 1 + 1, 0)
    last_start = starts[started >= tiles].min()
    only_tiles, shares_first = last_start // 1 + 1, share + max((last_start - share) // 1 + 1, 0)
    worst = ctas_per_sm * max(only_tiles, shares_first) / (tiles + share * shares)
    # With more CTAs on an SM, an SM that gets only one sort is rarer.
    return max(0.0, float(worst) - 1) / (ctas_per_sm - 1) ** 2
