"""A table of work, from an array, a .npy file or a CSV file, as whole numbers under headings."""

from __future__ import annotations

import csv
import io
import itertools
import re
from array import array
from pathlib import Path
from typing import Any

import numpy as np

from .._base.arrays import IntArray
from .._base.errors import InputError, LimitError, listed, warn
from .._base.files import read_bytes
from .._base.integers import INT32_MAX
from .._workloads.columns import number_in
from .._workloads.tables import MOST_TITLE_LINES

COLUMNS = ("block", "m", "n", "batch", "k_begin", "k_end")
LARGEST_FILE = 100_000_000
MOST_ROWS = 10_000_000
_SYNONYMS = {"group": "batch", "pid": "block", "pid_m": "m", "pid_n": "n"}
_DELIMITERS = ",;\t| "
Columns = dict[str, IntArray]


def read_table(path: Path) -> Columns:
    content = read_bytes(path, LARGEST_FILE)
    try:
        if path.suffix.lower() == ".npy":
            return columns_of(_unpacked(content))
        return _parsed(content.decode("utf-8-sig").splitlines())
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 ({error}). Save it as CSV UTF-8.") from None
    except (InputError, csv.Error) as error:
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


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " " or '"' not in line:
        cells = line.split(delimiter.strip(" ") or None)
    else:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _layout(lines: list[str]) -> tuple[int, str, list[str] | None]:
    """The number of lines above the rows, the delimiter, and the headings if there are any."""
    top = [line[:10_000] for line in lines[:MOST_TITLE_LINES]]
    for (at, line), delimiter in itertools.product(enumerate(top), _DELIMITERS):
        cells = _cells(line.lstrip("# "), delimiter)
        if set(COLUMNS[:3]) <= set(map(_heading, cells)):
            return at + 1, delimiter, cells
    first = next((line for line in top if not _is_blank(line)), "")
    if not re.fullmatch(r'[-+\d.eE",;|\s]+', first):
        raise InputError(
            f"It starts with neither numbers nor headings such as {','.join(COLUMNS)}."
        )
    return 0, next((each for each in _DELIMITERS if each in first), " "), None


def _is_blank(line: str) -> bool:
    """Or a comment, which a spreadsheet's #REF! and #N/A are not."""
    text = line.lstrip(_DELIMITERS + '"')
    return not text or (text[0] == "#" and not re.match(r"#([A-Z/0]+[!?]|N/A|#+[,;\t])", text))


def _parsed(lines: list[str]) -> Columns:
    above, delimiter, headings = _layout(lines)
    width = len(headings or _cells(next(x for x in lines if not _is_blank(x)), delimiter))
    positions = _positions(headings) if headings else _unnamed(width)
    numbers, last = array("q"), max(positions.values())
    for number, line in itertools.islice(enumerate(lines, 1), above, None):
        if _is_blank(line) or (cells := _cells(line, delimiter)) == headings:
            continue
        try:
            if not last < len(cells) <= width:
                raise InputError(f"{len(cells)} cells, where the table has {width} columns.")
            numbers.extend([_integer(name, cells[at], delimiter) for name, at in positions.items()])
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    table = np.array(numbers).reshape(-1, len(positions))
    return {name: _whole(name, table[:, at]) for at, name in enumerate(positions)}


def _integer(name: str, cell: str, delimiter: str) -> int:
    if cell.isdecimal() and len(cell) < 10:
        return int(cell)
    value = number_in(name, cell.strip(), delimiter)
    if isinstance(value, float) or not -INT32_MAX - 1 <= value <= INT32_MAX:
        raise InputError(f"{name} = {cell!r:.40} is not an int32.")
    return value
