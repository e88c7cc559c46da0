"""The steps of a measurement, for any list of contests: check, build, time and count."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from .._base.files import FilePath, check_outputs
from .._base.terminal import progress_bar
from .._build.tools import BuildError, find_tool
from .._hardware.devices import Device
from .entrants import Built, Contest, build_entrants, sources_of
from .gpu import Gpu
from .recorder import Recorder
from .records import Kernel, Record
from .results_file import earlier_records
from .rounds import Method
from .safety import refuse_faulty, refuse_unbuildable


def check(contests: Sequence[Contest]) -> None:
    """Refuses whatever can be refused without a GPU or a compiler."""
    sources_of(contests)
    refuse_faulty(contests)


def only_build(
    contests: Sequence[Contest], arch: int, cache: FilePath | None, progress: bool
) -> None:
    check(contests)
    for row in _build(contests, arch, cache, progress):
        _raise_first_failure(row)


def _build(
    contests: Sequence[Contest],
    arch: int,
    cache: FilePath | None,
    progress: bool,
    device: Device | None = None,
) -> list[list[Built]]:
    refuse_unbuildable(contests, arch)
    if device:  # an order that was right on the usual card may go another way on this one
        refuse_faulty(contests, device)
    return build_entrants(contests, arch, cache, progress, device)


def _raise_first_failure(kernels: Iterable[Built]) -> None:
    for built in kernels:
        if built.failure:
            raise BuildError(f"{built.functor}: {built.failure}")


class Rig:
    """A GPU, a cache of kernels and a results file."""

    def __init__(self, output: FilePath | None, cache: FilePath | None, progress: bool) -> None:
        path = None if output is None else Path(output)
        check_outputs([path])
        earlier = earlier_records(path) if path else []
        gpu = Gpu()
        self.arch = gpu.arch
        self._cache, self._progress = cache, progress
        self.recorder = Recorder(gpu, path, earlier)

    def build(self, contests: Sequence[Contest]) -> list[list[Built]]:
        card = self.recorder.card
        device = Device(
            name=card.name,
            sm_count=card.sm_count,
            l2_bytes=card.l2_bytes,
            compute_capability=self.arch,
        )
        return _build(contests, self.arch, self._cache, self._progress, device)

    def measure(
        self,
        contests: Sequence[Contest],
        method: Method,
        *,
        dram: bool = False,
        shared: Kernel | None = None,
    ) -> list[Record]:
        built = self.build(contests)
        if not any(kernel.path for row in built for kernel in row):
            _raise_first_failure(built[0])
        pairs = list(zip(contests, built, strict=True))
        timed = [
            self.recorder.time(contest.problem, kernels, method, shared)
            for contest, kernels in progress_bar(pairs, "timing", shown=self._progress)
        ]
        ncu = find_tool("ncu") if dram else None
        return timed + (self.recorder.count(ncu, timed, built, self._progress) if ncu else [])
