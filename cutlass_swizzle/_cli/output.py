"""Text, JSON and CSV as the commands write them.

While a command runs, `print` goes to stderr, so that a plugin's own prints cannot corrupt the
answer. A command answers through this module.
"""

from __future__ import annotations

import csv
import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TextIO

from .._base.files import text_output
from .._base.spreadsheets import guarded
from .._base.terminal import printable, printable_lines

_answer: ContextVar[TextIO] = ContextVar("answer")


@contextmanager
def reserved_stdout() -> Iterator[None]:
    stream = sys.stdout or io.StringIO()  # Python gives None for a closed stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    token = _answer.set(stream)
    try:
        with redirect_stdout(sys.stderr):
            yield
        stream.flush()
    finally:
        _answer.reset(token)


def is_terminal() -> bool:
    return _answer.get().isatty()


def say(text: object = "") -> None:
    """Lines for a person to read. Control characters are spelled out."""
    write(printable_lines(text) + "\n")


def write(text: str) -> None:
    """Exactly this text: source code, JSON, or our own colours."""
    _answer.get().write(text)


def complain(kind: str, message: object) -> None:
    if sys.stderr:
        print(f"{kind}: {printable_lines(message)}", file=sys.stderr)


def print_json(value: object) -> None:
    write(json.dumps(value, indent=2) + "\n")


def stream_json(key: str, items: Iterable[object], rest: Callable[[], Mapping[str, Any]]) -> None:
    """An object whose list under `key` is never held whole. `rest` is called after it."""
    write(f"{{{json.dumps(key)}: [")
    separator = ""
    for item in items:
        write(f"{separator}\n  {json.dumps(item)}")
        separator = ","
    write(f"\n],{json.dumps(rest(), indent=2).removeprefix('{')}\n")


@contextmanager
def csv_rows(
    path: Path | None, headings: Sequence[str]
) -> Iterator[Callable[[Sequence[Any]], Any]]:
    """A function that writes one row; without a path, it does nothing."""
    if path is None:
        yield lambda row: None
        return
    with text_output(path) as file:
        writer = csv.writer(file)
        writer.writerow(headings)
        yield lambda row: writer.writerow(map(guarded, row))


def print_csv(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """In UTF-8 whatever the locale, so that it can be read back."""
    stream, for_eyes = _answer.get(), is_terminal()
    if isinstance(stream, io.TextIOWrapper) and not for_eyes:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    plain = csv.writer(stream, lineterminator="\n")
    quoting = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
    plain.writerow(headings)
    for first, *rest in rows:
        # Unquoted, a # would start a comment, and a carriage return a new row.
        writer = quoting if str(first).startswith("#") or "\r" in str(first) else plain
        writer.writerow(map(guarded, (printable(first) if for_eyes else first, *rest)))
