"""Compiling matmul.py.j2 ahead of time, so that one binary serves every shape; and launching it.

Run as a program, this fills Triton's own cache. Several can then compile at once.
"""

from __future__ import annotations

import functools
import importlib.util
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._base.errors import optional_module
from ..._base.files import FilePath
from ..._base.integers import ceil_div
from ..._build.cache import Entry, cached
from ..._build.tools import run_compiler
from ..._kernels.compiled import CompiledKernel, Geometry, Launch, Tensors

_SIZES = ("m", "n", "k", "batches")  # the other integers are strides, in 64 bits


def build_module(text: str, arch: int, cache: FilePath | None) -> Entry:
    """Its metadata has `usage`: shared bytes, registers and local bytes."""

    def make(module: Path) -> dict[str, Any]:
        module.write_text(text, encoding="utf-8")
        said = run_compiler("Triton", [sys.executable, "-m", __name__, str(module), str(arch)])
        return {"usage": json.loads(said.partition("\n")[0])}

    version = optional_module("triton", "run").__version__
    return cached([version, arch, text], ".py", make, cache)


@functools.cache
def _imported(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _binary(path: Path, arch: int) -> Any:
    triton, module = optional_module("triton", "run"), _imported(path)
    names = module.matmul.arg_names
    types = {name: module.POINTERS.get(name, "i32" if name in _SIZES else "i64") for name in names}
    # Of two multiples for one size, the larger comes last, and holds.
    hints = {
        (names.index(name),): [["tt.divisibility", it]] for name, it in sorted(module.MULTIPLES)
    }
    return triton.compile(
        triton.compiler.ASTSource(module.matmul, types, attrs=hints),
        target=triton.backends.compiler.GPUTarget("cuda", arch, 32),
        options={"num_warps": module.config.num_warps, "num_stages": module.config.num_stages},
    )


@dataclass(frozen=True)
class TritonModule(CompiledKernel):
    _path: Path = field(repr=False)
    _arch: int = field(repr=False)

    def _load(self, device: int) -> None:
        _loaded(self._path, self._arch, device)

    def _prepare(self, geometry: Geometry, like: Tensors) -> Launch:
        g, module, tile_m = geometry, _imported(self._path), self.config.tile[0]
        rows, cols = ceil_div(g.m, tile_m), ceil_div(g.n, module.BLOCK_N.value)
        pairs = zip((g.a, g.b, g.c), module.LAYOUTS, strict=True)
        numbers = (
            *g[:4],
            *(strides.row if layout == "row" else strides.col for strides, layout in pairs),
            *(g.a.batch, g.b.batch, g.c.batch, *g.bias[:2], *g.residual, *g.scale_a, *g.scale_b),
        )
        tables = None
        if like.offsets is None:
            rows, cols = module.grid_of_order(rows, cols)
            grid = (rows * cols, 1, g.batch)
        else:  # each group but one may add a block that it only begins
            rows = sum(ceil_div(size[0], tile_m) for size in g.groups) or rows + g.batch - 1
            grid = (rows * cols, 1, 1)
            tables = g.groups and _expert_tables(like.offsets, g.m, tile_m, rows)
        if self.config.persistent:
            grid = (min(g.sm_count or _sm_count(like.c), grid[0] * grid[2]), 1, 1)
        run = self._launcher(grid, like.c.device)

        def launch(tensors: Tensors) -> None:
            *pointers, offsets = tensors
            more = () if offsets is None else tables or _expert_tables(offsets, g.m, tile_m, rows)
            run(*(tensors.c if it is None else it for it in pointers), *numbers, *more)

        return launch

    def _launcher(self, grid: tuple[int, int, int], device: Any) -> Any:
        torch = optional_module("torch", "run")
        with torch.cuda.device(device):
            launcher = _loaded(self._path, self._arch, device.index)[grid]

        def run(*arguments: Any) -> None:
            with torch.cuda.device(device):
                launcher(*arguments)

        return run


@functools.cache
def _loaded(path: Path, arch: int, device: int) -> Any:
    """Triton loads a binary on the device that first runs it, so each needs its own."""
    return _binary(path, arch)


def _sm_count(tensor: Any) -> int:
    cuda = optional_module("torch", "run").cuda
    return int(cuda.get_device_properties(tensor.device).multi_processor_count)


def _expert_tables(offsets: Any, m: int, tile_m: int, blocks: int) -> list[Any]:
    """Made on the GPU. An offset that falls leaves its group empty, and one past m is cut."""
    torch = optional_module("torch", "run")
    ends = offsets.long().clamp(0, m).cummax(0).values
    starts = torch.nn.functional.pad(ends[:-1], (1, 0))
    counts = (ends - starts + tile_m - 1) // tile_m
    block_ends, block = counts.cumsum(0), torch.arange(blocks, device=offsets.device)
    expert = torch.searchsorted(block_ends, block, right=True).clamp(max=len(ends) - 1)
    first_row = starts[expert] + (block - (block_ends - counts)[expert]) * tile_m
    return [it.int() for it in (expert, first_row, ends[expert], block_ends[-1:] * tile_m)]


def _usage(path: Path, arch: int) -> list[int]:
    binary, tool = _binary(path, arch), optional_module("triton", "run").knobs.nvidia.cuobjdump.path
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(binary.asm["cubin"])
        said = subprocess.check_output([tool, "--dump-resource-usage", file.name], text=True)
    return [binary.metadata.shared, *map(int, re.findall(r"REG:(\d+) STACK:(\d+)", said)[0])]


if __name__ == "__main__":
    try:
        print(_usage(Path(sys.argv[1]), int(sys.argv[2])))
    except Exception as error:
        cause = error
        while isinstance(cause.__cause__, Exception):
            cause = cause.__cause__
        sys.exit(f"error: {str(cause).strip().splitlines()[-1]}")
