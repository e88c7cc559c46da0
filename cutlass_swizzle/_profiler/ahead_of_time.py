"""Compiling a Triton module ahead of time, so that one binary serves every shape.

Run as a program, it fills Triton's own cache. Several can then compile at once.
"""

from __future__ import annotations

import functools
import importlib.util
import sys
from pathlib import Path
from typing import Any

from .._base.errors import optional_module


@functools.cache
def triton_module(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def compile_triton(path: Path, arch: int) -> Any:
    triton, module = optional_module("triton", "profile"), triton_module(path)
    names = module.matmul.arg_names
    signature = {name: module.POINTERS.get(name, "i32") for name in names}
    hints = {
        (names.index(name),): [["tt.divisibility", step]] for name, step in module.MULTIPLES.items()
    }
    return triton.compile(
        triton.compiler.ASTSource(module.matmul, signature, attrs=hints),
        target=triton.backends.compiler.GPUTarget("cuda", arch, 32),
        options={"num_warps": module.config.num_warps, "num_stages": module.config.num_stages},
    )


if __name__ == "__main__":
    try:
        compile_triton(Path(sys.argv[1]), int(sys.argv[2]))
    except Exception as error:
        cause = error
        while isinstance(cause.__cause__, Exception):
            cause = cause.__cause__
        sys.exit(f"error: {str(cause).strip().splitlines()[-1]}")
