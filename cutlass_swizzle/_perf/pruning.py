"""Rough times of a whole space of kernels, for pruning: no order, and each panel read once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.arrays import FloatArray
from .._hardware.constants import PipelineConstants
from .._kernels.kernel import Kernel
from .._problems.elements import ELEMENTS
from .._problems.kinds import Matmul
from .._schedule.work import SHORTEST_SHARE
from .closed_form import Sizes
from .decomposition import DECOMPOSITIONS, LAST_WAVE, PARALLEL, Request
from .duration import (
    PARTIAL_SUM_BYTES,
    epilogue_seconds,
    exposed_seconds,
    gather_seconds,
    handover_seconds,
    intake_seconds,
    iteration_of,
    slicing_seconds,
)
from .launches import Card, Cta, Floats, any_of

_MOST_ROWS_TO_SWAP = 2048
# Of the requests to L2 in a good order: for the operand that neighbours share, and for others.
_UNMERGED = 0.3, 0.65
_US = 1e6  # in single precision, the fourth power of a time in seconds would vanish


class _Terms(NamedTuple):
    """What is known of each kernel before any shape. M and N are the problem's."""

    span_m: Floats  # of a cluster
    span_n: Floats
    padded_m: Floats  # up to this extent, half of a cluster would be past the edge
    padded_n: Floats
    tile_k: Floats
    size: Floats
    splits: Floats
    streams: Floats
    splits_last: Floats  # only the last wave
    sms: Floats  # that its grid uses
    occupancy: Floats
    occupied: Floats  # microseconds, as are all below
    alone: Floats
    between_tiles: Floats
    fixed: Floats
    handover: Floats
    l2_m: Floats  # of a k-iteration, if the tile lies within M
    l2_n: Floats
    out_of_bounds_m: Floats  # if it lies outside
    out_of_bounds_n: Floats


