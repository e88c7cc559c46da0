"""The GEMMs in what other tools write: CUTLASS's profiler, PyTorch's TunableOp and AMD's tuners."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from .._base.errors import InputError, SwizzleError
from .._problems.groups_and_batches import routed_evenly
from .columns import Note, column_names, number_in
from .tables import EXPERT_COLUMNS

Row = tuple[int, dict[str, Any]]  # a line's number, and cells as in a table of shapes

_TUNABLE_START = re.compile(r'^"?(Validator|[A-Za-z]{0,40}TunableOp_\S+?)"?[,;\t]', re.M)
_TUNABLE_GEMM = re.compile(
    r'"?[A-Za-z]{0,40}TunableOp_(?P<types>[^,]+)_[NT]{2}["\s,;]+'
    r"(?P<left>[nt])(?P<right>[nt])_(?P<rows>\d+)_(?P<cols>\d+)_(?P<k>\d+)(_B_(?P<batch>\d+))?"
)
_TUNABLE_TYPE = re.compile(r"Float[48]_e\w+?(?=_[A-Zf]|$)|[^_]+")
_COMPLEX = {"c10::complex<float>": "cf32", "c10::complex<double>": "cf64"}
_SIZE = re.compile(r"(\d{1,10}) ?x ?(\d{1,10}) ?x ?(\d{1,10})")
_FLAG = re.compile(r"(?<!\S)--?([A-Za-z][\w-]*)(?:=|[ \t]+(?!--?[A-Za-z]))?(\S*)")
_SHORT_FLAGS = {"r": "precision", "l": "batch", "f": "function"}
_SIZE_FLAGS = [re.compile(rf" --?(size)?{side}[= \t]+\d") for side in "mnk"]


def is_profiler_table(headings: list[str]) -> bool:
    return {"provider", "operationkind"} <= set(headings)


def profiler_rows(rows: Iterable[Row], note: Note) -> Iterator[Row]:
    """The profiler writes a row for each kernel, with operands such as `bf16:row`."""
    for number, cells in rows:
        shape: dict[str, Any] = {
            name: cells[name] for name in ("m", "n", "k", "batch") if name in cells
        }
        if sizes := _SIZE.findall(cells.get("problem_sizes", "")):
            sides = zip("mnk", zip(*sizes, strict=True), strict=True)
            shape = {side: tuple(map(int, each)) for side, each in sides}
        if cells.get("operationkind") == "spgemm":
            note("Sparse GEMMs are read as dense ones.")
        written = "d" if "d" in cells else "c"  # older versions have no D
        for matrix, column in zip("abc", ("a", "b", written), strict=True):
            if column not in cells:
                note("The columns A, B and C are not all there, so types and layouts are assumed.")
                continue
            dtype, _, layout = cells[column].partition(":")
            if re.fullmatch(r"[nt]k\d+", layout):
                layout = "interleaved"
            elif layout not in ("row", "column"):
                raise InputError(
                    f"line {number}: {column.upper()} = {cells[column]!r:.40} must be a type "
                    "and row or column, as f16:row."
                )
            if dtype in ("f4", "f6", "f8"):  # a kernel that is told its type at run time
                dtype = cells.get(f"runtime_input_datatype_{matrix}", dtype)
            shape |= {f"dtype_{matrix}": dtype, f"layout_{matrix}": layout}
        yield number, shape


def expert_rows(rows: Iterable[Row], delimiter: str) -> Iterator[Row]:
    """A row of AITER's fused-MoE tables is two grouped GEMMs."""
    for number, cells in rows:
        try:
            tokens, hidden, width, experts, top_k = (
                _count(name, cells.get(name, ""), delimiter) for name in EXPERT_COLUMNS
            )
            m = routed_evenly(tokens, experts, top_k)
        except SwizzleError as error:
            raise InputError(f"line {number}: {error}") from None
        rest = {name: cell for name, cell in cells.items() if name not in EXPERT_COLUMNS}
        if rest.pop("use_g1u1", "1").lower() in ("0", "false"):
            yield number, {"name": "experts.up_proj", **rest, "m": m, "n": width, "k": hidden}
        else:
            up = {"m": m, "n": 2 * width, "k": hidden}
            yield number, {"name": "experts.gate_up_proj", **rest, **up}
        yield number, {"name": "experts.down_proj", **rest, "m": m, "n": hidden, "k": width}


