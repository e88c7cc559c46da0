"""A table of work, from an array, a .npy file or a CSV file, as whole numbers under headings."""

from __future__ import annotations

import io
import re
from array import array
from pathlib import Path
from typing import Any

import numpy as np

from .._base.arrays import IntArray
from .._base.delimited import (
    DELIMITERS,
    Table,
    decoded,
    find_table,
    has_cells,
    lines_of,
    number_in,
    split,
)
from .._base.errors import InputError, LimitError, listed, warn
from .._base.files import read_bytes
from .._base.integers import INT32_MAX

COLUMNS = ("block", "m", "n", "batch", "k_begin", "k_end")
LARGEST_FILE = 100_000_000
MOST_ROWS = 10_000_000
_SYNONYMS = {"group": "batch", "pid": "block", "pid_m": "m", "pid_n": "n"}
Columns = dict[str, IntArray]


def read_table(path: Path) -> Columns:
    content = read_bytes(path, LARGEST_FILE)
    try:
        if path.suffix.lower() == ".npy":
            return columns_of(_unpacked(content))
        return _parsed(_table(lines_of(decoded(content))))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _unpacked(content: bytes) -> Any:
    try:
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)  # type: ignore[no-untyped-call,unused-ignore]
    except Exception as error:  # a damaged header raises whatever its parser meets
        raise InputError(f"NumPy cannot read it: {error}") from None


def columns_of(rows: Any) -> Columns:
    """Rows in `work()`'s order of columns; or with names, as in a record array or a DataFrame."""
    names = getattr(getattr(rows, "dtype", None), "names", None) or getattr(rows, "columns", ())
    if len(names) and all(isinstance(name, str) for name in names):
        wanted = _positions(list(names))
        return {name: _whole(name, rows[names[at]]) for name, at in wanted.items()}
    try:
        table = np.asarray(rows)
    except (ValueError, TypeError) as error:
        raise InputError(f"The rows are not one table of numbers: {error}") from None
    if table.shape == (0,):
        table = table.reshape(0, len(COLUMNS))
    if table.ndim != 2:
        raise InputError(
            f"Expected rows of {listed(COLUMNS)}, not an array of shape {table.shape}."
        )
    return {name: _whole(name, table[:, at]) for name, at in _unnamed(table.shape[1]).items()}


def _unnamed(count: int) -> dict[str, int]:
    if count not in (3, 4, 6):
        raise InputError(f"A row is {listed(COLUMNS)}, or the first 3 or 4, not {count} numbers.")
    return {name: at for at, name in enumerate(COLUMNS[:count])}


def _heading(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip().lower())
    return _SYNONYMS.get(name, name)


def _positions(headings: list[str]) -> dict[str, int]:
    names = [_heading(cell) for cell in headings]
    for name in COLUMNS:
        if names.count(name) > 1:
            raise InputError(f"Two columns are {name}.")
    needed = [*COLUMNS[:3], *(COLUMNS[4:] if set(COLUMNS[4:]) & set(names) else ())]
    if missing := [name for name in needed if name not in names]:
        raise InputError(f"No column is named {listed(missing, 'or')}.")
    if others := [f"{name!r:.40}" for name in names if name and name not in COLUMNS]:
        warn(f"These columns have no effect: {listed(others[:8])}. A table has {listed(COLUMNS)}.")
    return {name: names.index(name) for name in COLUMNS if name in names}


def _whole(name: str, given: Any) -> IntArray:
    column = np.asarray(given)
    if column.ndim != 1 or column.dtype.kind not in "iuf":
        raise InputError(f"{name} must be a column of whole numbers, not of {column.dtype}.")
    if len(column) > MOST_ROWS:
        raise LimitError(f"The table has {len(column):,} rows, and the limit is {MOST_ROWS:,}.")
    exact = column.astype(float)
    bad = ~((exact >= -INT32_MAX - 1) & (exact <= INT32_MAX) & (exact == np.floor(exact)))
    if bad.any():
        at = int(np.argmax(bad))
        raise InputError(f"Row {at + 1} has {name} = {column[at]}, which is not an int32.")
    return column.astype(np.int64)


def _table(lines: list[str]) -> Table:
    """Without a header, the columns are in `work()`'s order."""
    if table := find_table(lines, lambda cells: set(COLUMNS[:3]) <= set(map(_heading, cells))):
        return table
    first = next(filter(has_cells, lines), "")
    if not re.fullmatch(r'[-+\d.eE",;|\s]+', first):
        raise InputError(
            f"It starts with neither numbers nor headings such as {','.join(COLUMNS)}."
        )
    delimiter = next((each for each in DELIMITERS if each in first), " ")
    return Table(lines, 0, delimiter, list(_unnamed(len(split(iter([first]), delimiter)))))


def _parsed(table: Table) -> Columns:
    positions, numbers = _positions(table.headings), array("q")
    for number, cells in table.rows():
        try:
            numbers.extend(
                [_integer(name, cells[at], table.delimiter) for name, at in positions.items()]
            )
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    rows = np.array(numbers).reshape(-1, len(positions))
    return {name: _whole(name, rows[:, at]) for at, name in enumerate(positions)}


def _integer(name: str, cell: str, delimiter: str) -> int:
    if cell.isdecimal() and len(cell) < 10:
        return int(cell)
    value = number_in(name, cell, delimiter)
    if isinstance(value, float) or not -INT32_MAX - 1 <= value <= INT32_MAX:
        raise InputError(f"{name} = {cell!r:.40} is not an int32.")
    return value
