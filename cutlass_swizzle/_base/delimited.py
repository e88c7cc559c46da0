"""Tables in text, as people type them, spreadsheets save them and programs print them."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import NamedTuple

from .errors import InputError

MAX_TITLE_LINES = 100
# Two spaces stand for aligned columns, whose cells may hold single spaces.
DELIMITERS = ("\t", ";", "|", ",", " ", "  ")
_FILLER = ' \t\r\n,;|"+=:`-'  # of empty rows, rules and Markdown's fences
_COMMENT = re.compile(r" *#(?!(REF|VALUE|NUM|NULL|DIV/0)!|NAME\?|N/A|##+[,;\t])")
_OTHER_FILES = {
    b"version https://git-lfs": "This is a Git LFS pointer, not the file itself. Run git lfs pull.",
    b"PK\x03\x04": "This is a workbook or an archive. Save the sheet as CSV UTF-8.",
}


def decoded(content: bytes) -> str:
    for start, advice in _OTHER_FILES.items():
        if content.startswith(start):
            raise InputError(advice)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"The text is not UTF-8 ({error}). Save it as CSV UTF-8.") from None


def lines_of(text: str) -> list[str]:
    """With their ends as they are, which a quoted cell keeps."""
    return io.StringIO(text, newline="").readlines()


def has_cells(line: str) -> bool:
    """Not an empty row, a rule or a comment. A spreadsheet's #REF! is a cell."""
    return bool(line.strip(_FILLER)) and not _COMMENT.match(line)


def split(lines: Iterator[str], delimiter: str) -> list[str]:
    """The next row's cells. It takes more than one line only where a quoted cell does."""
    line = next(lines)
    if delimiter == "  ":
        return re.split(r"\s{2,}", line.strip())
    if '"' not in line:
        cells = line.split(None if delimiter == " " else delimiter)
    else:
        rest = itertools.chain([line], lines)
        cells = next(csv.reader(rest, delimiter=delimiter, skipinitialspace=True))
        if any(re.search("[\r\n]", cell) and cell.count(delimiter) >= 2 for cell in cells):
            raise InputError("a quote is not closed, and takes in the next rows.")
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


class Table(NamedTuple):
    lines: list[str]
    start: int  # the number of lines above the first row
    delimiter: str
    headings: list[str]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number, and a cell for each heading."""
        numbered = itertools.islice(enumerate(self.lines, 1), self.start, None)
        width = len(self.headings)
        for number, line in numbered:
            if not has_cells(line):
                continue
            try:
                cells = split(
                    itertools.chain([line], (text for _, text in numbered)), self.delimiter
                )
                if len(cells) > width:
                    raise InputError(
                        f"{len(cells)} cells, but the table has {width} columns. Put quotes "
                        f"around a cell that holds {self.delimiter!r}."
                    )
            except (csv.Error, InputError) as error:
                raise InputError(f"line {number}: {error}") from None
            # Tables joined with cat repeat their header, and a spreadsheet may quote a comment.
            if cells != self.headings and has_cells(cells[0] if len(cells) == 1 else line):
                yield number, cells + [""] * (width - len(cells))


def headers(lines: list[str], first: int = 0) -> Iterator[Table]:
    """Each way to read a line near `first` as the header, the likeliest first.

    NumPy's `# m n k` serves only if nothing else does, and spaces also part the words of a title.
    """
    found = []
    for at in range(first, min(first + MAX_TITLE_LINES, len(lines))):
        text = re.sub(r"^(#|\[\d+\]:?)", "", lines[at][:10_000]).rstrip()  # hipBLASLt writes [0]:
        for delimiter in DELIMITERS:
            table = Table(lines, at + 1, delimiter, split(iter([text]), delimiter))
            rank = not has_cells(lines[at]), delimiter[0] == " ", at, -len(table.headings)
            found.append((rank, table))
    return (table for _, table in sorted(found, key=lambda each: each[0]))


def find_table(
    lines: list[str], is_header: Callable[[list[str]], bool], first: int = 0
) -> Table | None:
    tables = (table for table in headers(lines, first) if is_header(table.headings))
    return next((table for table in tables if table.delimiter[0] != " " or _fits(table)), None)


def _fits(table: Table) -> bool:
    """Whether the next line is a row with a cell for each heading, as none is under a title."""
    row = next(filter(has_cells, itertools.islice(table.lines, table.start, None)), "")
    cells = split(iter([row[:10_000].rstrip()]), table.delimiter)
    return len(cells) == len(table.headings) and bool(re.search(r"\d", row))


def number_in(name: str, text: str, delimiter: str, *, whole: bool = True) -> int | float:
    """A cell's number. `whole` says that no fraction is expected, so 4.096 is in doubt.

    >>> number_in("m", "4,096", ","), number_in("m", "4 096", ";"), number_in("w", "0,5", ";")
    (4096, 4096, 0.5)
    """
    if text.isdecimal() and len(text) <= 30:
        return int(text)
    plain = re.sub(r"(?<=\d)[\s_'\u2019](?=\d{3}(?!\d))", "", text)
    # Where commas part the cells, the decimal mark is a point. Elsewhere either could be.
    if delimiter == "," and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", plain):
        plain = plain.replace(",", "")
    elif re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", plain) and (delimiter != "," or whole):
        raise InputError(
            f"{name} = {text!r} could be a fraction or have a thousands separator. Write it "
            "without the separator, or with another number of decimals."
        )
    plain = plain.replace(",", ".")
    if not re.fullmatch(r"[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][+-]?\d{1,3})?", plain):
        raise InputError(f"{name} = {text!r:.40} is not a plain number.")
    value = Decimal(plain)
    return int(value) if value == int(value) else float(value)