class Pruner:
    """For kernels of one element type, of which the swapped ones come last."""

    def __init__(
        self,
        kernels: Sequence[Kernel],
        cta: Cta,
        request: Request,
        card: Card,
        c: PipelineConstants,
    ) -> None:
        self._card, self._constants = card, c
        self._always_swaps = kernels[0].swaps_at_any_size(kernels[0].signature)
        a_size, c_size = kernels[0].signature.a.element.bytes, kernels[0].signature.c.element.bytes
        row_bytes, area = cta.tile_k * a_size, cta.tile_m * cta.tile_n
        size, is_parallel = cta.cluster_m * cta.cluster_n, request.decomposition == PARALLEL
        splits_last = request.decomposition == LAST_WAVE
        balances = (request.decomposition > 0) & ~(is_parallel | splits_last)
        step = iteration_of(cta, row_bytes, balances, 0.5, c)
        handover, epilogue = handover_seconds(area, c), epilogue_seconds(cta, c_size, c)
        between_tiles = exposed_seconds(cta, epilogue, c)
        between_tiles += slicing_seconds(area, request.splits, is_parallel, c) * ~splits_last
        between_tiles += c.block_seconds * (1 - request.persistent)
        fixed = (c.balancing_seconds + c.fix_up_seconds) * balances + c.cluster_seconds * (size > 1)
        # A wave's partial sums add to DRAM's time, which is the limit about half the time.
        partial_sums = card.sms * area * PARTIAL_SUM_BYTES * (1 - 1 / request.splits)
        moving = 0.5 * c.partial_cost * partial_sums / card.bandwidth
        fixed += (gather_seconds(area, request.splits, c) + moving) * is_parallel
        fixed += c.exclusive_seconds * (cta.occupancy == 1)
        fixed += cta.hides_epilogue * c.last_epilogue_share * epilogue
        tiles = np.array([cta.tile_m, cta.tile_n])
        own = np.array([cta.cluster_m, cta.cluster_n])
        is_shared = (size == 1) & np.array([tiles[0] > tiles[1], tiles[0] <= tiles[1]])
        l2 = tiles * row_bytes / own[::-1] * np.where(is_shared, *_UNMERGED) / c.l2_rate
        out_of_bounds = (
            tiles * row_bytes / (1 + c.multicast_relief * (own[::-1] - 1)) / c.out_of_bounds_rate
        )
        self.spans, padded, l2, out_of_bounds = (
            np.where(request.swapped, each[::-1], each)
            for each in (tiles * own, tiles * (own // 2), l2, out_of_bounds)
        )
        intake = intake_seconds(cta, row_bytes, c)
        alone = np.maximum(step.alone, step.shortest)
        terms = _Terms(
            span_m=self.spans[0],
            span_n=self.spans[1],
            padded_m=padded[0],
            padded_n=padded[1],
            tile_k=cta.tile_k,
            size=size,
            splits=request.splits,
            streams=request.decomposition == DECOMPOSITIONS.index("stream_k"),
            splits_last=splits_last,
            sms=request.slots / cta.occupancy,
            occupancy=cta.occupancy,
            occupied=_US * np.maximum(step.occupied, intake),
            alone=_US * np.maximum(alone, step.latency),
            between_tiles=_US * between_tiles,
            fixed=_US * fixed,
            handover=_US * handover * ~is_parallel,
            l2_m=_US * l2[0],
            l2_n=_US * l2[1],
            out_of_bounds_m=_US * out_of_bounds[0],
            out_of_bounds_n=_US * out_of_bounds[1],
        )
        table = np.array(terms, np.float32)
        unswapped = sum(not each.config.swap_ab for each in kernels)
        self._all, self._unswapped = _Terms(*table), _Terms(*table[:, :unswapped])

    def seconds(self, sizes: Sizes, dtypes: tuple[str, str, str]) -> FloatArray:
        """By shape and by kernel. It is infinite for a kernel that has no point there."""
        m, n, k, batch = map(_column, sizes[:4])
        a_size, b_size, c_size = (ELEMENTS[dtype].bits / 8 for dtype in dtypes)
        total = (m * k * a_size + k * n * b_size + m * n * c_size) * batch
        usual_m, usual_n = (m.mean(), n[0, 0]) if sizes.grouped else (m, n)
        may_swap = (usual_m <= _MOST_ROWS_TO_SWAP) & (usual_m < usual_n) | self._always_swaps
        t = self._all if any_of(may_swap) else self._unswapped
        rows, cols = np.ceil(m / t.span_m), np.ceil(n / t.span_n)
        tiles = rows * cols * (batch * t.size)
        inside_m, inside_n = m / (rows * t.span_m), n / (cols * t.span_n)
        out_of_bounds = (1 - inside_m) * t.out_of_bounds_m + (1 - inside_n) * t.out_of_bounds_n
        if any_of(is_batched := (batch.sum() if sizes.grouped else batch) > 1):
            out_of_bounds *= np.where(is_batched, self._constants.batched_out_of_bounds, 1)
        from_l2 = inside_m * t.l2_m + inside_n * t.l2_n + out_of_bounds
        k_tiles = np.ceil(k / t.tile_k)
        if sizes.grouped:
            weights, tiles = tiles, tiles.sum(axis=0)
            from_l2, k_tiles = ((each * weights).sum(axis=0) / tiles for each in (from_l2, k_tiles))
            m, n, total = m.max(), n.max(), total.sum()
        time = self._time(t, tiles, k_tiles, from_l2, total * (_US / self._card.bandwidth))
        time[(m <= t.padded_m) | (n <= t.padded_n)] = np.inf
        if time.ndim == 1:
            return np.asarray(time[None])
        time[~may_swap[:, 0], len(self._unswapped.size) :] = np.inf
        return np.asarray(time)

    def _time(
        self, t: _Terms, tiles: Floats, k_tiles: Floats, from_l2: Floats, dram: Floats
    ) -> Floats:
        ctas = tiles * t.splits
        # Stream-K leaves no partial wave, but no share is shorter than a few k-iterations.
        waves = ctas / t.sms
        work_tiles = np.ceil(waves)
        shared = np.maximum(waves, SHORTEST_SHARE / k_tiles)
        is_pointless = np.where(t.streams, shared >= work_tiles, k_tiles < t.splits)
        load = np.where(t.streams, shared, work_tiles)
        peers = np.where(
            t.streams, np.ceil(1 / shared), np.minimum(t.splits, np.ceil(t.sms / tiles)) - 1
        )
        if any_of(t.splits_last):
            whole = np.floor(tiles / t.sms)
            is_pointless |= (t.splits_last > 0) & (waves - whole * t.splits > 1)
            work_tiles = np.where(t.splits_last, whole + 1, work_tiles)
            peers = np.where(t.splits_last, t.splits - 1, peers)
        ctas_per_sm = np.minimum(work_tiles, t.occupancy)
        crowding = np.minimum(1, self._constants.l2_share_alone + waves / load)
        step = np.maximum(np.maximum(t.occupied, t.alone / ctas_per_sm), from_l2 * crowding)
        core = (
            load * k_tiles / t.splits * (step + 0.1 * from_l2 * crowding)
            + work_tiles / ctas_per_sm * t.between_tiles
        )
        core, dram = np.minimum(core, 1e9) ** 2, np.float32(np.minimum(dram, 1e9)) ** 2
        time = np.sqrt(np.sqrt(core * core + dram * dram)) + peers * t.handover + t.fixed
        time[is_pointless] = np.inf
        return time

    def best_if_balanced(self, problem: Matmul, count: int) -> list[int]:
        """The kernels, of different tiles, that are fastest if their work is spread evenly."""
        t, (m, n, k) = self._unswapped, problem.gemm_size
        tiles = np.ceil(m / t.span_m) * np.ceil(n / t.span_n)
        step = np.maximum(np.maximum(t.occupied, t.alone / t.occupancy), t.l2_m + t.l2_n)
        time = tiles / t.sms * (np.ceil(k / t.tile_k) * step + t.between_tiles) + t.handover
        best: dict[tuple[float, float], int] = {}
        for at in np.argsort(np.where(t.splits > 1, np.inf, time), kind="stable").tolist():
            best.setdefault((t.span_m[at], t.span_n[at]), at)
            if len(best) == count:
                break
        return list(best.values())


def _column(side: Floats) -> Floats:
    """One shape's stays a number, with which NumPy is quicker."""
    return side if isinstance(side, float) else side.astype(np.float32).reshape(-1, 1)
