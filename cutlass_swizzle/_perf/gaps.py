"""The gaps of any order, from what its schedule does. No functor is known by its name."""

from __future__ import annotations

import numpy as np

from .._base.arrays import IntArray
from .._base.integers import ceil_div
from .._schedule.dispatch import Dispatch
from .._schedule.model import Model
from .bands import NO_ORDER, Bands, recognised
from .launches import Gaps, WorkDecomposition

_SAMPLE = 16_384  # places; a panel that comes back later than this has long left L2
_STRETCH = 512  # consecutive places that are enough to tell a band's width
_BIN_EDGES = (2, 4, 8, 16, 64, 256, 1024)


def order_of(model: Model, work: WorkDecomposition, cluster: tuple[int, int]) -> Bands | Gaps:
    """Its bands, if it has any; else its gaps as they are counted in the first places."""
    if work.work_tiles == 0:
        if work.persistent and (pieces := model.staggered()) is not None:
            return _of_shares(model, pieces, work, cluster)
        return NO_ORDER
    if work.shared and (height := model.band_rows()):
        return Bands(True, height, 0)
    is_plain = not (work.shared or model.setup._scheduler.grouped)
    known = model.walk.order.bands() if is_plain and isinstance(model, Dispatch) else None
    if known and known[2] == cluster:
        return Bands(known[0], known[1], 0)
    return _recognised_in(model, work, cluster) or _counted_in(model, work, cluster)


def _of_shares(
    model: Model, pieces: IntArray, work: WorkDecomposition, cluster: tuple[int, int]
) -> Bands | Gaps:
    """A 3.x scheduler gives the tiles, in its order, to a few teams in turn. Each team's clusters
    lie that many apart, and work backwards through their shares.
    """
    owner, within = np.divmod(model.seat(pieces[:, 0]), cluster[0] * cluster[1])
    owner, (_, m, n, batch, k_begin, _) = owner[within == 0], pieces[within == 0].T
    m, n = m // cluster[0], n // cluster[1]
    by_tile = np.lexsort((k_begin, n, m, batch))
    steps = np.abs(np.diff(owner[by_tile]))[k_begin[by_tile][1:] > 0]
    teams = max(1, int(steps.min())) if len(steps) else 1
    firsts = np.flatnonzero(k_begin == 0)
    firsts = firsts[np.lexsort((-firsts, owner[firsts], owner[firsts] % teams))]
    team = owner[firsts] % teams
    turn = np.arange(len(team)) - np.searchsorted(team, team)
    firsts = firsts[np.lexsort((team, turn))][: int(work.rows * work.cols)]
    place, m, n = np.arange(len(firsts)), m[firsts], n[firsts]
    bands = recognised(place, m, n, int(work.rows), int(work.cols))
    return bands or _counted(m, n, batch[firsts], len(place), work)


def _tiles(model: Model, index: IntArray, cluster: tuple[int, int]) -> list[IntArray]:
    """The row, the column and the layer of the clusters that start `index`-th."""
    work_tiles = model.sequence(index * (cluster[0] * cluster[1]))
    m, n, batch, k_begin, _ = np.broadcast_arrays(*work_tiles[:4], index)
    return [m // cluster[0], n // cluster[1], batch, k_begin]


def _recognised_in(model: Model, work: WorkDecomposition, cluster: tuple[int, int]) -> Bands | None:
    size, layer, rows, cols = cluster[0] * cluster[1], None, work.rows, work.cols
    skipped, start = round(work.shared / size), 0  # places that went into shares
    if model.setup._scheduler.grouped:
        all_rows, all_cols = cluster_grids(model, cluster)
        layer = int(np.argmax(all_rows * all_cols))
        start = int(all_rows[:layer] @ all_cols[:layer])
        rows, cols = all_rows[layer], all_cols[layer]
    rows, cols = int(rows), int(cols)
    # A layer that the shares have bitten into shows less than the next one.
    bitten = skipped % (rows * cols)
    if bitten and work.work_tiles // size >= 2 * rows * cols - bitten:
        start, bitten = rows * cols - bitten, 0
    count = min(rows * cols - bitten, int(work.work_tiles) // size - start)
    if count < 1:
        return None
    index = np.arange(min(count, 2 * _STRETCH))
    if count > len(index):
        index[_STRETCH:] = np.linspace(_STRETCH, count - 1, _STRETCH)
    m, n, batch, _ = _tiles(model, start + index, cluster)
    if layer is not None and (batch != layer).any():
        return None
    return recognised(index + bitten, m, n, rows, cols)


def cluster_grids(model: Model, cluster: tuple[int, int]) -> tuple[IntArray, IntArray]:
    """Each group's rows and columns of clusters, with the padding that is computed."""
    space = model.setup.space
    sides = model.reach if model.computes_padding else (space.rows, space.cols)
    rows, cols = (
        np.broadcast_to(ceil_div(side, unit), space.groups).astype(np.int64)
        for side, unit in zip(sides, cluster, strict=True)
    )
    return rows, cols


def _counted_in(model: Model, work: WorkDecomposition, cluster: tuple[int, int]) -> Gaps:
    places = max(1, int(work.work_tiles) // (cluster[0] * cluster[1]))
    m, n, batch, k_begin = _tiles(model, np.arange(min(places, _SAMPLE)), cluster)
    layer = np.unique(batch * (model.setup.k + 1) + k_begin, return_inverse=True)[1]
    return _counted(m, n, layer, places, work)


def _counted(
    m: IntArray, n: IntArray, layer: IntArray, places: int, work: WorkDecomposition
) -> Gaps:
    """From the first of so many `places`."""
    sums, shares = np.zeros(len(_BIN_EDGES) + 1), []
    for line, uses in ((m, work.cols), (n, work.rows)):
        panel = layer * 2**32 + line
        by_panel = np.argsort(panel, kind="stable")
        gaps = np.diff(by_panel)[np.diff(panel[by_panel]) == 0]
        bins = np.digitize(gaps, _BIN_EDGES)
        sums += np.bincount(bins, gaps, len(sums)) / len(m)
        share = np.bincount(bins, minlength=len(sums)) / len(m)
        # All uses of a panel but the first are returns. Those not seen lie outside the sample.
        returns, seen = 1 - 1 / uses, share.sum()
        if seen > returns or (seen and len(m) == places):
            sums -= np.bincount(bins, gaps, len(sums)) / len(m) * (1 - returns / seen)
            share *= returns / seen
        shares.append([*share, max(0.0, returns - share.sum())])
    of_a, of_b = np.array(shares)
    means = np.maximum(1, sums / np.maximum((of_a + of_b)[:-1], 1e-12))
    return Gaps(np.append(means, len(m))[:, None], of_a[:, None], of_b[:, None])
