"""Building CUDA C++ that may include CUTLASS into a shared library, through the cache."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import subprocess
from pathlib import Path

from .._base.errors import MissingToolError
from .._base.files import FilePath
from .cache import Entry, Key, cached
from .includes import includes_digest
from .tools import BuildError, find_tool, run_compiler

_FLAGS = (
    "-std=c++17",
    "-O3",
    "-DNDEBUG",
    "--expt-relaxed-constexpr",
    "--shared",
    "-Xptxas=-v",
    "-Xcompiler=-fPIC,-fvisibility=hidden,-fno-gnu-unique",
    "-Xlinker=-s",
)
_FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")
_PATH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
_INCLUDE_FLAG = re.compile(r"(?:^|\s)(?:-I|-isystem|--include-path)[ =]?(\S+)")


def cutlass_headers() -> Path:
    wheel = importlib.util.find_spec("cutlass_library")
    root = Path(wheel.origin).parent / "source" if wheel and wheel.origin else None
    if checkout := os.environ.get("CUTLASS_PATH"):
        root = Path(checkout)
    if root is None or not (root / "include/cutlass/version.h").is_file():
        raise MissingToolError(
            "CUTLASS's headers are missing. Run pip install nvidia-cutlass==4.2.0.0, or set "
            "CUTLASS_PATH to a checkout (the folder that holds include/cutlass)."
        )
    return root / "include"


def build_library(source: str, arch: int, cache: FilePath | None = None) -> Entry:
    """The library for compute capability `arch`, such as 90. Its metadata has ptxas's `log`."""
    key = library_key(source, arch)

    def make(library: Path) -> dict[str, str]:
        file = library.with_suffix(".cu")
        file.write_text(source, encoding="utf-8")
        target = f"{arch}a" if arch >= 90 else str(arch)
        flags = [*_FLAGS, f"-gencode=arch=compute_{target},code=sm_{target}"]
        files = [f"-I{cutlass_headers()}", str(file), "-o", str(library)]
        log = run_compiler("nvcc", [_nvcc(), *flags, *files])
        if library_key(source, arch) != key:
            raise BuildError("A header was edited while nvcc built this kernel. Run again.")
        return {"log": log}

    return cached(key, ".so", make, cache)


def library_key(source: str, arch: int) -> Key:
    """nvcc's version stands for the toolkit's own headers."""
    flags = [os.environ.get(name, "") for name in _FLAG_VARIABLES]
    folders = [cutlass_headers(), *map(Path, _INCLUDE_FLAG.findall(" ".join(flags)))]
    for paths in filter(None, map(os.environ.get, _PATH_VARIABLES)):
        folders += map(Path, paths.split(os.pathsep))  # to GCC too, an empty part means "."
    return [_version(_nvcc()), *_FLAGS, *flags, arch, source, includes_digest(source, folders)]


def _nvcc() -> str:
    if (nvcc := find_tool("nvcc")) is None:
        raise MissingToolError(
            "nvcc is missing. Install the CUDA toolkit (12 or newer), and put its bin folder "
            "on PATH or set CUDA_HOME."
        )
    return nvcc


@functools.cache
def _version(nvcc: str) -> str:
    return subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
