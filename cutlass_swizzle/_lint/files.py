"""Which files of a folder hold kernels, and which of those are in a language that is not read."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatch
from pathlib import Path

from .settings import Settings

TRITON = "Triton"
_LONGEST_LOOK = 20_000_000
_PYTHON = {
    TRITON: rb"\bjit\b|program_id|kernel\w*\[|\[[\s(]*grid",
    "the CuTe DSL": rb"cute\.kernel|cutlass\.cute import .*\bkernel",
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
_MARKS |= {".cl": {"OpenCL": rb"kernel"}, ".metal": {"Metal": rb"kernel"}}
_MARKS |= {".ipynb": {"a notebook": rb"triton\.jit"}}


def files_in(folder: Path, settings: Settings) -> Iterator[Path]:
    """Outside hidden folders and installed packages."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(x for x in folders if not x.startswith(".") and x != "site-packages")
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if path.suffix in _MARKS and path.is_file() and not is_excluded(path, settings):
                yield path


def launchers_of(path: Path, kernels: Collection[str], settings: Settings) -> Iterator[Path]:
    """The other files of its package that seem to launch one of these."""
    packages = itertools.takewhile(lambda x: (x / "__init__.py").is_file(), path.resolve().parents)
    top = [*packages][-1:]
    files = files_in(top[0], settings) if top else sorted(path.resolve().parent.glob("*.py"))
    launch = re.compile(rf"\b({'|'.join(kernels)})\[".encode())
    for file in (each for each in files if each.suffix == ".py" and each != path.resolve()):
        if not is_excluded(file, settings) and launch.search(_start_of(file)):
            yield Path(os.path.relpath(file))


def is_excluded(path: Path, settings: Settings) -> bool:
    inner = Path(os.path.relpath(path.resolve(), settings.folder.resolve()))
    names = [each.as_posix() for each in (inner, *inner.parents[:-1])]
    return any(fnmatch(name, pattern.rstrip("/")) for pattern in settings.exclude for name in names)


def languages_of(path: Path) -> list[str]:
    """In which it seems to have kernels."""
    marks, text = _MARKS.get(path.suffix, {}), _start_of(path)
    return [language for language, mark in marks.items() if re.search(mark, text)]


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_LONGEST_LOOK)
