"""Orders that sweep the grid in bands, which nearly all do: their gaps have a closed form.

Bands of 2 rows on 4 x 3, by place:    0  2  4     A row's panel of A comes back after 2 places.
                                       1  3  5     A column's panel of B comes back after 1,
                                       6  8 10     and from one band to the next after 5.
                                       7  9 11
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from .._base.arrays import IntArray, Ints, split
from .launches import Floats, Gaps, any_of


class Bands(NamedTuple):
    along_n: Floats  # true for bands of rows, which are swept along N
    width: Floats  # in clusters; the last band may be narrower
    snakes: Floats  # 1 if every second band is swept backwards


# Stands in where every tile is cut into 2.x Stream-K's shares, and none goes in step with another.
NO_ORDER = Bands(True, 1, 0)


def band_tiles(bands: Bands, place: IntArray, rows: Ints, cols: Ints) -> tuple[IntArray, IntArray]:
    """The (m, n) at each place, for one kind of bands."""
    across, along = (rows, cols) if bands.along_n else (cols, rows)
    band = place // (bands.width * along)
    first = band * bands.width
    step, offset = split(place - first * along, np.minimum(bands.width, across - first))
    if bands.snakes:
        step = np.where(band & 1, along - 1 - step, step)
    return (first + offset, step) if bands.along_n else (step, first + offset)


def recognised(place: IntArray, m: IntArray, n: IntArray, rows: int, cols: int) -> Bands | None:
    """The bands that put those tiles at those places, which begin with a consecutive stretch."""
    for along_n, step in ((True, n), (False, m)):
        ends = np.flatnonzero(step[1:] != step[:-1])[:3].tolist() or [len(step) - 1]
        # The first stretch may be cut short, and one at a snake's turn is twice as long.
        widths = [later - end for end, later in zip([-1, *ends], ends, strict=False)]
        for width, snakes in itertools.product(dict.fromkeys(widths), (0, 1)):
            bands = Bands(along_n, width, snakes)
            if all(
                np.array_equal(band_tiles(bands, place[part], rows, cols), (m[part], n[part]))
                for part in (slice(0, None, 61), slice(None))
            ):
                return bands
    return None


def band_gaps(bands: Bands, rows: Floats, cols: Floats, wave: Floats) -> Gaps:
    """`wave` is the number of places that are resident at once."""
    across = np.where(bands.along_n, rows, cols)
    places = rows * cols
    along = places / across
    width = np.minimum(bands.width, across)
    if any_of(is_line := along == 1):
        width = np.where(is_line, across, width)
    count = np.minimum(np.ceil(across / width), across)  # a mean group has fractions
    last = across - (count - 1) * width
    band = places / count
    returns = (count - 1) / across
    # Where a snake turns, it meets the panels that it has just left.
    turning = bands.snakes * np.minimum(1, wave / band)
    far = band - across / count + 1

    gaps, held, swept = np.zeros((3, 4, np.broadcast(returns, turning).size))
    # Each line of a band comes back after that band's width.
    gaps[0], held[0] = width - (width - last) * last / across, 1 - 1 / along
    gaps[1], swept[1] = 1, 1 - count / across
    gaps[2], swept[2] = np.minimum(wave, far), returns * turning
    gaps[3], swept[3] = far + bands.snakes * wave, returns - swept[2]
    return Gaps(gaps, np.where(bands.along_n, held, swept), np.where(bands.along_n, swept, held))
