"""Orders: the tile at the i-th place of a layer.

An order is made for one grid, whose sides are numbers, or arrays with an entry for each group.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from .._base.arrays import Ints, split, split_bands
from .._base.integers import ceil_div, round_up
from .._problems.tile_space import narrowed, per_group


class Order(ABC):
    reach: tuple[Ints, Ints]  # the rows and columns that it hands out, padding included
    is_trusted = True  # a plugin's may be no permutation of `reach`

    @abstractmethod
    def tile(self, i: Ints, group: Ints = 0) -> tuple[Ints, Ints]: ...

    def tile_unpadded(self, i: Ints, rows: int) -> tuple[Ints, Ints]:
        """The same order on only `rows` rows, without the places that are padding."""
        return self.tile(i)

    def bands(self) -> tuple[bool, Ints, tuple[int, int]] | None:
        """If it is known to be `Bands`: whether along N, their width, and their unit."""
        return None


def swizzle_width(wanted: int, tiles: Ints) -> Ints:
    """CUTLASS narrows a band of which over a quarter would be padding."""
    if isinstance(tiles, int):
        return next(width for width in (8, 4, 2, 1) if width <= wanted and _fills(tiles, width))
    most = 1 << wanted.bit_length() - 1
    return np.minimum(most, np.select([_fills(tiles, w) for w in (8, 4, 2)], [8, 4, 2], 1))


def _fills(tiles: Ints, width: int) -> Ints:
    return width == 1 or 4 * tiles >= 3 * width


def _log2(widths: Ints) -> Ints:
    return np.log2(widths).astype(np.int32)


class Bands(Order):
    """Bands a power of two wide, each swept along one axis. The last is padded to its full width.

    Along M, 2 wide, on 3 x 3 tiles:    0  1  6  7
                                        2  3  8  9
                                        4  5 10 11
    """

    def __init__(self, rows: Ints, cols: Ints, width: Ints = 1, along_n: bool = False) -> None:
        self._along_n, self._cols = along_n, cols
        self.reach = (round_up(rows, width), cols) if along_n else (rows, round_up(cols, width))
        self._width, self._length = width, narrowed(cols if along_n else rows)
        self._log_width = width.bit_length() - 1 if isinstance(width, int) else _log2(width)

    def tile(self, i: Ints, group: Ints = 0) -> tuple[Ints, Ints]:
        length = per_group(self._length, group)
        if isinstance(self._width, int) and self._width == 1:
            across, step = split(i, length)
        else:
            shift = per_group(self._log_width, group)
            sweep = i >> shift
            band, step = split(sweep, length)
            across = i - ((sweep - band) << shift)
        return (across, step) if self._along_n else (step, across)

    def tile_unpadded(self, i: Ints, rows: int) -> tuple[Ints, Ints]:
        if self._along_n:
            return split_bands(i, rows, self._cols, self._width)
        n, m = split_bands(i, self._cols, rows, self._width)
        return m, n

    def bands(self) -> tuple[bool, Ints, tuple[int, int]]:
        return self._along_n, self._width, (1, 1)


class Clustered(Order):
    """An order over clusters, whose blocks take consecutive places: down M first, or along N."""

    def __init__(self, order: Order, cluster: tuple[int, int], n_first: bool = False) -> None:
        self._order, self._cluster, self._n_first = order, cluster, n_first
        self.reach = (order.reach[0] * cluster[0], order.reach[1] * cluster[1])
        self.is_trusted = order.is_trusted

    def tile(self, i: Ints, group: Ints = 0) -> tuple[Ints, Ints]:
        height, width = self._cluster
        if self._n_first:
            i, column = split(i, width)
            i, row = split(i, height)
        else:
            i, row = split(i, height)
            i, column = split(i, width)
        m, n = self._order.tile(i, group)
        if not self.is_trusted and height * width > 1 and max(map(_largest, (m, n))) > 2**26:
            m, n = np.asarray(m, np.int64), np.asarray(n, np.int64)  # near int32's end
        return join(m, height, row), join(n, width, column)

    def bands(self) -> tuple[bool, Ints, tuple[int, int]] | None:
        inner = self._order.bands()
        return inner and (inner[0], inner[1], self._cluster)


def _largest(values: Ints) -> int:
    return max(int(np.max(values)), -int(np.min(values)))


def in_clusters(rows: Ints, cols: Ints, cluster: tuple[int, int]) -> tuple[Ints, Ints]:
    return ceil_div(rows, cluster[0]), ceil_div(cols, cluster[1])


def join(outer: Ints, size: Ints, inner: Ints) -> Ints:
    """The reverse of `split`."""
    return outer if isinstance(size, int) and size == 1 else outer * size + inner
