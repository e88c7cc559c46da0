"""Finding the CUDA toolkit's programs, and running a compiler."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from .._base.errors import InputError

_COMPILE_SECONDS = 1200


class BuildError(InputError):
    """The compiler refused a kernel."""


def find_tool(name: str) -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda") / "bin"
    return shutil.which(name) or shutil.which(name, path=toolkit)


def run_compiler(name: str, command: list[str]) -> str:
    """Gives all that it printed."""
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_COMPILE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise BuildError(f"{name} did not finish in {_COMPILE_SECONDS} s.") from None
    if done.returncode:
        lines = done.stderr.splitlines()
        errors = [line for line in lines if "error" in line or "fatal" in line] or lines[-3:]
        shown = (line[:400] for line in errors[:5])
        raise BuildError("\n".join([f"{name} cannot build this kernel:", *shown]))
    return done.stdout + done.stderr


def thread_usage(ptxas_log: str) -> tuple[int, int]:
    """Registers and bytes of local memory, of the kernel that takes most.

    >>> thread_usage("8 bytes stack frame, 0 bytes spill stores\\nUsed 168 registers")
    (168, 8)
    """
    registers, local_bytes = (
        max(map(int, re.findall(pattern, ptxas_log)), default=0)
        for pattern in (r"Used (\d+) registers", r"(\d+) bytes stack frame")
    )
    return registers, local_bytes
