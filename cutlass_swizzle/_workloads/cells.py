"""A problem's fields from a row's cells. Each cell is understood, or the row is refused."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from .._base.delimited import number_in
from .._base.errors import InputError
from .._problems.elements import ELEMENTS
from .._problems.operands import SCALINGS
from .._problems.type_names import cutlass_name
from .columns import COLUMNS, IGNORED, PASSED_OVER, columns_of, sides_in

Fields = dict[str, Any]
_Value = TypeVar("_Value")

_FLAGS = {
    **dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n", "none"), False),
}
_TRANSPOSES = _FLAGS | {"c": True}
_LAYOUT_LETTERS = {"r": "row", "t": "row", "c": "column", "n": "column"}
# Beside our own names: hipBLASLt's numbers, AITER's QuantType and PyTorch's ScalingType.
_SCALINGS = {name: name for name in SCALINGS} | {
    **dict.fromkeys(("0", "false", "no", "none")),
    **dict.fromkeys(("1", "pertensor", "tensorwise"), "tensor"),
    **dict.fromkeys(("2", "pertoken", "rowwise"), "row"),
    **dict.fromkeys(("per1x128", "per128x128"), "block"),
    **dict.fromkeys(("3", "per1x32"), "mx"),
}
# Names in BLAS libraries, in lower case and without underscores or the r of "real".
_BLAS_TYPES = {
    spelling: name
    for name, spellings in {
        "f16": "h 16f",
        "bf16": "16bf",
        "f32": "s 32f",
        "f64": "d 64f",
        "tf32": "xf32",
        "cf32": "f32c",
        "cf64": "f64c",
        "s4": "i4",
        "s8": "i8 8i",
        "s32": "i32 32i",
        "e4m3": "f8 8fe4m3",
        "e5m2": "bf8 8fe5m2",
        "e2m1": "f4 float4e2m1fnx2",
    }.items()
    for spelling in spellings.split()
}
_PLAIN_GEMM = re.compile(
    r"(rocblas|aten::)?((?P<type>[hsd])?gemm|matmul|b?mm|linear)(strided)?(batched)?(ex)?"
)
_WIDE_SUMS = r"(c|(cu|hip)blascompute)?(c?[fsi]p?(32|64)|(float|int)(32|64)?|(32|64)[fi])[rc]?"


class _Cell(NamedTuple):
    heading: str
    value: Any
    delimiter: str

    @property
    def word(self) -> str:
        return re.sub(r"^(quanttype|scalingtype)\.|[\s_-]", "", str(self.value)[:100].lower())

    def bad(self, why: str) -> InputError:
        return InputError(f"{self.heading:.40} = {self.value!r:.40} {why}")

    def one_of(self, meanings: Mapping[str, _Value], advice: str) -> _Value:
        if self.word not in meanings:
            raise self.bad(f"must be {advice}.")
        return meanings[self.word]

    def flag(self) -> bool:
        return self.one_of(_FLAGS, "true or false, or 1 or 0")

    def number(self, *, whole: bool = True) -> int | float:
        if type(self.value) in (int, float) and abs(self.value) < 1e30:
            return self.value  # type: ignore[no-any-return]
        return number_in(self.heading, str(self.value).strip(), self.delimiter, whole=whole)

    def extent(self) -> Any:
        """One number, or a list with an entry for each group."""
        if isinstance(self.value, list | tuple):
            return self.value
        if re.fullmatch(r"[\[(]\s*\d[\d\s,;]*[\])]", str(self.value)):
            parts = re.findall(r"\d+", self.value)
            return [number_in(self.heading, part, self.delimiter) for part in parts]
        return self.number()

    def element_type(self) -> str:
        name = cutlass_name(self.value)
        bare = re.sub(r"^(torch\.|(cuda|hip)r)|r$", "", self.word)
        for known in (name, _BLAS_TYPES.get(bare, bare), bare.replace("fp", "f")):
            if known in ELEMENTS or known in ("mxfp8", "mxfp4", "nvfp4", "void"):
                return known
        if "fnuz" in bare:
            raise self.bad("is AMD's FP8, which NVIDIA's GPUs lack. Write e4m3 or e5m2 for theirs.")
        raise self.bad(f"is no element type{_nearest(bare, ELEMENTS)}. Write one such as bf16.")


def _size(cell: _Cell) -> Fields:
    sides = sides_in(cell.heading)
    parts = re.split(r"\s*[xX,_\s\u00d7]\s*", str(cell.value)[:200].strip("()[] "))
    if len(parts) != len(sides):
        raise cell.bad(f"must be {' x '.join(sides)}.")
    return {
        side: cell._replace(value=part).number() for side, part in zip(sides, parts, strict=True)
    }


def _layouts(cell: _Cell) -> Fields:
    if not re.fullmatch("[rtcn]{2,3}", cell.word):
        raise cell.bad("must be a letter for each of A, B and C, as rcr or tnt.")
    return {
        f"?layout_{x}": _LAYOUT_LETTERS[each] for x, each in zip("abc", cell.word, strict=False)
    }


def _transpose(cell: _Cell, matrix: str) -> Fields:
    """BLAS is column-major, so a transposed operand is row-major."""
    is_transposed = cell.one_of(_TRANSPOSES, "N or T, or 0 or 1")
    return {f"?layout_{matrix}": "row" if is_transposed else "column", "?layout_c": "column"}


def _operand(cell: _Cell, matrix: str) -> Fields:
    dtype, _, layout = str(cell.value).partition(":")
    fields = {f"dtype_{matrix}": cell._replace(value=dtype).element_type()}
    if layout:
        name = {"c": "?layout_c", "d": "layout_c"}.get(matrix, f"layout_{matrix}")
        fields[name] = "interleaved" if re.fullmatch(r"[nt]k\d+", layout) else layout
    return fields


def _operation(cell: _Cell) -> Fields:
    if not (found := _PLAIN_GEMM.fullmatch(cell.word)):
        raise cell.bad("is not known to be a plain GEMM. A column of labels is headed name.")
    return {"?dtype": _BLAS_TYPES[found["type"]]} if found["type"] else {}


def _accumulator(cell: _Cell) -> Fields:
    if not re.fullmatch(_WIDE_SUMS, cell.word.removeprefix("torch.")):
        raise cell.bad("cannot be had: every kernel accumulates in 32 bits or more.")
    return {}


def _switched_off(cell: _Cell) -> Fields:
    if _FLAGS.get(re.sub(r"\.0+$", "", cell.word)) is not False:
        raise cell.bad("asks for something that no problem here can state.")
    return {}


def _stride(cell: _Cell, matrix: str) -> Fields:
    if not isinstance(stride := cell.number(), int) or stride < 0:
        raise cell.bad("must be a whole number of elements.")
    return {f"stride_{matrix} {cell.heading}": stride}


# The fields that a column gives. One that starts with ? yields to a column that says more.
_READERS: dict[str, Callable[[_Cell, str], Fields]] = {
    **dict.fromkeys("mnk", lambda cell, column: {column: cell.extent()}),
    **dict.fromkeys(
        ("batch", "groups", "alignment_a", "alignment_b", "alignment_c"),
        lambda cell, column: {column: cell.number()},
    ),
    **dict.fromkeys(
        ("name", "launch", "layout_a", "layout_b", "layout_c"),
        lambda cell, column: {column: str(cell.value).strip()},
    ),
    **dict.fromkeys(
        ("dtype", "dtype_a", "dtype_b", "dtype_c", "dtype_d"),
        lambda cell, column: {column: cell.element_type()},
    ),
    **dict.fromkeys(("fast_accum", "residual"), lambda cell, column: {column: cell.flag()}),
    **dict.fromkeys("abcd", _operand),
    **{f"trans_{x}": lambda cell, column: _transpose(cell, column[-1]) for x in "ab"},
    **{f"stride_{x}": lambda cell, column: _stride(cell, column[-1]) for x in "abc"},
    "size": lambda cell, _: _size(cell),
    "weight": lambda cell, _: {"weight": cell.number(whole=False)},
    "operation": lambda cell, _: _operation(cell),
    "dtype_ab": lambda cell, _: dict.fromkeys(("?dtype_a", "?dtype_b"), cell.element_type()),
    "dtype_acc": lambda cell, _: _accumulator(cell),
    "layout": lambda cell, _: _layouts(cell),
    "scaling": lambda cell, _: {"scaling": cell.one_of(_SCALINGS, f"none, {', '.join(SCALINGS)}")},
    "beta": lambda cell, _: {"residual": cell._replace(delimiter=",").number(whole=False) != 0},
    "bias": lambda cell, _: {"bias": cell.flag()},
    "activation": lambda cell, _: {} if cell.word == "none" else {"activation": cell.value},
    "off": lambda cell, _: _switched_off(cell),
}


def problem_fields(cells: Mapping[str, Any], delimiter: str = ",") -> Fields:
    """A problem's fields, with the row's `name`, `weight`, `groups`, `launch` and `strides`.

    >>> problem_fields({"MxNxK": "8x16x32", "a_type": "bf16_r", "beta": "1", "time": "0.3"})
    {'m': 8, 'n': 16, 'k': 32, 'dtype_a': 'bf16', 'residual': True}
    """
    fields: Fields = {}
    sources: dict[str, str] = {}
    for (heading, value), column in zip(cells.items(), columns_of(tuple(cells)), strict=True):
        if value is None or value == "" or column in (IGNORED, PASSED_OVER):
            continue
        cell = _Cell(heading, value, delimiter)
        if column is None:
            raise cell.bad(
                f"is not understood{_nearest(heading.lower(), COLUMNS)}, and may change the GEMM. "
                f"If it does not, remove it or rename it _{heading:.40}."
            )
        for name, meaning in _READERS[column](cell, column).items():
            if fields.setdefault(name, meaning) != meaning:
                raise cell.bad(f"contradicts {sources[name]} = {cells[sources[name]]!r:.40}.")
            sources[name] = heading
    return _resolved(fields)


def _resolved(given: Fields) -> Fields:
    fields: Fields = {}
    for name, value in given.items():
        if name.startswith("stride_"):
            fields.setdefault("strides", []).append((name[7], value))
        elif not name.startswith("?") or name[1:] not in given:
            fields[name.removeprefix("?")] = value
    # CUTLASS and BLAS read C and write D, and C is void where it is not read.
    if fields.get("dtype_c") == "void":
        del fields["dtype_c"]
    if written := fields.pop("dtype_d", None):
        if fields.get("residual") and fields.get("dtype_c", written) != written:
            raise InputError(
                f"C is read as {fields['dtype_c']} and D is written as {written}, "
                "but a problem has one type for both."
            )
        fields["dtype_c"] = written
    if fields.get("scaling") == "mx":
        fields["scaling"] = (
            "mxfp4" if fields.get("dtype_b", fields.get("dtype")) == "e2m1" else "mxfp8"
        )
    return fields


def _nearest(given: str, known: Any) -> str:
    near = difflib.get_close_matches(given[:40], known, n=1, cutoff=0.7)
    return f" (did you mean {near[0]}?)" if near else ""
