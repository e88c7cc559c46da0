"""A built kernel, or the library that it is compared with, made ready to launch."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .._base.integers import ceil_div
from .._problems.grouped import GroupedProblem
from .._problems.kinds import Matmul
from .ahead_of_time import compile_triton, triton_module
from .candidates import BuiltCandidate
from .events import Launcher
from .gpu import Gpu, LaunchError
from .operands import Operands

_FACTS = ("stages", "shared_bytes", "registers", "local_bytes", "occupancy")
_RESERVED_SHARED_BYTES = 1024  # for each block


class Ready(NamedTuple):
    launch: Launcher  # takes `Operands.inputs` or a copy, and launches on the current stream
    facts: dict[str, int]  # fields of a Result


class _Request(ctypes.Structure):
    """harness.cu's."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in "abc"),
        ("sizes", ctypes.POINTER(ctypes.c_int)),
        ("settings", ctypes.POINTER(ctypes.c_int64)),
        *((name, ctypes.c_int) for name in ("groups", "batch", "sm_count")),
    )


@contextmanager
def bench_for(gpu: Gpu, problem: Matmul) -> Iterator[Bench]:
    try:
        with ExitStack() as cleanup:
            yield Bench(Operands(gpu, problem), cleanup)
    except gpu.torch.cuda.OutOfMemoryError:
        raise LaunchError(f"{problem.gemm_size} does not fit in the GPU's memory.") from None


class Bench:
    """The operands of one problem, and the kernels prepared on them."""

    def __init__(self, operands: Operands, cleanup: ExitStack) -> None:
        self._operands, self._cleanup, self._gpu = operands, cleanup, operands.gpu
        self.check, self.inputs = operands.check, operands.inputs

    def prepare(self, built: BuiltCandidate) -> Ready:
        if built.failure:
            raise LaunchError(built.failure)
        if built.path is None:
            return self._baseline()
        if built.path.suffix == ".py":
            return self._triton(built.path, built)
        return self._cuda(built.path, built.settings)

    def _cuda(self, path: Path, settings: tuple[int, ...]) -> Ready:
        library, operands, torch = load_library(path), self._operands, self._gpu.torch
        sizes = list(itertools.chain(*operands.sizes))
        workspace = torch.empty(0, dtype=torch.uint8, device=self._gpu.device)

        @functools.cache
        def bound_to(a: int, b: int) -> ctypes.c_void_p:
            request = _Request(
                a,
                b,
                operands.c.data_ptr(),
                (ctypes.c_int * len(sizes))(*sizes),
                (ctypes.c_int64 * len(settings))(*settings),
                len(operands.sizes),
                operands.batch,
                self._gpu.properties.multi_processor_count,
            )
            handle, needed = ctypes.c_void_p(), ctypes.c_size_t()
            self._cleanup.callback(library.release, handle)
            torch.cuda.synchronize()  # the harness prepares on the default stream
            _raise_on(library.create(*map(ctypes.byref, (request, handle, needed))))
            workspace.resize_(needed.value)  # the same for every copy, so they share it
            _raise_on(library.initialize(handle, ctypes.c_void_p(workspace.data_ptr())))
            torch.cuda.synchronize()
            return handle

        def launch(a: Any, b: Any) -> None:
            stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
            _raise_on(library.launch(bound_to(a.data_ptr(), b.data_ptr()), stream))

        return Ready(launch, library_facts(path))

    def _triton(self, path: Path, built: BuiltCandidate) -> Ready:
        operands, card = self._operands, self._gpu.properties
        compiled = compile_triton(path, self._gpu.arch)
        assert built.config
        allowed = card.shared_memory_per_multiprocessor - _RESERVED_SHARED_BYTES
        if (shared := compiled.metadata.shared) > allowed:
            raise LaunchError(f"needs {shared:,} bytes of shared memory, and has {allowed:,}")
        tile_m, tile_n, _ = built.config.tile
        m, n, k = operands.problem.gemm_size
        rest: tuple[Any, ...] = (m, n, k, operands.batch)
        rows, cols = ceil_div(m, tile_m), ceil_div(n, tile_n)
        if isinstance(operands.problem, GroupedProblem):
            rows, tables = self._expert_tables(operands.problem.m, tile_m)
            rest = (n, k, *tables)
        else:
            rows, cols = triton_module(path).padded(rows, cols)
        grid = (rows * cols, 1, operands.batch)
        if built.config.persistent:
            grid = (min(card.multi_processor_count, grid[0] * grid[2]), 1, 1)
        launch = compiled[grid]  # loads the binary, which n_regs needs
        occupancy = min(
            card.regs_per_multiprocessor // (compiled.n_regs * 32 * compiled.metadata.num_warps),
            card.shared_memory_per_multiprocessor // (shared + _RESERVED_SHARED_BYTES),
            card.max_threads_per_multi_processor // (32 * compiled.metadata.num_warps),
        )
        occupancy = 1 if built.config.persistent else max(1, occupancy)
        spilled = 4 * compiled.n_spills
        facts = (compiled.metadata.num_stages, shared, compiled.n_regs, spilled, occupancy)
        return Ready(
            lambda a, b: launch(a, b, operands.c, *rest),
            dict(zip(_FACTS, facts, strict=True)),
        )

    def _expert_tables(self, rows: tuple[int, ...], tile_m: int) -> tuple[int, list[Any]]:
        """How many row blocks there are, and what triton_moe.in reads about each."""
        ends = itertools.accumulate(rows)
        blocks = [
            (expert, first, end)
            for expert, (count, end) in enumerate(zip(rows, ends, strict=True))
            for first in range(end - count, end, tile_m)
        ]
        torch, columns = self._gpu.torch, [*zip(*blocks, strict=True), [len(blocks) * tile_m]]
        tables = [torch.tensor(c, dtype=torch.int32, device=self._gpu.device) for c in columns]
        return len(blocks), tables

    def _baseline(self) -> Ready:
        operands, torch = self._operands, self._gpu.torch
        problem = operands.problem
        if isinstance(problem, GroupedProblem):
            _, n, k = problem.gemm_size
            ends = list(itertools.accumulate(problem.m))
            offsets = torch.tensor(ends, dtype=torch.int32, device=self._gpu.device)
            return Ready(
                lambda a, b: torch._grouped_mm(a.view(-1, k), b.view(-1, n, k).mT, offsets), {}
            )

        def matrix(name: str, flat: Any) -> Any:
            return operands.matrices(name, flat)[0].squeeze(0)

        c = matrix("c", operands.c)
        multiply = torch.matmul
        if operands.is_fp8:
            one = torch.ones((), device=self._gpu.device)
            scales = {"scale_a": one, "scale_b": one, "out_dtype": c.dtype}
            multiply = functools.partial(torch._scaled_mm, **scales, use_fast_accum=True)

        def launch(a: Any, b: Any) -> None:
            multiply(matrix("a", a), matrix("b", b), out=c)

        return Ready(launch, {})


@functools.cache
def load_library(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path.resolve()))
    for function in (library.create, library.initialize, library.launch):
        function.restype = ctypes.c_char_p
    return library


@functools.cache
def library_facts(path: Path) -> dict[str, int]:
    facts = (ctypes.c_int * len(_FACTS))()
    load_library(path).describe(facts)
    return dict(zip(_FACTS, facts, strict=True)) | {"occupancy": max(1, facts[-1])}


def _raise_on(failure: bytes | None) -> None:
    if failure:
        raise LaunchError(failure.decode())
