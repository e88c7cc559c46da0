"""Integer arrays, and the arithmetic that the models share."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

IntArray: TypeAlias = NDArray[np.int64]
BoolArray: TypeAlias = NDArray[np.bool_]
FloatArray: TypeAlias = NDArray[np.float64]
# An int or an IntArray; those that meet in one expression broadcast.
Ints: TypeAlias = Any


def split(value: Ints, size: Ints) -> tuple[Ints, Ints]:
    """divmod of a value that is not negative.

    NumPy vectorises `//` by a scalar but not `%`, so this is several times faster.
    """
    if isinstance(size, int) and size & (size - 1) == 0:
        return (value, 0) if size == 1 else (value >> size.bit_length() - 1, value & size - 1)
    if np.ndim(size) and np.result_type(value, size) == np.int32:
        # It vectorises float division by anything, and a double holds such a quotient exactly.
        quotient = np.divide(value, size).astype(np.int32)
    else:
        quotient = value // size
    return quotient, value - quotient * size


def split_bands(index: Ints, across: int, along: Ints, width: int) -> tuple[Ints, Ints]:
    """Where step `index` lands when bands `width` wide are swept in turn, the last one narrower.

    Gives the position across the bands, which varies fastest, and the position along them.

    >>> [tuple(map(int, split_bands(i, 3, 2, 2))) for i in range(6)]
    [(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (2, 1)]
    """
    band, within = split(index, width * along)
    first = band * width
    step, offset = split(within, np.minimum(width, across - first) if across % width else width)
    return first + offset, step
