"""Compiling CUDA C++ that includes no header into a cubin, through the cache.

NVRTC needs neither a GPU nor the toolkit, and lets go of the GIL, so threads compile in parallel.
"""

from __future__ import annotations

import functools
import re
from pathlib import Path
from typing import Any, NamedTuple

from .._base.errors import MissingToolError, optional_module
from .._base.files import FilePath
from .cache import cached
from .tools import BuildError, thread_usage

_FLAGS = ("-std=c++17", "--device-as-default-execution-space", "--ptxas-options=-v")
_WARNING = re.compile(r"warning|Potential Performance Loss|ignored", re.IGNORECASE)


class Cubin(NamedTuple):
    """One kernel's machine code, and what ptxas said of it."""

    image: bytes
    registers: int  # of a thread at launch
    local_bytes: int  # of a thread; more than 0 is a spill
    warnings: tuple[str, ...]
    name: str  # in the cache


def build_cubin(source: str, arch: int, cache: FilePath | None = None) -> Cubin:
    """For compute capability `arch`, such as 90."""
    flags = [*_FLAGS, f"--gpu-architecture=sm_{arch}{'a' * (arch >= 90)}"]

    def make(file: Path) -> dict[str, str]:
        image, log = _compile(source, flags)
        file.write_bytes(image)
        return {"log": log}

    entry = cached(["NVRTC", *_version(), *flags, source], ".cubin", make, cache)
    log = entry.metadata["log"]
    warnings = tuple(filter(_WARNING.search, log.splitlines()))
    return Cubin(entry.content, *thread_usage(log), warnings, entry.path.stem)


def _nvrtc() -> Any:
    return optional_module("cuda.bindings.nvrtc", "run")


@functools.cache
def _version() -> tuple[int, int]:
    nvrtc = _nvrtc()
    try:
        _, major, minor = nvrtc.nvrtcVersion()
    except Exception as error:  # its type differs between versions of cuda-bindings
        raise MissingToolError(
            "The library NVRTC is missing. It comes with PyTorch's CUDA builds; without one, run "
            "pip install nvidia-cuda-nvrtc."
        ) from error
    return major, minor


def _compile(source: str, flags: list[str]) -> tuple[bytes, str]:
    nvrtc = _nvrtc()
    if _version() >= (12, 9):
        flags = [*flags, "--no-cache"]  # a hit in the driver's cache comes without ptxas's report
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"gemm.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [f.encode() for f in flags])
        raw_log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, raw_log)
        log = raw_log.rstrip(b"\0").decode(errors="replace")
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            errors = [line[:400] for line in log.splitlines() if re.search("error|fatal", line)]
            raise BuildError("\n".join(["NVRTC cannot build this kernel:", *errors[:5]]))
        image = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, image)
        return bytes(image), log
    finally:
        nvrtc.nvrtcDestroyProgram(program)
