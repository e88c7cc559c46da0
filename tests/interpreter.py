"""Runs emitted Triton in Triton's own interpreter, which needs no GPU.

The interpreter must be chosen before Triton is imported, so it has a process of its own.
"""

import atexit
import functools
import importlib.util
import multiprocessing
import os
import runpy
import tempfile
import textwrap
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

MARGIN = 1024
KERNEL = """

@triton.jit
def kernel(out, {parameters}):
    out = out.to(tl.pointer_type(tl.int32))
{body}
    tl.store(out + 2 * pid, pid_m, pid < {programs})
    tl.store(out + 2 * pid + 1, pid_n, pid < {programs})
"""


def tiles_taken(module, line, programs, *, in_lanes=False, **values):
    """The `pid_m` and `pid_n` that `line` gives each `pid`, with `module` above the kernel.

    Arrays among `values` arrive as pointers. `in_lanes` is much faster, for a line with no branch:
    a single program takes every `pid` as one tensor.
    """
    if not os.environ.get("CI") and not importlib.util.find_spec("triton"):
        pytest.skip("Triton is not installed")
    return _process().submit(_run, module, line, programs, in_lanes, values).result()


@functools.cache
def _process():
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    atexit.register(process.shutdown)
    return process


def _run(module, line, programs, in_lanes, values):
    os.environ["TRITON_INTERPRET"] = "1"
    arrays = {  # a read past either end finds a plausible value, so that it changes the answer
        name: np.pad(value.astype(np.int32), MARGIN, "edge")[MARGIN:]
        for name, value in values.items()
        if isinstance(value, np.ndarray)
    }
    lanes = 1 << (programs - 1).bit_length()
    body = [f"{name} = {name}.to(tl.pointer_type(tl.int32))" for name in arrays]
    body += [f"pid = tl.arange(0, {lanes})" if in_lanes else "pid = tl.program_id(0)", line]
    parameters = [f"{name}: tl.constexpr" if name.startswith("BLOCK") else name for name in values]
    text = KERNEL.format(
        parameters=", ".join(parameters),
        body=textwrap.indent("\n".join(body), "    "),
        programs=programs,
    )
    out = np.full((programs, 2), -(2**31), np.int32)
    addresses = {name: array.ctypes.data for name, array in arrays.items()}
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "kernel.py")).write_text(module + text)
        kernel = runpy.run_path(str(file))["kernel"]
        kernel[(1 if in_lanes else programs,)](out.ctypes.data, **values | addresses)
    return out
