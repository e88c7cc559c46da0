"""What is computed: a GEMM, or a convolution that CUTLASS runs as one."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, model_validator

from .._base.integers import INT32_MAX
from .._base.validated import Extent, Whole, validated
from .grouped import GroupedProblem, is_list
from .operands import MatmulOperands, Operands, one_of


class GemmProblem(MatmulOperands):
    """C[m, n] = A[m, k] B[k, n], `batch` times over.

    m, n, k  the extents, in elements
    batch    how many such products
    """

    m: Extent
    n: Extent
    k: Extent
    batch: Extent = 1

    @property
    def gemm_size(self) -> tuple[int, int, int]:
        """M, N and K."""
        return self.m, self.n, self.k


_Step = Annotated[Whole, Field(ge=1, le=1024)]
_Padding = Annotated[Whole, Field(ge=0, le=INT32_MAX)]


class ConvProblem(Operands):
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
        if is_strided_dgrad(self) and max(self.dilation) > 1:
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


Matmul = GemmProblem | GroupedProblem
Problem = GemmProblem | ConvProblem | GroupedProblem
ProblemLike = Problem | Mapping[str, Any]


def as_problem(given: object) -> Problem:
    if isinstance(given, GemmProblem | ConvProblem | GroupedProblem):
        return given
    if isinstance(given, Mapping) and "m" not in given and given.keys() & {"h", "w", "operator"}:
        return validated(ConvProblem, given)
    if isinstance(given, Mapping) and any(is_list(given.get(side)) for side in "mnk"):
        return validated(GroupedProblem, given)
    return validated(GemmProblem, given)


def is_strided_dgrad(problem: Problem) -> bool:
    """3D dgrad masks its strides inside the ordinary kernel; only 2D has one of its own."""
    return (
        isinstance(problem, ConvProblem)
        and problem.operator == "dgrad"
        and problem.d is None
        and max(problem.stride) > 1
    )
