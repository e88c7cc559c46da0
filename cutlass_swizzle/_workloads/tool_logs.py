"""The GEMMs in what other tools write, as rows of a table of shapes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from .._base.delimited import number_in
from .._base.errors import InputError, SwizzleError, warn
from .._problems.groups_and_batches import routed_evenly
from .columns import columns_of

Row = tuple[int, dict[str, Any]]  # a line's number, and its cells by heading

PROFILER_HEADER = "Problem,Provider,OperationKind,"
EXPERT_COLUMNS = ("token", "model_dim", "inter_dim", "expert", "topk")  # of AITER's fused MoE
_SIZE = re.compile(r"(\d{1,10}) ?x ?(\d{1,10}) ?x ?(\d{1,10})")
_PROFILED_GEMMS = ("gemm", "grouped_gemm", "block_scaled_gemm", "blockwise_gemm")
# The profiler's kernels name the scales with each operand's type.
_SCALES_IN_NAMES = {
    "nvfp4": r"_ue4m3xe2m1_ue4m3xe2m1_",
    "mxfp4": r"_ue8m0x(e2m1|f4)_ue8m0x(e2m1|f4)_",
    "mxfp8": r"_ue8m0x(e4m3|e5m2|f8)_ue8m0x(e4m3|e5m2|f8)_",
    "block": r"_1x128f32x\w+_128x128f32x",
}
_TUNABLE_START = re.compile(r'^"?(Validator|[A-Za-z]{0,40}TunableOp_\S+?)"?[,;\t]', re.M)
_TUNABLE_GEMM = re.compile(
    r'"?(?P<kind>Gemm|GemmAndBias|GemmStridedBatched|ScaledGemm)TunableOp_(?P<types>[^,]+)_[NT]{2}'
    r'["\s,;]+(?P<left>[nt])(?P<right>[nt])_(?P<n>\d+)_(?P<m>\d+)_(?P<k>\d+)(_B_(?P<batch>\d+))?'
    r"(_ld_(?P<ldb>\d+)_(?P<lda>\d+)_(?P<ldc>\d+))?(_rw_(?P<rowwise>[01]))?(_bias_(?P<bias>\w+))?"
)
_TUNABLE_TYPE = re.compile(r"Float[48]_e\w+?(?=_[A-Zf]|$)|[^_]+")
_COMPLEX = {"c10::complex<float>": "cf32", "c10::complex<double>": "cf64"}
_FLAG = re.compile(r'(?<!\S)--?(_?[A-Za-z][\w-]*)(?:=|[ \t]+(?!--?_?[A-Za-z]))?("[^"]*"|\S*)')
_SHORT_FLAGS = {"r": "precision", "l": "batch", "f": "function"}
_SIZE_FLAGS = [re.compile(rf"(?<!\S)--?(size)?{side}[= \t]+\d") for side in "mnk"]


def profiler_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """CUTLASS's profiler writes a row for each kernel. Its other columns describe that kernel."""
    for number, cells in rows:
        if (kind := cells["OperationKind"]) not in _PROFILED_GEMMS:
            raise InputError(f"line {number}: OperationKind = {kind!r:.40} is not a dense GEMM.")
        shape = {name: cells.get(name) for name in ("m", "n", "k", "batch_count", "beta")}
        if sizes := _SIZE.findall(cells.get("problem-sizes") or cells.get("problem_sizes", "")):
            sides = zip("mnk", zip(*sizes, strict=True), strict=True)
            shape |= {side: tuple(map(int, each)) for side, each in sides} | {"batch_count": None}
        for column in ("A", "B", "D" if "D" in cells else "C"):  # older versions have no D
            dtype, _, layout = cells.get(column, "").partition(":")
            if not layout:
                raise InputError(
                    f"line {number}: {column} = {dtype!r:.40} must be a type and row or column, "
                    "as f16:row."
                )
            if dtype in ("f4", "f6", "f8"):  # a kernel that is told its type at run time
                dtype = cells.get(f"runtime_input_datatype_{column.lower()}") or dtype
            shape[column] = f"{dtype}:{layout}"
        kernel = cells.get("Operation", "")[:500]
        if kind in _PROFILED_GEMMS[2:] or re.search(r"(ue8m0|ue4m3|f32)x[ef]\d", kernel):
            known = [name for name, part in _SCALES_IN_NAMES.items() if re.search(part, kernel)]
            if not known:
                raise InputError(f"line {number}: the scales of {kernel!r:.200} are not known.")
            shape["scaling"] = known[0]
        yield number, shape


