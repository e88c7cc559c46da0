"""The columns of a workload under their usual names, and the problem that a row describes."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

from .._base.errors import InputError
from .._problems.elements import ELEMENTS
from .._problems.type_names import cutlass_name

Note = Callable[[str], None]

# A column's other names, best first. Each serves only where no better one is there.
_OTHER_NAMES = {
    "name": "layer_name op_name opname bm_name label layer tag",
    "m": "size_m dim_m gemm_m sizem",
    "n": "size_n dim_n gemm_n sizen",
    "k": "size_k dim_k gemm_k sizek",
    "batch": "num_batches batchsize bs",
    "groups": "num_groups group_count g",
    "launch": "",
    "weight": "call_count calls num_calls count counts occurrences",
    "dtype": "data_type datatype in_dtype input_dtype dtype_in input_type in_type",
    "precision": "type gemm_dtype",
    "dtype_ab": "q_dtype_w ab_dtype",
    "dtype_a": "a_dtype a_type type_a dtypea atype element_a q_dtype_a",
    "dtype_b": "b_dtype b_type type_b dtypeb btype element_b",
    "dtype_c": "c_dtype c_type type_c dtypec ctype element_c",
    "dtype_d": "d_dtype d_type type_d out_dtype outdtype output_dtype dtype_out out_type "
    "output_type",
    "layout": "layouts trans",
    "layout_a": "a_layout layouta alayout",
    "layout_b": "b_layout layoutb blayout",
    "layout_c": "c_layout layoutc clayout",
    "trans_a": "transa transposea transpose_a a_transpose a_trans a_t ta",
    "trans_b": "transb transposeb transpose_b b_transpose b_trans b_t tb",
}
COLUMNS = tuple(_OTHER_NAMES)
_BASIC = ("m", "n", "k", "batch", "weight", "name", "dtype")
_BATCH_HEADINGS = ("batch_count", "batch_size", "batches")
_SIZE_HEADINGS = ("shape", "size", "problem_size", "problem_shape")
_NUMBERS = ("m", "n", "k", "batch", "groups", "weight")
_LAYOUT_LETTERS = {"r": "row", "t": "row", "c": "column", "n": "column"}
# BLAS is column-major, so a transposed operand is row-major.
_TRANSPOSES = {
    **dict.fromkeys(("t", "c", "1", "true", "yes", "y"), "row"),
    **dict.fromkeys(("n", "0", "false", "f", "no"), "column"),
}
# Names of BLAS libraries, in lower case and without underscores.
_BLAS_TYPES = {
    "h": "f16",
    "s": "f32",
    "d": "f64",
    "xf32": "tf32",
    "f32c": "cf32",
    "f64c": "cf64",
    "i4": "s4",
    "i8": "s8",
    "i32": "s32",
    "f8r": "e4m3",
    "bf8": "e5m2",
    "16f": "f16",
    "16bf": "bf16",
    "32f": "f32",
    "64f": "f64",
    "8i": "s8",
    "32i": "s32",
    "8fe4m3": "e4m3",
    "8fe5m2": "e5m2",
    "float4e2m1fnx2": "e2m1",
}
# Types of the same width, which differ in their scales or their exponent's bias.
_NEAR_TYPES = {
    "e4m3": r"\w*e4m3\w*fnuz|f8fnuzr?|fp8e4b8|mxfp8|fp8block",
    "e5m2": r"\w*e5m2fnuz|bf8fnuzr?|fp8e5b16",
    "e2m1": r"mxfp4|nvfp4",
}


def column_names(cells: Iterable[str]) -> list[str]:
    """
    >>> column_names(["B", "M", "DType A"]), column_names(["A", "B", "Batch count"])
    (['batch', 'm', 'dtype_a'], ['a', 'b', 'batch'])
    >>> column_names("MNKL"), column_names("LMNK"), column_names("AB")
    (['m', 'n', 'k', 'batch'], ['l', 'm', 'n', 'k'], ['a', 'b'])
    >>> column_names(["Layer", "Tag", "transA", "count", "weight"])
    ['name', 'tag', 'trans_a', 'count', 'weight']
    """
    return list(_column_names(tuple(cells)))


@functools.lru_cache(maxsize=64)  # each object of a JSON list repeats its keys
def _column_names(cells: tuple[str, ...]) -> list[str]:
    names = [_spelt(cell) for cell in cells]
    for column, others in _OTHER_NAMES.items():
        if column not in names and (found := [name for name in others.split() if name in names]):
            names[names.index(found[0])] = column
    if "batch" in names:
        return names
    if ("k", "l") in itertools.pairwise(names):  # as in MNKL; elsewhere L may number a layer
        names[names.index("l")] = "batch"
    elif "b" in names and "a" not in names:  # beside A, B is a matrix
        names[names.index("b")] = "batch"
    return names


def basic_names(cells: Iterable[str]) -> list[str]:
    """Only the columns that every table may rely on; the others get no name."""
    return [name if name in _BASIC else "" for name in map(_spelt, cells)]


def _spelt(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip().lower())
    return "batch" if name in _BATCH_HEADINGS else name


def sides_in(heading: str) -> list[str]:
    """The extents in a column that holds a whole size.

    >>> sides_in("(m,_k,_n)"), sides_in("bxmxnxk"), sides_in("shape"), sides_in("time")
    (['m', 'k', 'n'], ['batch', 'm', 'n', 'k'], ['m', 'n', 'k'], [])
    """
    letters = "mnk" if heading in _SIZE_HEADINGS else re.sub(r"[\W_x]", "", heading[:40])
    if "".join(sorted(letters)) not in ("kmn", "bkmn", "klmn"):
        return []
    return ["batch" if letter in "bl" else letter for letter in letters]


def with_sides(fields: Mapping[str, Any]) -> dict[str, Any]:
    """With a size such as `4096x4096x512` taken apart, unless m, n or k is there too."""
    parted = dict(fields)
    for heading in () if fields.keys() & {"m", "n", "k"} else fields:
        if sides := sides_in(heading):
            text = str(parted.pop(heading))
            sizes = re.split(r"\s*[xX,_\s\u00d7]\s*", text[:200].strip("()[] "))
            if len(sizes) != len(sides):
                raise InputError(f"{heading} = {text!r:.40} must be {' x '.join(sides)}.")
            return parted | dict(zip(sides, sizes, strict=True))
    return parted


def problem_fields(cells: Mapping[str, Any], delimiter: str | None, note: Note) -> dict[str, Any]:
    """A problem's fields, with the row's `name`, `weight`, `groups` and `launch`."""
    fields = {name: value for name, value in cells.items() if name in _OTHER_NAMES}
    for name in _NUMBERS:
        if isinstance(text := fields.get(name), str):
            sizes = _list_in(text) if name in "mnk" else None
            fields[name] = sizes or number_in(name, text.strip(), delimiter or ",")
    _settle_types(fields, note)
    _settle_layouts(fields, delimiter, note)
    return fields


def _settle_types(fields: dict[str, Any], note: Note) -> None:
    # CUTLASS calls the matrix that is written D, and its C may be void.
    if "dtype_d" in fields:
        fields["dtype_c"] = fields.pop("dtype_d")
    elif fields.get("dtype_c") == "void":
        del fields["dtype_c"]
    for name in ("dtype", "precision", "dtype_ab", "dtype_a", "dtype_b", "dtype_c"):
        if name in fields:
            fields[name] = _type_in(fields[name], note)
    if both := fields.pop("dtype_ab", None):
        fields.update({"dtype_a": both, "dtype_b": both} | fields)
    if loose := fields.pop("precision", None):
        if "dtype" not in fields and loose in ELEMENTS:
            fields["dtype"] = loose
        else:
            note("A precision or type is not used unless it alone names the element type.")


def _type_in(given: object, note: Note) -> str:
    if (name := cutlass_name(given)) in ELEMENTS:
        return name
    bare = re.sub(r"^(torch\.|tl\.|(cuda|hip)_r_)|[_\s-]", "", name[:40].lower())
    for near, spellings in _NEAR_TYPES.items():
        if re.fullmatch(spellings, bare):
            note(f"The element type {name!r} is read as {near}, which has the same width.")
            return near
    real = _BLAS_TYPES.get(bare) or bare.removesuffix("r")  # bf16_r is real, as against complex
    real = _BLAS_TYPES.get(real) or cutlass_name(real)
    return real if real in ELEMENTS else name


def _settle_layouts(fields: dict[str, Any], delimiter: str | None, note: Note) -> None:
    layouts: dict[str, str] = {}
    for matrix in "ab":
        if (given := fields.pop(f"trans_{matrix}", None)) is not None:
            if (layout := _TRANSPOSES.get(str(given).strip().lower())) is None:
                note(f"trans_{matrix} is not used unless it is N or T, or 0 or 1.")
            else:
                layouts |= {f"layout_{matrix}": layout, "layout_c": "column"}
    if (given := fields.pop("layout", None)) is not None:
        if re.fullmatch("[rtcn]{2,3}", letters := str(given).strip().lower()):
            pairs = zip("abc", letters, strict=False)
            layouts |= {f"layout_{matrix}": _LAYOUT_LETTERS[letter] for matrix, letter in pairs}
        elif delimiter:
            note("A layout is not used unless it is letters, as tnt or rcr.")
        else:
            raise InputError(f"layout = {given!r:.40} must be three of t and n, as 'tnt'.")
    fields.update(layouts | fields)


def _list_in(text: str) -> list[int] | None:
    """In brackets, or three or more numbers that cannot be one with thousands separators."""
    if text.isdigit():
        return None
    parts = re.split(r"[\s,;]+", text.strip("[]() ,"))
    is_number = len(parts) < 3 or (len(parts[0]) <= 3 and all(len(p) == 3 for p in parts[1:]))
    if is_number and not text.startswith(("[", "(")):
        return None
    return [*map(int, parts)] if all(re.fullmatch(r"0|[1-9][0-9]{0,9}", p) for p in parts) else None


def number_in(name: str, text: str, delimiter: str) -> int | float:
    if text.isdecimal() and len(text) <= 30:
        return int(text)
    plain = re.sub(r"(?<=\d)[\s_'\u2019](?=\d{3}(?!\d))", "", text)
    # Where commas part the cells, the decimal mark is a point. Elsewhere either could be.
    if delimiter == "," and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", plain):
        plain = plain.replace(",", "")
    elif re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", plain) and (delimiter != "," or name != "weight"):
        raise InputError(
            f"{name} = {text!r} could be a fraction or have a thousands separator. Write it "
            "without the separator, or with another number of decimals."
        )
    plain = plain.replace(",", ".")
    if not re.fullmatch(r"[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][+-]?\d{1,3})?", plain):
        raise InputError(f"{name} = {text!r:.40} is not a plain number.")
    value = Decimal(plain)
    return int(value) if value == int(value) else float(value)
