"""Which functors are banded on every grid, and so can be ranked without a schedule."""

from __future__ import annotations

import functools

import numpy as np

from .._base.arrays import IntArray, Ints
from .._base.errors import PluginError
from .._expr.evaluate import evaluate
from .._functors.tile_order import TileOrder
from .._schedule.functor import Functor, Raster
from .bands import Bands, band_tiles, recognised
from .validation import MOST_CHECKED

_LARGE_GRID = 263, 269
_TRIAL_ROWS, _TRIAL_COLS = np.array(
    [(1, 1), (1, 37), (37, 1), (5, 7), (9, 9), (11, 70), (70, 11), (33, 20), (64, 64), (3, 900)]
).T
_AT_EACH_END = MOST_CHECKED // 2
_PLACES_AT_ONCE = 2**16  # of several grids


def raster_of(functor: Functor) -> Raster | None:
    if isinstance(functor, TileOrder) and not (functor._inputs or functor._padding):
        return _tried(functor)
    return functor._raster


@functools.lru_cache(maxsize=1024)
def _tried(order: TileOrder) -> Raster | None:
    rows, cols = _LARGE_GRID
    place = np.arange(rows * cols)
    try:
        m, n, _ = np.broadcast_arrays(*_tiles(order, place, rows, cols), place)
    except PluginError:
        return None
    if (bands := recognised(place, m, n, rows, cols)) is None:
        return None
    raster = Raster(*bands)
    return raster if _keeps_to(order, raster, _TRIAL_ROWS, _TRIAL_COLS) else None


def keeps_to_bands(order: TileOrder, rows: IntArray, cols: IntArray) -> bool:
    """Whether the order is its usual bands on these grids too."""
    raster = _tried(order)
    return raster is not None and _keeps_to(order, raster, rows, cols)


def _keeps_to(order: TileOrder, raster: Raster, rows: IntArray, cols: IntArray) -> bool:
    places = rows * cols
    counts = np.minimum(places, 2 * _AT_EACH_END)
    if len(counts) > 1 and counts.sum() > _PLACES_AT_ONCE:
        halves = slice(len(counts) // 2), slice(len(counts) // 2, None)
        return all(_keeps_to(order, raster, rows[half], cols[half]) for half in halves)
    place = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    if (places > counts).any():
        place += np.repeat(places - counts, counts) * (place >= _AT_EACH_END)
    dtype: type = np.int32 if places.max() * raster.width < 2**31 else np.int64
    place = place.astype(dtype)
    each_rows: Ints = int(rows[0]) if len(rows) == 1 else rows.astype(dtype).repeat(counts)
    each_cols: Ints = int(cols[0]) if len(cols) == 1 else cols.astype(dtype).repeat(counts)
    try:
        given = _tiles(order, place, each_rows, each_cols)
    except PluginError:
        return False
    wanted = band_tiles(Bands(*raster[:3]), place, each_rows, each_cols)
    return all((side == other).all() for side, other in zip(given, wanted, strict=True))


def _tiles(order: TileOrder, place: Ints, rows: Ints, cols: Ints) -> tuple[Ints, Ints]:
    return evaluate(order.name, order._graph, i=place, rows=rows, cols=cols, **order._values)
