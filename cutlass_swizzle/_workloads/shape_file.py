"""Reading a workload: a table of shapes, a list of records, a tool's log, or a model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .._base.delimited import decoded
from .._base.errors import InputError, LimitError, SwizzleError, warn
from .._base.files import FilePath, read_bytes
from .._problems.elements import ELEMENTS
from .._problems.gemm import GemmProblem
from .._problems.grouped import GroupedProblem
from . import records
from .canonical_csv import listed_groups, with_groups
from .cells import Fields
from .formats import Placed, record_fields, text_fields
from .models.gemms import QUANTISATION_FILE, Serving, model_fields
from .models.settings import is_model
from .tool_logs import PROFILER_HEADER

MAX_BYTES = 8_000_000
MAX_PROFILER_BYTES = 64_000_000  # CUTLASS's profiler writes a long row for each kernel and problem
MAX_SHAPES = 100_000
MAX_GROUPS_IN_ALL = 4_000_000


class Shape(NamedTuple):
    """One GEMM of a workload.

    problem  a `GemmProblem` or a `GroupedProblem`
    weight   how often it runs
    name     the layer's or the row's; it may be empty
    place    where it stands in the file, for messages
    """

    problem: GemmProblem | GroupedProblem
    weight: float
    name: str
    place: str


def read_shapes(
    path: FilePath,
    *,
    tp: int | None = None,
    ep: int | bool | None = None,
    tokens: int | Sequence[int] | None = None,
    dtype: object = None,
) -> list[Shape]:
    """The GEMMs in a table, in another tool's log, or in a model's config.json.

    tp      a model's tensor-parallel ranks
    ep      the ranks that its experts are divided among; True is all of `tp`
    tokens  the values of M for a model
    dtype   for shapes that name no type; it replaces a model's own
    """
    defaults = {} if dtype is None else {"dtype": dtype}
    return read_workload(Path(path), defaults, tp=tp, ep=ep, tokens=tokens)


def workload_files(path: Path) -> list[Path]:
    """The file to read, and any that is read with it. A folder stands for its config.json."""
    path = path / "config.json" if Path(path, "config.json").is_file() else path
    return [path, *filter(Path.is_file, [path.parent / QUANTISATION_FILE])]


def holds_model(path: Path) -> bool:
    """False too for a file that cannot be read, of which `read_workload` says why."""
    try:
        text = decoded(read_bytes(workload_files(path)[0], MAX_BYTES))
        return records.is_json(text) and is_model(records.json_value(text))
    except (InputError, LimitError):
        return False


def read_workload(path: Path, defaults: Mapping[str, Any], **serving: Any) -> list[Shape]:
    """Every shape in the file, or an error. `defaults` are the fields that a shape leaves out."""
    path, *beside = workload_files(path)
    options = Serving(**{name: value for name, value in serving.items() if value is not None})
    content = read_bytes(path, MAX_PROFILER_BYTES)
    if len(content) > MAX_BYTES and PROFILER_HEADER.encode() not in content[:10_000]:
        raise LimitError(f"{path} is larger than {MAX_BYTES:,} bytes, which is the limit.")
    try:
        text, suffix = decoded(content), path.suffix.lower()
        is_json = records.is_json(text) or suffix == ".json"
        value = records.json_value(text) if is_json else None
        if is_model(value):
            defaults = dict(defaults)
            described = (
                records.json_value(decoded(read_bytes(beside[0], MAX_BYTES))) if beside else None
            )
            entries = model_fields(value, described, options, defaults.pop("dtype", None))
        elif given := sorted(options.model_fields_set):
            raise InputError(f"{given[0]} is for a model's config.json, which this file is not.")
        elif is_json:
            entries = record_fields(records.json_records(value))
        elif suffix in (".yaml", ".yml") or records.is_yaml(text):
            entries = record_fields(records.yaml_records(text))
        else:
            entries = text_fields(text, has_dtype="dtype" in defaults)
        rows = list(_within_limits(with_groups(entries)))
        shapes = list(_shapes(rows, defaults, path))
    except (InputError, LimitError) as error:
        joint = ", " if str(error).startswith(("line ", "problem ")) else ": "
        raise type(error)(f"{path}{joint}{error}") from None
    if not any(shape.weight for shape in shapes):
        raise InputError(f"{path} has no shapes{' with any weight' if shapes else ''}.")
    for name in sorted(defaults):
        if all(name in fields for _, fields in rows):
            warn(f"{name} = {defaults[name]} has no effect: every shape in {path} has its own.")
    return shapes


def _within_limits(rows: Iterable[Placed]) -> Iterator[Placed]:
    """Checked before any problem is made, which takes longer."""
    groups = 0
    for count, row in enumerate(rows, 1):
        groups += listed_groups(row[1])
        if count > MAX_SHAPES:
            raise LimitError(f"There are more than {MAX_SHAPES:,} shapes. Split the file.")
        if groups > MAX_GROUPS_IN_ALL:
            raise LimitError(f"There are over {MAX_GROUPS_IN_ALL:,} groups. Split the file.")
        yield row


def _shapes(rows: list[Placed], defaults: Mapping[str, Any], path: Path) -> Iterator[Shape]:
    in_file = _stated({name for _, fields in rows for name in fields})
    for place, given in rows:
        fields = {**defaults, **given}
        try:
            # A default would be a guess where other shapes of the file say what they mean.
            if missing := sorted(in_file - _stated(fields)):
                kind, matrix = missing[0]
                raise InputError(
                    f"This shape has no {kind} for {matrix.upper()}, though others in the file "
                    f"have. Fill it in, or give --{kind} for the shapes that lack one."
                )
            weight, name = fields.pop("weight", 1), fields.pop("name", "")
            if not 0 <= weight < 1e30:
                raise InputError(f"weight = {weight!r:.40} must be a number from 0 to 1e30.")
            yield Shape(_problem(fields), float(weight), name, f"{path}, {place}")
        except SwizzleError as error:
            raise InputError(f"{place}: {error}") from None


def _stated(names: Iterable[str]) -> set[tuple[str, str]]:
    """The matrices whose type or layout these fields give."""
    fields = (name.partition("_") for name in names if name.startswith(("dtype", "layout")))
    return {(kind, matrix) for kind, _, one in fields for matrix in one or "abc"}


def _problem(fields: Fields) -> GemmProblem | GroupedProblem:
    strides = fields.pop("strides", ())
    if not listed_groups(fields):
        problem = GemmProblem(**fields)
        return GemmProblem(**fields | _alignments(problem, strides)) if strides else problem
    if (batch := fields.pop("batch", 1)) != 1:
        raise InputError(f"batch = {batch!r:.40} cannot go with groups. List every group instead.")
    if any(stride for _, stride in strides):
        raise InputError("A stride cannot go with groups. Give alignment_a, _b and _c instead.")
    return GroupedProblem(**fields)


def _alignments(problem: GemmProblem, strides: Sequence[tuple[str, int]]) -> Fields:
    """Of the matrices that their strides leave less aligned than their sizes do."""
    m, n, k = problem.gemm_size
    found = {}
    for matrix, dtype, size in zip("abc", problem.dtypes, ((m, k), (k, n), (m, n)), strict=True):
        contiguous = size[getattr(problem, f"layout_{matrix}") == "row"]
        stated = getattr(problem, f"alignment_{matrix}") or 0
        natural = math.gcd(contiguous, ELEMENTS[dtype].per_vector, stated)
        if (least := math.gcd(natural, *(s for name, s in strides if name == matrix))) < natural:
            found[f"alignment_{matrix}"] = least
    return found
