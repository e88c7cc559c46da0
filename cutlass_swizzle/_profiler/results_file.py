"""The results file: JSON Lines, to which records are added as they come."""

from __future__ import annotations

import gzip
import json
import os
import zlib
from pathlib import Path

from .._base.errors import InputError
from .._base.validated import validated
from .records import Record

_RECORD_START = b'{"format_version":'


def read_profile(path: str | os.PathLike[str]) -> list[Record]:
    """The records of a results file, plain or .gz. A last line that was cut short is skipped."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a results file, not {path!r:.80}.")
    try:
        content = Path(path).read_bytes()
        if _is_compressed(Path(path)):
            content = gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    records = []
    for number, line in enumerate(_without_torn_end(content).splitlines(), 1):
        try:
            if line.strip():
                records.append(validated(Record, json.loads(line.decode("utf-8-sig"))))
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number}, is not a profile record (one JSON object a line, in "
                f"UTF-8): {error}"
            ) from None
    return records


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _without_torn_end(content: bytes) -> bytes:
    last = content[max(content.rfind(b"\n"), content.rfind(b"\r")) + 1 :]
    if last and _RECORD_START.startswith(last[: len(_RECORD_START)]):
        try:
            json.JSONDecoder().raw_decode(last.decode())
        except ValueError:
            return content.removesuffix(last)
    return content


def earlier_records(path: Path) -> list[Record]:
    """What a file that is to be added to holds already."""
    if _is_compressed(path):
        raise InputError(f"Results are appended as they come, so {path} cannot be compressed.")
    return read_profile(path) if path.is_file() else []


def end_last_line(path: Path) -> None:
    """Readies the file for `append`, dropping a record that was cut short."""
    if path.is_file():
        whole = _without_torn_end(path.read_bytes())
        os.truncate(path, len(whole))
        if whole and not whole.endswith((b"\n", b"\r")):
            _add(path, b"\n")


def append(path: Path, record: Record) -> None:
    _add(path, record.model_dump_json(exclude_none=True).encode() + b"\n")


def _add(path: Path, content: bytes) -> None:
    try:
        with path.open("ab") as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
