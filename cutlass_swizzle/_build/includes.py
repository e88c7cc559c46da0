"""A digest of every header that C++ source can include, without running the preprocessor.

Conditions are not evaluated, so both sides of an `#if` count. The digest is of the headers'
contents and not their paths, so a cache stays valid when it is copied to another machine.
"""

from __future__ import annotations

import functools
import hashlib
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

_INCLUDE = re.compile(rb'#[ \t]*include(?:_next)?[\s\\]*(?:/\*.*?\*/\s*)?(?:["<]([^">\n]+)[">])')
# CUTLASS's own macro names a header of the toolkit.
_MACRO_INCLUDE = re.compile(rb"\n[ \t]*#[ \t]*include[ \t]+(?!CUDA_STD_HEADER)\w")
_CLOCK_TICK = 2  # seconds; two edits this close together may get the same time stamp


class _Header(NamedTuple):
    digest: bytes
    includes: tuple[str, ...]
    includes_by_macro: bool


def includes_digest(source: str, folders: Sequence[Path]) -> str:
    """Follows each include into every one of `folders` that holds it, and beside its includer."""
    digest = hashlib.sha256()
    tried: set[tuple[str, str]] = set()
    read: set[tuple[int, int]] = set()
    roots = [str(folder) for folder in folders]
    pending = [(roots, _parse(source.encode()))]
    while pending:
        places, header = pending.pop()
        digest.update(header.digest)
        names = _every_file(folders) if header.includes_by_macro else header.includes
        for pair in ((place, name) for name in names for place in places):
            if pair in tried:
                continue
            tried.add(pair)
            path = os.path.join(*pair)  # noqa: PTH118  (pathlib takes three times as long)
            status = _status(path)
            if status and (status.st_dev, status.st_ino) not in read:
                read.add((status.st_dev, status.st_ino))
                pending.append(([path.rpartition("/")[0], *roots], _header(path, status)))
    return digest.hexdigest()


def _every_file(folders: Sequence[Path]) -> list[str]:
    return [str(file.absolute()) for folder in folders for file in sorted(folder.rglob("*"))]


def _status(path: str) -> os.stat_result | None:
    if not os.access(path, os.R_OK):
        return None
    status = os.stat(path)  # noqa: PTH116
    return status if S_ISREG(status.st_mode) else None


def _header(path: str, status: os.stat_result) -> _Header:
    if time.time() - status.st_ctime < _CLOCK_TICK:
        return _parse(Path(path).read_bytes())
    return _unchanged_header(path, status.st_ino, status.st_ctime_ns)


@functools.cache
def _unchanged_header(path: str, *_stamp: int) -> _Header:
    return _parse(Path(path).read_bytes())


def _parse(text: bytes) -> _Header:
    includes = tuple(map(os.fsdecode, _INCLUDE.findall(text)))
    by_macro = bool(_MACRO_INCLUDE.search(b"\n" + text))
    return _Header(hashlib.sha256(text).digest(), includes, by_macro)