def expert_rows(rows: Iterable[Row], delimiter: str) -> Iterator[Row]:
    """A row of AITER's fused-MoE tables is two grouped GEMMs."""
    for number, cells in rows:
        try:
            tokens, hidden, width, experts, top_k = (
                _count(name, cells.pop(name), delimiter) for name in EXPERT_COLUMNS
            )
            m = routed_evenly(tokens, experts, top_k)
        except SwizzleError as error:
            raise InputError(f"line {number}: {error}") from None
        for between_the_gemms in ("act_type", "doweight_stage1", "run_1stage"):
            cells.pop(between_the_gemms, None)
        is_gated = cells.pop("use_g1u1", "1").lower() not in ("0", "false")
        up = "experts.gate_up_proj" if is_gated else "experts.up_proj"
        yield number, {"name": up, **cells, "m": m, "n": width * (1 + is_gated), "k": hidden}
        yield number, {"name": "experts.down_proj", **cells, "m": m, "n": hidden, "k": width}


def _count(name: str, text: str, delimiter: str) -> int:
    if not isinstance(count := number_in(name, text, delimiter), int) or count < 1:
        raise InputError(f"{name} = {text!r:.40} must be a whole number, at least 1.")
    return count


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    texts = enumerate((line.strip(" ,;\t\r\n") for line in lines), 1)
    return ((number, text) for number, text in texts if text and not text.startswith("#"))


def has_commands(lines: Iterable[str]) -> bool:
    return any(all(flag.search(text) for flag in _SIZE_FLAGS) for _, text in _numbered(lines))


def command_rows(lines: Iterable[str]) -> Iterator[Row]:
    """Benchmarks' command lines, as hipBLASLt and rocBLAS log them, perhaps after `uniq -c`.

    >>> next(command_rows(["  7 gemm -m 8 -n 16 -k 32 --bias"]))
    (1, {'m': '8', 'n': '16', 'k': '32', 'bias': 'true', 'calls': '7'})
    """
    skipped = []
    for number, line in _numbered(lines):
        if not any(flag.search(line) for flag in _SIZE_FLAGS):
            skipped.append(number)
            continue
        if line.endswith("\\"):
            raise InputError(f"line {number}: the command goes on. Put each on one line.")
        cells: dict[str, str] = {}
        for flag, value in _FLAG.findall(line):
            name, value = _SHORT_FLAGS.get(flag, flag), value.strip('"') or "true"
            if cells.setdefault(name, value) != value:
                raise InputError(f"line {number}: the command gives {name} twice.")
        columns = columns_of(tuple(cells))
        for column, value in zip(columns, cells.values(), strict=True):
            if column in ("m", "n", "k") and not value.isdigit():
                raise InputError(f"line {number}: a command must give {column} as one number.")
        if tool := re.search(r"hipblaslt-bench|(rocblas-bench|-f gemm)", line):
            defaults = {"trans_a": "N", "trans_b": "N", "dtype": "f32" if tool[1] else "f16"}
            cells |= {name: value for name, value in defaults.items() if name not in columns}
        if calls := re.match(r"(\d+) ", line):
            cells["calls"] = calls[1]
        yield number, cells
    if skipped:
        warn(f"Lines with no -m, -n or -k are skipped: {len(skipped):,}, from line {skipped[0]}.")


def is_size_list(text: str) -> bool:
    return bool(re.search(rf"^(\d+ +)?{_SIZE.pattern} *\r?$", text[:1000], re.M))


def size_rows(lines: Iterable[str]) -> Iterator[Row]:
    """Lines such as `4096x4096x512`, perhaps numbered, as CUTLASS's examples take them."""
    for number, text in _numbered(lines):
        yield number, {"shape": re.sub(r"^\d+\s+(?=\d)", "", text)}


def is_tunable_op_file(text: str) -> bool:
    return bool(_TUNABLE_START.search(text[:1000]))


def tunable_op_rows(lines: Iterable[str]) -> Iterator[Row]:
    """BLAS is column-major, so PyTorch asks it for the transposed product: B first, N first."""
    for number, text in _numbered(lines):
        if text.lstrip('"').startswith("Validator"):
            continue
        if not (found := _TUNABLE_GEMM.match(text[:1000])):
            raise InputError(f"line {number}: {text!r:.60} is not one of TunableOp's GEMMs.")
        shape = {name: found[name] for name in ("m", "n", "k", "batch", "lda", "ldb", "ldc")}
        sides = ("c" if found[side] == "t" else "r" for side in ("right", "left"))
        shape["layout"] = "".join(sides) + "r"
        types = [_COMPLEX.get(name, name) for name in _TUNABLE_TYPE.findall(found["types"])]
        if len(types) == 3:
            shape |= zip(("dtype_b", "dtype_a", "dtype_c"), types, strict=True)
            shape["scaling"] = "row" if found["rowwise"] == "1" else "tensor"
        else:
            shape["dtype"] = "_".join(types)
        shape["bias"] = found["kind"] == "GemmAndBias" or found["bias"] not in (None, "None")
        yield number, shape


def each_once(rows: Iterable[Row]) -> Iterator[Row]:
    seen = set()
    for number, shape in rows:
        if (key := tuple(shape.items())) not in seen:
            seen.add(key)
            yield number, shape
