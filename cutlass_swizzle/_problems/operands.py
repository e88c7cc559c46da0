"""What a matmul says beside its sizes and types: layouts, scales, alignment and accumulation."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import BeforeValidator, model_validator

from .._base.errors import choose, listed
from .._base.validated import Extent
from .elements import FP8, Element
from .problem import Problem
from .signature import ACTIVATIONS, GATES, SCALE_BLOCK, Operand, Signature

# The operand types that each scaling is defined for.
SCALINGS = {
    **dict.fromkeys(("tensor", "row", "block"), (*FP8, "s8", "u8")),
    "mxfp8": FP8,
    "mxfp4": ("e2m1",),
    "nvfp4": ("e2m1",),
}
_SCALED_TYPES = {"mxfp8": "e4m3", "mxfp4": "e2m1", "nvfp4": "e2m1"}
_LAYOUT_SPELLINGS = {
    **dict.fromkeys(("r", "t", "rowmajor", "row_major", "row-major"), "row"),
    **dict.fromkeys(("c", "n", "col", "columnmajor", "column_major", "column-major"), "column"),
}


def one_of(what: str, names: tuple[str, ...], **spellings: str) -> BeforeValidator:
    def spell(given: object) -> str:
        text = str(getattr(given, "name", given)).strip().lower()  # an enum's member has a name
        return choose(what, spellings.get(text, text), names)

    return BeforeValidator(spell)


MatrixLayout = Annotated[
    str, one_of("layout", ("row", "column", "interleaved"), **_LAYOUT_SPELLINGS)
]


class MatmulOperands(Problem):
    """What dense and grouped GEMMs say beside their sizes and element types.

    layout_a, layout_b, layout_c           "row", "column" or "interleaved"
    scaling                                None, "tensor", "row", "block" (A in 1 x 128, B in
                                           128 x 128), "mxfp8", "mxfp4" or "nvfp4"; the last three
                                           may also be given as a type
    fast_accum                             True lets FP8 sums stay in the tensor core's short
                                           accumulator, which is faster and less accurate
    bias, activation, residual             the kernel writes activation(A B + bias) + a source C,
                                           which is BLAS's beta != 0. Activations are "relu",
                                           "gelu", "gelu_tanh" and "silu"; "swiglu" and "geglu"
                                           take B as [gate | up], and give n / 2 columns
    alignment_a, alignment_b, alignment_c  the elements that a matrix's address and stride are
                                           multiples of, if fewer than its sizes allow
    """

    layout_a: MatrixLayout = "row"
    layout_b: MatrixLayout = "column"
    layout_c: MatrixLayout = "row"
    scaling: Annotated[str, one_of("scaling", tuple(SCALINGS))] | None = None
    fast_accum: bool = False
    bias: bool = False
    activation: Annotated[str, one_of("activation", (*ACTIVATIONS, *GATES))] | None = None
    residual: bool = False
    alignment_a: Extent | None = None
    alignment_b: Extent | None = None
    alignment_c: Extent | None = None

    @model_validator(mode="before")
    @classmethod
    def _split_scaled_types(cls, fields: object) -> object:
        if not isinstance(fields, Mapping):
            return fields
        split = dict(fields)
        for name in ("dtype", "dtype_a", "dtype_b"):
            given = fields.get(name)
            if isinstance(given, str) and (scaling := given.strip().lower()) in _SCALED_TYPES:
                if str(other := split.get("scaling") or scaling).strip().lower() != scaling:
                    raise ValueError(f"{name} = {given} has {scaling} scales, not {other!r:.40}")
                split |= {name: _SCALED_TYPES[scaling], "scaling": scaling}
        return split

    @model_validator(mode="after")
    def _check_scaling(self) -> MatmulOperands:
        a, b, _ = self.dtypes
        if self.scaling and not {a, b} & {*SCALINGS[self.scaling]}:
            raise ValueError(
                f"scaling = {self.scaling} needs an operand in "
                f"{listed(SCALINGS[self.scaling], 'or')}, and these are {a} and {b}"
            )
        unit = 2 * SCALE_BLOCK if self.scaling == "block" else 2
        if self.activation in GATES and any(n % unit for _, n, *_ in self._gemms):
            raise ValueError(
                f"{self.activation} halves n into a gate and the rest, so n must be a "
                f"multiple of {unit}"
            )
        return self

    def _signature_for(self, m: Sequence[int], n: Sequence[int], k: Sequence[int]) -> Signature:
        a, b, c = self._elements
        written = [each // 2 for each in n] if self.activation in GATES else n
        return Signature(
            _operand(a, self.layout_a, self.alignment_a, m, k),
            _operand(b, self.layout_b, self.alignment_b, k, written),
            _operand(c, self.layout_c, self.alignment_c, m, written),
            groups=self._groups * self._grouped,
            batched=not self._grouped and self._groups > 1,
            experts=self._grouped and len(set(n)) == len(set(k)) == 1,
            scaling=self.scaling,
            # Block scales apply to f32 sums of 128 products, which leaves nothing to gain.
            fast_accum=self.fast_accum and a.is_fp8 and self.scaling != "block",
            bias=c if self.bias else None,
            activation=self.activation,
            residual=c if self.residual else None,
        )


def _operand(
    element: Element, layout: str, stated: int | None, rows: Sequence[int], cols: Sequence[int]
) -> Operand:
    contiguous = cols if layout == "row" else rows
    return Operand(element, layout, math.gcd(element.per_vector, stated or 0, *contiguous))


# What a matmul says beside its sizes, types and layouts, so that a new field is never lost.
OPTIONS = [name for name in MatmulOperands.model_fields if not name.startswith(("dtype", "layout"))]
