"""The steps of a measurement, for any list of cases: check, build, time and count."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from .._base.files import FilePath, check_outputs
from .._base.terminal import progress_bar
from .._build.tools import BuildError, find_tool
from .._hardware.devices import Device
from .candidates import BuiltCandidate, ProfileCase, build_candidates, sources_of
from .gpu import Gpu
from .recorder import Recorder
from .records import Record, SharedKernel
from .results_file import earlier_records
from .timer import Method
from .validation import refuse_faulty, refuse_unbuildable


def check(cases: Sequence[ProfileCase]) -> None:
    """Refuses whatever can be refused without a GPU or a compiler."""
    sources_of(cases)
    refuse_faulty(cases)


def only_build(
    cases: Sequence[ProfileCase], arch: int, cache: FilePath | None, progress: bool
) -> None:
    check(cases)
    for row in _build(cases, arch, cache, progress):
        _raise_first_failure(row)


def _build(
    cases: Sequence[ProfileCase],
    arch: int,
    cache: FilePath | None,
    progress: bool,
    device: Device | None = None,
) -> list[list[BuiltCandidate]]:
    refuse_unbuildable(cases, arch)
    if device:  # an order that was right on the usual card may go another way on this one
        refuse_faulty(cases, device)
    return build_candidates(cases, arch, cache, progress, device)


def _raise_first_failure(kernels: Iterable[BuiltCandidate]) -> None:
    for built in kernels:
        if built.failure:
            raise BuildError(f"{built.functor}: {built.failure}")


class Runner:
    """A GPU, a cache of kernels and a results file."""

    def __init__(self, output: FilePath | None, cache: FilePath | None, progress: bool) -> None:
        path = None if output is None else Path(output)
        check_outputs([path])
        earlier = earlier_records(path) if path else []
        gpu = Gpu()
        self.arch = gpu.arch
        self._cache, self._progress = cache, progress
        self.recorder = Recorder(gpu, path, earlier)

    def build(self, cases: Sequence[ProfileCase]) -> list[list[BuiltCandidate]]:
        card = self.recorder.card
        device = Device(
            name=card.name,
            sm_count=card.sm_count,
            l2_bytes=card.l2_bytes,
            compute_capability=self.arch,
        )
        return _build(cases, self.arch, self._cache, self._progress, device)

    def measure(
        self,
        cases: Sequence[ProfileCase],
        method: Method,
        *,
        dram: bool = False,
        shared: SharedKernel | None = None,
    ) -> list[Record]:
        built = self.build(cases)
        if not any(kernel.path for row in built for kernel in row):
            _raise_first_failure(built[0])
        pairs = list(zip(cases, built, strict=True))
        timed = [
            self.recorder.time(case.problem, kernels, method, shared)
            for case, kernels in progress_bar(pairs, "timing", shown=self._progress)
        ]
        ncu = find_tool("ncu") if dram else None
        return timed + (self.recorder.count(ncu, timed, built, self._progress) if ncu else [])
