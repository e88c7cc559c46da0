"""Telling which format a file of shapes has, and reading each shape's fields."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from .._base.delimited import MAX_TITLE_LINES, Table, find_table, headers, lines_of
from .._base.errors import InputError, SwizzleError, listed, warn
from .._base.spreadsheets import unguarded
from . import tool_logs
from .cells import Fields, problem_fields
from .columns import IGNORED, PASSED_OVER, columns_of
from .tool_logs import EXPERT_COLUMNS, PROFILER_HEADER, Row

Placed = tuple[str, Fields]  # a place in a file, and the fields there
_SIZES = ("m", "n", "k", "size")
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|average|avg|(geo)?mean):?", re.I)


def record_fields(records: Iterable[object]) -> Iterator[Placed]:
    def rows() -> Iterator[Row]:
        for number, record in enumerate(records, 1):
            if not isinstance(record, dict):
                raise InputError(f"problem {number}: {record!r:.40} is no object with m, n and k.")
            yield number, record

    return _fields(rows(), unit="problem")


def text_fields(text: str, *, has_dtype: bool) -> Iterator[Placed]:
    """From a table or a log. `has_dtype` says that the user has given a type for its shapes."""
    lines = lines_of(text)
    if tool_logs.is_tunable_op_file(text):
        return _fields(tool_logs.each_once(tool_logs.tunable_op_rows(lines)))
    # CUTLASS's profiler prints its table after a long report.
    first = next((at for at, line in enumerate(lines) if PROFILER_HEADER in line), 0)
    if table := find_table(lines, _has_sides, first) or find_table(lines, _has_whole_size):
        return _table_fields(table)
    if tool_logs.has_commands(lines):
        commands = _fields(tool_logs.command_rows(lines))
        return commands if has_dtype else map(_typed, commands)
    if tool_logs.is_size_list(text):
        return _fields(tool_logs.size_rows(lines))
    if re.search(r"conv_kind|ifmap|filter.height", text, re.I):
        raise InputError("The file has convolutions, and a workload holds only GEMMs.")
    advice = "Add one that gives their order, as m,n,k."
    for near in headers(lines):
        if len(missing := set("mnk").difference(columns_of(tuple(near.headings)))) == 1:
            advice = f"Line {near.start} lacks {missing.pop()}."
            break
    raise InputError(
        f"There is no header with the columns m, n and k in the first {MAX_TITLE_LINES} lines. "
        + advice
    )


def _has_sides(headings: list[str]) -> bool:
    return set("mnk") <= set(columns_of(tuple(headings))) or set(EXPERT_COLUMNS) <= set(headings)


def _has_whole_size(headings: list[str]) -> bool:
    return "size" in columns_of(tuple(headings))


def _typed(command: Placed) -> Placed:
    """A program's own default type is not known."""
    place, fields = command
    if "dtype" not in fields and not {"dtype_a", "dtype_b"} <= fields.keys():
        raise InputError(f"{place}: the command names no type for A and B. Give one with --dtype.")
    return command


def _table_fields(table: Table) -> Iterator[Placed]:
    if "OperationKind" in table.headings:
        cells = ((at, dict(zip(table.headings, row, strict=True))) for at, row in table.rows())
        rows = tool_logs.each_once(tool_logs.profiler_rows(cells))
    elif set(EXPERT_COLUMNS) <= set(table.headings):
        rows = tool_logs.expert_rows(_shape_rows(table), table.delimiter)
    else:
        rows = _shape_rows(table)
    for place, fields in _fields(rows, table.delimiter):
        yield place, fields | {"name": unguarded(fields.get("name", ""))}


def _shape_rows(table: Table) -> Iterator[Row]:
    headings = _headings(table)
    columns = columns_of(headings)
    if "name" in columns[:1]:
        _mention_hidden_names(table)
    for number, row in table.rows():
        cells = list(zip(columns, row, strict=True))
        labels = next(filter(None, row)), dict(cells).get("name", "")
        if label := next(filter(_SUMMARY.fullmatch, labels), None):
            if all(re.search(r"\d", cell) for column, cell in cells if column in _SIZES):
                raise InputError(
                    f"line {number}: The row {label!r} looks like a total, not a shape. "
                    "Remove or rename it."
                )
        elif table.delimiter[0] == " " and not all(row):
            raise InputError(f"line {number}: a cell is missing, and spaces do not show which.")
        else:
            yield number, dict(zip(headings, row, strict=True))


def _headings(table: Table) -> tuple[str, ...]:
    """Unnamed columns at the left number the rows, as pandas writes them."""
    headings = tuple(
        heading or f"{'' if any(table.headings[:at]) else '_'}column {at + 1}"
        for at, heading in enumerate(table.headings)
    )
    for heading, column in zip(headings, columns_of(headings), strict=True):
        if column not in (IGNORED, PASSED_OVER) and headings.count(heading) > 1:
            raise InputError(f"line {table.start}: two columns are headed {heading:.40}.")
    return headings


def _mention_hidden_names(table: Table) -> None:
    below = table.lines[table.start :]
    if any(line.startswith("#") and line.count(table.delimiter) >= 3 for line in below):
        warn('Rows that start with # are comments. Put quotes around a name such as "#1".')


def _fields(rows: Iterable[Row], delimiter: str = ",", unit: str = "line") -> Iterator[Placed]:
    passed_over: dict[str, Any] = {}
    for number, cells in rows:
        try:
            fields = problem_fields(cells, delimiter)
        except SwizzleError as error:
            raise InputError(f"{unit} {number}: {error}") from None
        pairs = zip(cells, columns_of(tuple(cells)), strict=True)
        passed_over |= {heading: None for heading, column in pairs if column == PASSED_OVER}
        yield f"{unit} {number}", fields
    if names := [f"{name!r:.40}" for name in passed_over]:
        names[10:] = [f"{len(names) - 10:,} more"] if names[10:] else []
        warn(f"Not read, as no part of a GEMM: {listed(names)}.")
