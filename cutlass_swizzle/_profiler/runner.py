"""The steps of a measurement, for any list of cases: check, build, time and count."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from .._base.files import FilePath, check_outputs
from .._base.terminal import progress_bar
from .._build.tools import BuildError, find_tool
from .._families.discovery import families
from .._hardware.devices import STAND_IN, Device, get_device
from .candidates import BuiltCandidate, ProfileCase, build_candidates, refuse_unbuildable
from .gpu import Gpu
from .recorder import Recorder
from .records import Record, SharedKernel
from .results_file import earlier_records
from .timer import Method
from .validation import refuse_faulty


def check(cases: Sequence[ProfileCase], device: Device | None = None) -> None:
    """Refuses whatever can be refused without a GPU or a compiler."""
    refuse_unbuildable(cases, device)
    refuse_faulty(cases, device)


def only_build(
    cases: Sequence[ProfileCase], arch: int, cache: FilePath | None, progress: bool
) -> None:
    """An order that asks about the card is told of its family's usual one, if that has `arch`."""
    usual = (get_device(family.device) for family in families().values())
    fitting = (device for device in usual if device.compute_capability == arch)
    device = next(
        fitting,
        get_device(STAND_IN).model_copy(update={"name": "this card", "compute_capability": arch}),
    )
    check(cases, device)
    for row in build_candidates(cases, device, cache, progress):
        _raise_first_failure(row)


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
        check(cases, device)
        return build_candidates(cases, device, self._cache, self._progress)

    def measure(
        self,
        cases: Sequence[ProfileCase],
        method: Method,
        *,
        dram: bool = False,
        shared: SharedKernel | None = None,
    ) -> list[Record]:
        built = self.build(cases)
        if not any(each.kernel for row in built for each in row):
            _raise_first_failure(built[0])
        pairs = list(zip(cases, built, strict=True))
        timed = [
            self.recorder.time(case.problem, kernels, method, shared)
            for case, kernels in progress_bar(pairs, "timing", shown=self._progress)
        ]
        ncu = find_tool("ncu") if dram else None
        return timed + (self.recorder.count(ncu, timed, built, self._progress) if ncu else [])
