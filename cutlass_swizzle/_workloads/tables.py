"""The rows of a table of shapes, as people type it and spreadsheets save it."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from .._base.errors import InputError
from .columns import COLUMNS, Note, basic_names, column_names, sides_in

MOST_TITLE_LINES = 100
EXPERT_COLUMNS = ("token", "model_dim", "inter_dim", "expert", "topk")  # of AITER's fused MoE
PROFILER_HEADER = "Problem,Provider,OperationKind,"
_NUMBERED = ("m", "n", "k", "batch", "weight")


class Header(NamedTuple):
    line: int
    delimiter: str
    headings: list[str]
    basic_headings: list[str]


def find_header(lines: list[str]) -> Header | None:
    """The first line that names m, n and k. NumPy's `# m n k` serves if there is no other."""
    top = sorted(enumerate(lines[:MOST_TITLE_LINES], 1), key=lambda each: _is_comment(each[1]))
    # The profiler prints its table after a long report.
    late = ((number, line) for number, line in enumerate(lines, 1) if PROFILER_HEADER in line)
    headers = [
        _header(number, line, delimiter)
        for number, line in (*top, *itertools.islice(late, 1))
        for delimiter in ",;\t| "
    ]
    for header in headers:
        names = set(header.headings)
        # Spaces also part the words of a title, such as "Shapes as m n k".
        is_title = header.delimiter == " " and not names <= set(COLUMNS)
        if (names >= {"m", "n", "k"} and not is_title) or names >= set(EXPERT_COLUMNS):
            for name in COLUMNS:
                if header.headings.count(name) > 1:
                    raise InputError(f"line {header.line}: two columns are {name}.")
            return header
    whole = [
        each for each in headers if each.delimiter != " " and any(map(sides_in, each.headings))
    ]
    return min(whole, key=lambda each: (each.line, -len(each.headings)), default=None)


def why_no_header(lines: list[str]) -> str:
    for number, line in enumerate(lines[:MOST_TITLE_LINES], 1):
        for delimiter in ",;\t|":
            if len(missing := set("mnk") - set(_header(number, line, delimiter).headings)) == 1:
                return f"Line {number} lacks {missing.pop()}."
    return "Add one that gives their order, as m,n,k."


def _header(number: int, line: str, delimiter: str) -> Header:
    text = re.sub(r"^(#|\[\d+\]:?)", "", line[:10_000]).rstrip()  # hipblaslt-bench writes [0]:
    cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    return Header(number, delimiter, column_names(cells), basic_names(cells))


def rows(lines: list[str], header: Header, note: Note) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line, and its cells by heading. Empty cells are left out."""
    numbered = itertools.islice(enumerate(lines, 1), header.line, None)
    blank = header.delimiter + " \n"
    if header.delimiter == "|":
        blank += "-:"  # Markdown's rule
    for number, line in numbered:
        if not line.strip(blank) or line == "```\n":  # a spreadsheet may save a million blanks
            continue
        if _is_comment(line):
            # A name may start with #, so a row that was meant to count could be lost here.
            if header.headings[0] not in _NUMBERED and line.count(header.delimiter) >= 3:
                note('Rows that start with # are skipped. Put quotes around a name such as "#1".')
            continue
        try:
            cells = _cells(itertools.chain([line], (more for _, more in numbered)), header)
        except (csv.Error, InputError) as error:
            raise InputError(f"line {number}: {error}") from None
        if any(cells) and not _repeats(cells, header):
            pairs = zip(header.headings, cells, strict=False)
            yield number, {heading: cell for heading, cell in pairs if cell}


def _is_comment(line: str) -> bool:
    return line.lstrip(" ").startswith("#")


def _repeats(cells: list[str], header: Header) -> bool:
    """Tables that were joined with `cat` repeat their header."""
    return not any(map(str.isdigit, cells)) and column_names(cells) == header.headings


def _cells(lines: Iterator[str], header: Header) -> list[str]:
    """One row, which takes more than one line only where a quoted cell does."""
    delimiter, columns = header.delimiter, len(header.headings)
    row = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    if any("\n" in cell and cell.count(delimiter) >= 2 for cell in row):
        raise InputError("a quote is not closed, and takes in the next rows.")
    cells = [cell.strip() for cell in row]
    if cells and _is_comment(cells[0]) and not any(cells[1:]):  # that a spreadsheet has quoted
        return []
    if any(cells[columns:]):
        raise InputError(
            f"{len(cells)} cells, {columns} headings. Put quotes around a cell that holds "
            f"{delimiter!r}."
        )
    return cells
