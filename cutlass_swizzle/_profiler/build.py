"""Compiling configurations, in parallel and into the cache. Needs no GPU."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .._base.errors import optional_module
from .._base.files import FilePath
from .._base.terminal import progress_bar
from .._build.cache import cached
from .._build.nvcc import build_library
from .._build.tools import BuildError, run_compiler
from . import ahead_of_time
from .sources import Source

_BYTES_A_COMPILER = 4 * 2**30  # what nvcc takes with Hopper's extended instructions


def build_all(
    sources: Iterable[Source], arch: int, cache: FilePath | None, progress: bool
) -> dict[str, Path | BuildError]:
    """For each distinct text, its file or why there is none."""

    def attempt(source: Source) -> Path | BuildError:
        try:
            return compile_source(source, arch, cache)
        except BuildError as error:
            return error

    distinct = {source.text: source for source in sources}
    pool = ThreadPoolExecutor(_compilers())
    try:
        outcomes = pool.map(attempt, distinct.values())
        bar = progress_bar(outcomes, "building", total=len(distinct), shown=progress)
        return dict(zip(distinct, bar, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def _compilers() -> int:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(1, min(len(os.sched_getaffinity(0)), memory // _BYTES_A_COMPILER))


def compile_source(source: Source, arch: int, cache: FilePath | None = None) -> Path:
    return {".so": build_library, ".py": _build_module}[source.suffix](source.text, arch, cache)


def _build_module(text: str, arch: int, cache: FilePath | None = None) -> Path:
    """A Triton module that is known to compile. Its binary goes into Triton's own cache."""

    def make(module: Path) -> None:
        module.write_text(text, encoding="utf-8")
        run_compiler(
            "Triton", [sys.executable, "-m", ahead_of_time.__name__, str(module), str(arch)]
        )

    version = optional_module("triton", "profile").__version__
    return cached([version, arch, text], ".py", make, cache).path
