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
from .launches import any_of
from .validation import MOST_CHECKED

_LARGE_GRID = 263, 269
_FIRST_PLACES, _STRIDE = 2048, 17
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
    # A sample will do, since every grid that a pick is made for is checked too.
    place = np.r_[:_FIRST_PLACES, _FIRST_PLACES : rows * cols : _STRIDE]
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
    if len(rows) == 1:
        return _keeps_to_one(order, raster, int(rows[0]), int(cols[0]))
    places = rows * cols
    if places.sum() > _PLACES_AT_ONCE:
        halves = slice(len(rows) // 2), slice(len(rows) // 2, None)
        return all(_keeps_to(order, raster, rows[half], cols[half]) for half in halves)
    place = np.arange(places.sum()) - np.repeat(places.cumsum() - places, places)
    each = np.array([place, rows.repeat(places), cols.repeat(places)], np.int32)
    return _is_banded(order, raster, *each)


@functools.lru_cache(maxsize=4096)
def _keeps_to_one(order: TileOrder, raster: Raster, rows: int, cols: int) -> bool:
    places = rows * cols
    dtype: type = np.int32 if places * raster.width < 2**31 else np.int64
    place: IntArray = np.arange(min(places, 2 * _AT_EACH_END), dtype=dtype)
    place[_AT_EACH_END:] += places - len(place)
    return _is_banded(order, raster, place, rows, cols)


def _is_banded(order: TileOrder, raster: Raster, place: IntArray, rows: Ints, cols: Ints) -> bool:
    try:
        given = _tiles(order, place, rows, cols)
    except PluginError:
        return False
    wanted = band_tiles(Bands(*raster[:3]), place, rows, cols)
    return not any(any_of(side != other) for side, other in zip(given, wanted, strict=True))


def _tiles(order: TileOrder, place: Ints, rows: Ints, cols: Ints) -> tuple[Ints, Ints]:
    return evaluate(order.name, order._graph, i=place, rows=rows, cols=cols, **order._values)