def _count(name: str, text: str, delimiter: str) -> int:
    if not isinstance(count := number_in(name, text, delimiter), int) or count < 1:
        raise InputError(f"{name} = {text!r:.40} must be a whole number, at least 1.")
    return count


def is_command(line: str) -> bool:
    return not line.lstrip().startswith("#") and all(flag.search(line) for flag in _SIZE_FLAGS)


def command_rows(lines: Iterable[str], note: Note) -> Iterator[Row]:
    """Benchmarks' command lines, as hipBLASLt and rocBLAS log them, perhaps after `uniq -c`.

    >>> next(command_rows(["  7 hipblaslt-bench -m 8 -n 16 -k 32 --transA T"], str))
    (1, {'trans_a': 'T', 'trans_b': 'N', 'weight': '7', 'm': '8', 'n': '16', 'k': '32'})
    """
    for number, line in enumerate(lines, 1):
        if not is_command(line):
            if line.strip() and not line.lstrip().startswith("#"):
                note("Lines that name no GEMM are skipped.")
            continue
        flags, values = zip(*_FLAG.findall(line), strict=True)
        names = column_names(_SHORT_FLAGS.get(flag, flag) for flag in flags)
        if line.rstrip().endswith("\\"):
            raise InputError(f"line {number}: the command goes on. Put each on one line.")
        for name, value in zip(names, values, strict=True):
            if name in ("m", "n", "k") and (not value.isdigit() or names.count(name) > 1):
                raise InputError(f"line {number}: a command must give {name} as one number.")
        cells: dict[str, str] = {}
        if re.search(r"blas(lt)?-bench|-f gemm", line):  # their defaults
            cells |= {"trans_a": "N", "trans_b": "N"}
            cells |= {"precision": "f32"} if re.search("rocblas-bench|-f gemm", line) else {}
        if not any(name.startswith(("dtype", "precision")) for name in (*names, *cells)):
            note("A command with no flag for its element type is given the default type.")
        if calls := re.match(r"\s*(\d+) ", line):
            cells["weight"] = calls[1]
        yield number, cells | dict(zip(names, values, strict=True))


def size_rows(lines: Iterable[str]) -> Iterator[Row]:
    """Lines such as `4096x4096x512`, perhaps numbered, as CUTLASS's examples take them."""
    for number, line in enumerate(lines, 1):
        if (text := line.strip()) and not text.startswith("#"):
            yield number, {"shape": re.sub(r"^\d+\s+(?=\d)", "", text)}


def is_size_list(text: str) -> bool:
    return bool(re.search(rf"^(\d+ +)?{_SIZE.pattern} *\r?$", text[:1000], re.M))


def is_tunable_op_file(text: str) -> bool:
    return bool(_TUNABLE_START.search(text[:1000]))


def tunable_op_rows(lines: Iterable[str], note: Note) -> Iterator[Row]:
    """BLAS is column-major, so PyTorch asks it for the transposed product: B first, N first.

    >>> next(tunable_op_rows(["GemmTunableOp_Half_TN,tn_4096_96_11008,Default,0.04"], print))
    (1, {'m': '96', 'n': '4096', 'k': '11008', 'layout': 'rcr', 'dtype': 'Half'})
    """
    for number, line in enumerate(lines, 1):
        if not (found := _TUNABLE_GEMM.match(line[:1000].strip())):
            if (text := line.strip(' ",;\t\n')) and not text.startswith(("Validator", "#")):
                note("Lines that name no GEMM are skipped.")
            continue
        layout = "".join("c" if found[side] == "t" else "r" for side in ("right", "left")) + "r"
        shape = {"m": found["cols"], "n": found["rows"], "k": found["k"], "layout": layout}
        if found["batch"]:
            shape["batch"] = found["batch"]
        types = [_COMPLEX.get(name, name) for name in _TUNABLE_TYPE.findall(found["types"])]
        if len(types) == 3:  # a scaled GEMM
            shape |= zip(("dtype_b", "dtype_a", "dtype_c"), types, strict=True)
        else:
            shape["dtype"] = "_".join(types)
        yield number, shape


def each_once(rows: Iterable[Row]) -> Iterator[Row]:
    seen = set()
    for number, shape in rows:
        if (key := tuple(shape.items())) not in seen:
            seen.add(key)
            yield number, shape
