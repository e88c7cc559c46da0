"""`layout()`: a memory layout by name or in CuTe notation, and its two printed views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

from .._base.arrays import IntArray
from .._base.errors import InputError, LimitError, optional_module
from .._base.integers import round_up
from .._base.validated import Extent, Validated, validated
from .._problems.elements import ELEMENTS, ElementType
from .banks import BankConflicts, bank_conflicts
from .named import named_layout
from .notation import is_notation, parse

MAX_ELEMENTS = 2**20
MAX_CAPACITY = 2**22


class _Arguments(Validated):
    extent: tuple[Extent, Extent] = (32, 8)
    stride: Extent | None = None
    output_shape: tuple[Extent] | tuple[Extent, Extent] = (16, 8)
    vectorize: Extent | None = None
    dtype: ElementType | None = None


@dataclass(frozen=True, eq=False)
class MemoryLayout:
    """Where each element of a tile lies in memory. Made by `layout`.

    name      as it was asked for
    offsets   an array: `offsets[i, j]` is where element (i, j) lies
    capacity  the number of places, unused ones included
    """

    name: str
    offsets: IntArray = field(repr=False)
    capacity: int
    _element_bits: int | None = field(default=None, repr=False)

    def bank_conflicts(
        self, dtype: str | None = None, vectorize: int | None = None
    ) -> BankConflicts:
        """The worst conflict along each mode, as `.ways`; 1 means none.

        Elements are of `dtype`: f16, unless the layout's name gives their size. A thread takes at
        most `vectorize` of them at once.
        """
        given = _Arguments(dtype=dtype, vectorize=vectorize)
        bits = ELEMENTS[given.dtype].bits if given.dtype else self._element_bits or 16
        return bank_conflicts(self.offsets, bits, given.vectorize)

    def offset_table(self) -> str:
        """The offset of every coordinate."""
        width = len(str(self.offsets.max()))
        return "".join(
            " ".join(f"{x:{width}}" for x in row) + "\n" for row in self.offsets.tolist()
        )

    def memory_table(self, output_shape: Sequence[int] = (16, 8), vectorize: int = 1) -> str:
        """The coordinate at every offset, exactly as CUTLASS's 03_visualize_layout prints it."""
        given = validated(_Arguments, {"output_shape": output_shape, "vectorize": vectorize})
        width, rows_together = (*given.output_shape, 8)[:2]
        vectorize = given.vectorize or 1
        if width % vectorize:
            raise InputError(f"vectorize = {vectorize} must divide the output's width, {width}.")
        if (places := round_up(self.capacity, vectorize)) > MAX_CAPACITY:
            raise LimitError(
                f"{self.name} spans {places:,} places; {MAX_CAPACITY:,} can be printed."
            )
        held = np.full(places, -1)
        held[self.offsets.ravel()] = np.arange(self.offsets.size)
        # For a named layout whose stride is too short, the example shows the last to land.
        if is_notation(self.name) and np.count_nonzero(held >= 0) < self.offsets.size:
            raise InputError(f"{self.name} puts several elements at one offset. Print its offsets.")
        cells = [self._cell(vector) for vector in held.reshape(-1, vectorize).tolist()]
        across = width // vectorize
        lines = ["|".join(cells[i : i + across]) + "\n" for i in range(0, len(cells), across)]
        groups = range(0, len(lines), rows_together)
        return "\n".join("".join(lines[i : i + rows_together]) for i in groups)

    def _cell(self, elements: list[int]) -> str:
        points = [divmod(e, self.offsets.shape[1]) if e >= 0 else None for e in elements]
        present = [point for point in points if point]
        if len(points) > 2 and not present:
            return " "
        if len(points) > 2 and len(present) == len(points):
            (i, j), last = present[0], len(points) - 1
            if all(point[1] == j for point in present):
                return f"({i}..{i + last}, {j})"
            if all(point[0] == i for point in present):
                return f"({i}, {j}..{j + last})"
        return "".join(str(point) if point else " " for point in points)


def layout(
    name: str, extent: Sequence[int] | None = None, stride: int | None = None
) -> MemoryLayout:
    """A CUTLASS layout such as "RowMajor", or one in CuTe notation.

    `extent` and `stride`, the leading dimension, are for the first kind; CuTe's carries its own.
    """
    if not isinstance(name, str):
        raise InputError(f"Expected a layout's name or CuTe notation, not {name!r:.60}.")
    cute = optional_module("tensor_layouts", "layouts")
    if is_notation(name):
        if extent is not None or stride is not None:
            raise InputError("CuTe notation carries its own extent and stride. Leave those out.")
        return _from_notation(cute, name)
    given = validated(
        _Arguments, {"extent": (32, 8) if extent is None else extent, "stride": stride}
    )
    _check_size(math.prod(given.extent))
    named = named_layout(cute, name, given.extent, given.stride)
    offsets = _evaluate(cute, named.stages[0], given.extent)
    for stage in named.stages[1:]:
        offsets = (
            stage(offsets) if isinstance(stage, cute.Swizzle) else _apply(cute, stage, offsets)
        )
    if offsets.max() >= named.capacity:
        raise InputError(
            f"{name} with extent {given.extent} puts an element at {offsets.max():,}, past its "
            f"{named.capacity:,} places. Give a larger stride, or an extent of whole tiles."
        )
    return MemoryLayout(name, offsets, named.capacity, named.element_bits)


def _from_notation(cute: ModuleType, text: str) -> MemoryLayout:
    swizzle, offset, shape, stride, element_bits = parse(text)
    if stride is not None and not cute.congruent(shape, stride):
        raise InputError(f"The shape {shape} and the stride {stride} must be nested alike.")
    if min(cute.flatten((shape,))) < 1:
        raise InputError(f"The shape {shape} must hold positive numbers.")
    _check_size(size := cute.size(shape))
    affine = cute.Layout(shape) if stride is None else cute.Layout(shape, stride)
    rows = cute.size(shape[0]) if isinstance(shape, tuple) and len(shape) > 1 else 1
    offsets = _apply(cute, affine, np.arange(size)).reshape(-1, rows).T + offset
    if offsets.min() < 0:
        raise InputError(f"{text} reaches the negative offset {offsets.min()}.")
    if swizzle:
        offsets = cute.Swizzle(*swizzle)(offsets)
    return MemoryLayout(text, offsets, int(offsets.max()) + 1, element_bits)


def _check_size(elements: int) -> None:
    if elements > MAX_ELEMENTS:
        raise LimitError(f"A layout may have {MAX_ELEMENTS:,} elements, and this has more.")


def _evaluate(cute: ModuleType, affine: Any, extent: tuple[int, int]) -> IntArray:
    first, second = (_apply(cute, cute.mode(affine, i), np.arange(extent[i])) for i in (0, 1))
    return first[:, None] + second


def _apply(cute: ModuleType, affine: Any, index: IntArray) -> IntArray:
    """`affine(index)` for a whole array; the library takes one index at a time."""
    offsets = np.zeros_like(index)
    for size, stride in zip(
        *(cute.flatten((t,)) for t in (affine.shape, affine.stride)), strict=True
    ):
        if size > 1:
            index, digit = np.divmod(index, size)
            offsets += digit * stride
    return offsets
