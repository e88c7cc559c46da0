"""The cache on disk of everything that is compiled. Processes and threads may share it.

Each key has a folder:

    <digest>/gemm_<digest>.so   the file, with the suffix that was asked for
    <digest>/entry.json         a checksum, then the metadata; written last
    <digest>/lock               held while the file is made

A hit takes no lock and writes nothing. An entry that fails its checksum is made again.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .._base.errors import InputError, warn
from .._base.files import FilePath

_FORMAT_VERSION = 1  # part of every key, so an entry of another format is never read
_MANIFEST = "entry.json"

Key = Sequence[str | int]
Maker = Callable[[Path], Mapping[str, Any] | None]


class Entry(NamedTuple):
    path: Path
    content: bytes
    metadata: dict[str, Any]


def default_folder() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(root, "cutlass_swizzle")


def cached(key: Key, suffix: str, make: Maker, folder: FilePath | None = None) -> Entry:
    """The entry for `key`, which must hold everything that the file depends on.

    On a miss, `make(path)` writes the file and may return metadata that JSON can hold. It may put
    other files beside `path`; those are discarded. If it raises, nothing is kept.
    """
    digest = hashlib.sha256(json.dumps([_FORMAT_VERSION, suffix, *key]).encode()).hexdigest()[:16]
    name = f"{digest}/gemm_{digest}{suffix}"
    root = Path(folder or default_folder())
    if entry := _read(root / name):
        return entry
    try:
        return _make_once(root / name, make)
    except _UnwritableError as error:
        if folder:
            raise InputError(f"{error} Name another folder as the cache.") from None
        return _make_once(Path(_temporary_folder().name, name), make)


class _UnwritableError(InputError):
    def __init__(self, path: Path, cause: OSError) -> None:
        super().__init__(f"Cannot keep kernels in {path.parents[1]}: {cause.strerror}.")


@functools.cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    warn(
        f"Cannot keep kernels in {default_folder()}, so each process compiles its own. Set "
        "XDG_CACHE_HOME to a folder that you can write to.",
        RuntimeWarning,
    )
    return tempfile.TemporaryDirectory(prefix="cutlass_swizzle_")


def _checksum(content: bytes, metadata: object) -> int:
    return zlib.crc32(json.dumps(metadata).encode(), zlib.crc32(content))


def _read(path: Path) -> Entry | None:
    try:
        checksum, metadata = json.loads(path.with_name(_MANIFEST).read_bytes())
        content = path.read_bytes()
    except (OSError, ValueError, TypeError):
        return None
    return Entry(path, content, metadata) if checksum == _checksum(content, metadata) else None


def _make_once(path: Path, make: Maker) -> Entry:
    from filelock import FileLock  # slow to import, and a hit does not need it

    # The system releases this lock when its holder dies.
    lock = FileLock(path.with_name("lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
        lock.acquire()
    except OSError as error:
        raise _UnwritableError(path, error) from None
    try:
        return _read(path) or _make(path, make)
    finally:
        lock.release()


def _make(path: Path, make: Maker) -> Entry:
    for left_by_a_kill in path.parent.glob("draft_*"):
        shutil.rmtree(left_by_a_kill, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix="draft_", dir=path.parent) as drafts:
        draft, manifest = Path(drafts, path.name), Path(drafts, _MANIFEST)
        metadata = json.loads(json.dumps(make(draft) or {}))  # as a later hit will give it
        content = draft.read_bytes()
        manifest.write_text(json.dumps([_checksum(content, metadata), metadata]))
        # Renaming leaves the old file whole for a process that has it loaded.
        draft.replace(path)
        manifest.replace(path.with_name(_MANIFEST))
    return Entry(path, content, metadata)
