"""A convolution, which CUTLASS runs as an implicit GEMM."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from .._base.arrays import IntArray, Ints, split
from .._base.integers import INT32_MAX, ceil_div
from .._base.validated import Extent, Whole
from .operands import one_of
from .problem import Problem
from .tile_space import TileSpace, per_group

_Step = Annotated[Whole, Field(ge=1, le=1024)]
_Padding = Annotated[Whole, Field(ge=0, le=INT32_MAX)]


class ConvProblem(Problem):
    """A cross-correlation of an N(D)HWC activation with K filters of (T)RSC.

    operator                   "fprop", "dgrad" or "wgrad"
    n, h, w, c                 the activation's images, height, width and channels
    k, r, s                    the number of filters, and their height and width
    d, t                       the activation's depth and the filters'; giving `d` makes it 3D
    padding, stride, dilation  one number for all axes, or one for each; by default 0, 1 and 1
    output                     (Z,) P, Q, if it is not what CUTLASS would derive
    """

    operator: Annotated[str, one_of("operator", ("fprop", "dgrad", "wgrad"))] = "fprop"
    n: Extent
    d: Extent | None = None
    h: Extent
    w: Extent
    c: Extent
    k: Extent
    t: Extent = 1
    r: Extent
    s: Extent
    padding: tuple[_Padding, ...] = ()
    stride: tuple[_Step, ...] = ()
    dilation: tuple[_Step, ...] = ()
    output: tuple[Extent, ...] | None = None

    @model_validator(mode="before")
    @classmethod
    def _spread_over_axes(cls, fields: object) -> object:
        if not isinstance(fields, Mapping):
            return fields
        axes = 2 if fields.get("d") is None else 3
        spread = dict(fields)
        for name, default in (("padding", 0), ("stride", 1), ("dilation", 1)):
            value = fields.get(name, default)
            spread[name] = value if isinstance(value, list | tuple) else (value,) * axes
        return spread

    @model_validator(mode="after")
    def _check_geometry(self) -> ConvProblem:
        if self.d is None and self.t != 1:
            raise ValueError(f"t = {self.t} is a filter depth, so the activation needs d")
        axes = len(self._image)
        for name in ("padding", "stride", "dilation", "output"):
            value = getattr(self, name)
            if value is not None and len(value) != axes:
                raise ValueError(f"{name} = {value} needs {axes} numbers in a {axes}D convolution")
        if self._kind == "strided_dgrad" and max(self.dilation) > 1:
            raise ValueError("No CUTLASS 2.x kernel runs a 2D dgrad with a stride and a dilation")
        if min(self.output_size) < 1:
            raise ValueError(f"The filter {self._filter} does not fit the padded {self._image}")
        if max(self.gemm_size) > INT32_MAX:
            raise ValueError(f"The implicit GEMM {self.gemm_size} has an extent past {INT32_MAX:,}")
        return self

    @property
    def _image(self) -> tuple[int, ...]:
        return (self.h, self.w) if self.d is None else (self.d, self.h, self.w)

    @property
    def _filter(self) -> tuple[int, ...]:
        return (self.r, self.s) if self.d is None else (self.t, self.r, self.s)

    @property
    def output_size(self) -> tuple[int, ...]:
        """`output`, or else CUTLASS's `(size + 2 * padding - filter * dilation) // stride + 1`.

        With dilation that can be smaller than PyTorch's.
        """
        # CUTLASS counts a dilated filter as taps x dilation wide, trailing gap included.
        axes = zip(self._image, self._filter, self.padding, self.stride, self.dilation, strict=True)
        return self.output or tuple(
            (size + 2 * pad - taps * gap) // step + 1 for size, taps, pad, step, gap in axes
        )

    @property
    def gemm_size(self) -> tuple[int, int, int]:
        """M, N and K of the implicit GEMM."""
        taps = math.prod(self._filter)
        output_pixels = self.n * math.prod(self.output_size)
        if self.operator == "fprop":
            return output_pixels, self.k, taps * self.c
        if self.operator == "dgrad":
            return self.n * math.prod(self._image), self.c, taps * self.k
        return self.k, taps * self.c, output_pixels

    @property
    def operand_bytes(self) -> tuple[float, float, float]:
        """Of A, B and C. The implicit GEMM repeats a pixel for every tap; memory does not."""
        (a, b, c), (a_type, b_type, _) = super().operand_bytes, self._elements
        image = self.n * math.prod(self._image) * self.c
        output = self.n * math.prod(self.output_size) * self.k
        a = min(a, a_type.bytes * (image if self.operator == "fprop" else output))
        return a, min(b, b_type.bytes * image) if self.operator == "wgrad" else b, c

    def tile_space(self, tile: tuple[int, int, int], transposed: bool = False) -> TileSpace:
        """The tiles of the implicit GEMM."""
        has_phases = self.operator == "dgrad" and self.d is None and max(self.dilation) == 1
        return Phases(self, tile) if has_phases else super().tile_space(tile)

    @property
    def _kind(self) -> str:
        """3D dgrad masks its strides inside the ordinary kernel; only 2D has one of its own."""
        is_strided = self.operator == "dgrad" and self.d is None and max(self.stride) > 1
        return "strided_dgrad" if is_strided else "conv"

    @property
    def _mean_gemm(self) -> tuple[float, float, float, int]:
        m, n, k = self.gemm_size
        if self._kind != "strided_dgrad" or not (taps := Phases(self, (1, 1, 1)).taps).any():
            return m, n, k, 1
        return m * np.count_nonzero(taps) / len(taps), n, taps[taps > 0].mean() * self.k, 1


class Phases(TileSpace):
    """Strided dgrad's tiles.

    With stride 2 x 2, an activation pixel is reached only by the filter taps (r, s) of one parity.
    The kernel gathers the pixels of each parity, a *phase*, into row tiles of their own, so that a
    tile visits only the taps that count. Phase p starts at tap (p // stride_w, p % stride_w).
    """

    def __init__(self, conv: ConvProblem, tile: tuple[int, int, int]) -> None:
        (stride_h, stride_w), (pad_h, pad_w) = conv.stride, conv.padding
        pixels = conv.n * ceil_div(conv.h, stride_h) * ceil_div(conv.w, stride_w)
        self.tiles_each = ceil_div(pixels, tile[0])
        rows = self.tiles_each * stride_h * stride_w
        super().__init__(1, rows, ceil_div(conv.c, tile[1]), conv.gemm_size[2])

        first_r, first_s = np.divmod(np.arange(stride_h * stride_w), stride_w)
        self.first_r: IntArray = first_r
        self.first_s: IntArray = first_s
        self.first_h: IntArray = (first_r - pad_h) % stride_h
        self.first_w: IntArray = (first_s - pad_w) % stride_w
        # A stride wider than the image leaves phases with no pixel; those blocks exit at once.
        self._has_pixels = (self.first_h < conv.h) & (self.first_w < conv.w)
        # A stride wider than the filter leaves phases with no tap; those only write beta * C.
        taps = -((first_r - conv.r) // stride_h) * -((first_s - conv.s) // stride_w)
        self.taps: IntArray = taps * self._has_pixels
        self._depths = self.taps * conv.k
        self._idle_rows = rows - int(np.count_nonzero(self.taps)) * self.tiles_each

    def k_range(self, group: Ints, row: Ints, col: Ints) -> tuple[Ints, Ints]:
        return 0, per_group(self._depths, row // self.tiles_each)

    def _busy_row(self, index: Ints) -> Ints:
        phase, within = split(index, self.tiles_each)
        return np.flatnonzero(self.taps)[phase] * self.tiles_each + within

    def _is_stored(self, row: int) -> bool:
        return bool(self._has_pixels[row // self.tiles_each])
