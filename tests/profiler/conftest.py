"""A stand-in for the GPU and the compilers."""

import hashlib
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from cutlass_swizzle._backends.cutlass import kernel as cutlass
from cutlass_swizzle._backends.triton import kernel as triton
from cutlass_swizzle._build.cache import Entry
from cutlass_swizzle._build.tools import BuildError
from cutlass_swizzle._kernels.compiled import LaunchError
from cutlass_swizzle._profiler import measure, runner, timer
from cutlass_swizzle._profiler.events import Sampler
from cutlass_swizzle._profiler.records import Card


class StandIn:
    """Identity2 takes twice as long as the others, and Horizontal computes a wrong product."""

    arch, inputs = 90, ()

    def __init__(self):
        self.name, self.flops, self.reasons = "NVIDIA H200", 7e14, ["power_cap"]
        self.timer, self.interrupt_at, self.compiler = self, None, "1"
        self.benched, self.timed, self.compiled = [], [], []
        self.seconds = lambda problem, built: 2e-5 if built.functor == "Identity2" else 1e-5

    def card(self):
        figures = {"sm_count": 132, "l2_bytes": 60 * 2**20, "compute_capability": self.arch}
        return Card(name=self.name, driver="1", check_flops=self.flops, **figures)

    def state(self):
        return 1980, self.reasons

    def compile(self, text, arch, cache):
        if "cute::Int<48>" in text:
            raise BuildError("nvcc cannot build this kernel:\nno such instruction")
        self.compiled.append(text)
        path = Path(hashlib.sha256((self.compiler + text).encode()).hexdigest()[:16])
        return Entry(path, b"", {"log": "Used 232 registers", "usage": [65536, 232, 0]})

    @contextmanager
    def bench(self, _, problem):
        if problem.m == self.interrupt_at:
            raise KeyboardInterrupt
        self.benched.append(problem.m)
        self.problem = problem
        yield self

    def launcher(self, kernel):
        return lambda: SimpleNamespace(functor=kernel.config.functor, config=kernel.config)

    def check(self, launch):
        if launch().functor == "Horizontal":
            raise LaunchError("wrong product")

    def time_cold(self, launch):
        self.timed.append(launch().functor)
        return self.seconds(self.problem, launch())

    def time_warm(self, launch, launches, lead_in):
        return self.time_cold(launch)

    def rotating(self, operands):
        return [operands]

    def graphs(self, kernels, operand_sets):
        return {key: Sampler(partial(self.time_cold, each), 1e-4) for key, each in kernels.items()}


@pytest.fixture
def card(monkeypatch, tmp_path):
    stand_in = StandIn()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "Gpu", lambda: stand_in)
    monkeypatch.setattr(runner, "find_tool", lambda name: None)
    monkeypatch.setattr(cutlass, "build_library", stand_in.compile)
    monkeypatch.setattr(cutlass, "describe", lambda path: (4, 65536))
    monkeypatch.setattr(triton, "build_module", stand_in.compile)
    monkeypatch.setattr(measure, "operands_for", stand_in.bench)
    monkeypatch.setattr(
        measure, "baseline", lambda _: lambda: SimpleNamespace(functor="cuBLAS", config=None)
    )
    monkeypatch.setattr(timer.time, "sleep", lambda seconds: None)
    return stand_in
