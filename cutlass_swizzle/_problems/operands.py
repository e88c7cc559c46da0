"""What a problem says beside its sizes: types, layouts, scales, alignment and accumulation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator, model_validator

from .._base.errors import choose, listed
from .._base.validated import Extent, Validated
from .type_names import cutlass_name

# Under the names that cutlass_library.DataType gives them.
ELEMENT_BITS = {
    name: bits
    for bits, names in {
        1: "b1",
        2: "s2 u2",
        4: "s4 u4 e2m1",
        6: "e2m3 e3m2",
        8: "s8 u8 e4m3 e5m2",
        16: "f16 bf16 s16 u16",
        32: "f32 tf32 s32 u32 cf16 cbf16",
        64: "f64 s64 u64 cf32 ctf32",
        128: "cf64",
    }.items()
    for name in names.split()
}
FP8 = ("e4m3", "e5m2")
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


def _element_type(given: object) -> str:
    name = cutlass_name(given)
    return name if name in ELEMENT_BITS else choose("element type", name, ELEMENT_BITS)


ElementType = Annotated[str, BeforeValidator(_element_type)]
MatrixLayout = Annotated[
    str, one_of("layout", ("row", "column", "interleaved"), **_LAYOUT_SPELLINGS)
]


class Operands(Validated):
    """The element types that every problem has.

    dtype                      the element type of all three matrices, under any usual name
    dtype_a, dtype_b, dtype_c  the type of one, if it differs
    """

    dtype: ElementType = "f16"
    dtype_a: ElementType | None = None
    dtype_b: ElementType | None = None
    dtype_c: ElementType | None = None

    @property
    def dtypes(self) -> tuple[str, str, str]:
        """The element types of A, B and C: each its own where given, else `dtype`."""
        return self.dtype_a or self.dtype, self.dtype_b or self.dtype, self.dtype_c or self.dtype


class MatmulOperands(Operands):
    """What dense and grouped GEMMs say beside their sizes and element types.

    layout_a, layout_b, layout_c           "row", "column" or "interleaved"
    scaling                                None, "tensor", "row", "block" (A in 1 x 128, B in
                                           128 x 128), "mxfp8", "mxfp4" or "nvfp4"; the last three
                                           may also be given as a type
    fast_accum                             True lets FP8 sums stay in the tensor core's short
                                           accumulator, which is faster and less accurate
    residual                               the kernel adds a source C, as BLAS does if beta != 0
    alignment_a, alignment_b, alignment_c  the elements that a matrix's address and stride are
                                           multiples of, if fewer than its sizes allow
    """

    layout_a: MatrixLayout = "row"
    layout_b: MatrixLayout = "column"
    layout_c: MatrixLayout = "row"
    scaling: Annotated[str, one_of("scaling", tuple(SCALINGS))] | None = None
    fast_accum: bool = False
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
        return self
