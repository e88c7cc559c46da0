"""Which files of a folder hold kernels, and which of those are in a language that is not read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from .settings import Settings

TRITON = "Triton"
_LONGEST_LOOK = 20_000_000
_PYTHON = {
    TRITON: rb"\bjit\b|program_id|kernel\w*\[|\[[\s(]*grid",
    "the CuTe DSL": rb"cute\.kernel",
    "TileLang": rb"\bT\.prim_func",
    "Helion": rb"helion\.kernel",
    "Pallas": rb"pallas_call",
    "cuTile": rb"\bct\.kernel",
    "Numba": rb"\bcuda\.jit",
    "CUDA C++": rb"__global__",
}
_CPP = {"CUDA C++": rb"__global__|blockIdx"}
_MARKS = {".py": _PYTHON} | dict.fromkeys(
    (".cu", ".cuh", ".hip", ".cpp", ".cc", ".h", ".hpp"), _CPP
)


def files_in(folder: Path, settings: Settings) -> Iterator[Path]:
    """Outside hidden folders and installed packages."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(x for x in folders if not x.startswith(".") and x != "site-packages")
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if path.suffix in _MARKS and path.is_file() and not is_excluded(path, settings):
                yield path


def is_excluded(path: Path, settings: Settings) -> bool:
    inner = Path(os.path.relpath(path.resolve(), settings.folder.resolve()))
    names = [each.as_posix() for each in (inner, *inner.parents[:-1])]
    return any(fnmatch(name, pattern.rstrip("/")) for pattern in settings.exclude for name in names)


def languages_of(path: Path) -> list[str]:
    """In which it seems to have kernels."""
    marks = _MARKS.get(path.suffix, {})
    with path.open("rb") as file:
        text = file.read(_LONGEST_LOOK)
    return [language for language, mark in marks.items() if re.search(mark, text)]
