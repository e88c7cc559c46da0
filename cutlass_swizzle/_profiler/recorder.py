"""One card and one results file: what the file holds already is not measured again."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

from .._base.errors import warn
from .._base.terminal import progress_bar
from .._kernels.compiled import LaunchError
from .._problems.kinds import Matmul
from . import results_file
from .candidates import BuiltCandidate
from .gpu import Gpu
from .health import check_card, is_slowed
from .measure import measure_problem
from .ncu import count_reads
from .records import Mode, Record, Result, SharedKernel
from .timer import Method

_PROBLEMS_A_COUNT = 48  # Nsight Compute takes seconds to start, and reports only at its end


class Recorder:
    def __init__(self, gpu: Gpu, path: Path | None, earlier: Iterable[Record] = ()) -> None:
        self._gpu, self._path = gpu, path
        self.card = check_card(gpu)
        self._warned = self._file_is_ready = False
        if is_slowed(self.card):
            self._warn(f"a large f16 matmul ran at {self.card.check_flops / 1e12:.0f} TFLOP/s")
        self._done = {
            _key(record.mode, record.problem, record.results): record
            for record in earlier
            if (record.card.name, record.card.sm_count) == (self.card.name, self.card.sm_count)
            and (is_slowed(self.card) or not record.slowed)
        }

    def _warn(self, sign: str) -> None:
        if not self._warned:
            text = f"This {self.card.name} is slowed: {sign}. That hides how kernels differ."
            warn(text, RuntimeWarning)
        self._warned = True

    def _keep(self, key: Hashable, record: Record) -> None:
        self._done[key] = record
        if self._path:
            if not self._file_is_ready:
                results_file.end_last_line(self._path)
                self._file_is_ready = True
            results_file.append(self._path, record)

    def time(
        self,
        problem: Matmul,
        kernels: Sequence[BuiltCandidate],
        method: Method,
        shared: SharedKernel | None = None,
    ) -> Record:
        key = _key(method.mode, problem, kernels)
        if key not in self._done:
            record = measure_problem(self._gpu, self.card, problem, kernels, method)
            if shared:
                known = [result.occupancy for result in record.results if result.occupancy]
                changes = {"kernel": shared, "occupancy": known[-1] if known else 1}
                record = record.model_copy(update=changes)
            self._keep(key, record)
            if record.slowed:
                self._warn(f"its clock is held by {', '.join(record.throttle_reasons)}")
        return self._done[key]

    def count(
        self,
        ncu: str,
        timed: Sequence[Record],
        built: Sequence[Sequence[BuiltCandidate]],
        progress: bool,
    ) -> list[Record]:
        """The DRAM reads of each kernel that was timed. The baseline's kernels have other names."""
        wanted = {}
        for record, row in zip(timed, built, strict=True):
            pairs = zip(row, record.results, strict=True)
            if kernels := [kernel for kernel, result in pairs if kernel.kernel and result.seconds]:
                wanted[_key("dram", record.problem, kernels)] = (record, kernels)
        missing = [key for key in wanted if key not in self._done]
        starts = range(0, len(missing), _PROBLEMS_A_COUNT)
        for start in progress_bar(starts, "counting DRAM reads", shown=progress):
            keys = missing[start : start + _PROBLEMS_A_COUNT]
            cases = [(wanted[key][0].problem, wanted[key][1]) for key in keys]
            try:
                counts = iter(count_reads(ncu, cases))
            except LaunchError as error:
                warn(f"No DRAM counts. {error}", RuntimeWarning)
                break
            for key in keys:
                record = wanted[key][0]
                results = tuple(
                    result.model_copy(update={"seconds": (), "dram_read_bytes": next(counts)})
                    for result in record.results
                    if result.build and result.seconds
                )
                unwatched = {"sm_clock_mhz": None, "throttle_reasons": ()}
                changes = {"mode": "dram", "results": results, **unwatched}
                self._keep(key, record.model_copy(update=changes))
        return [self._done[key] for key in wanted if key in self._done]


def _key(mode: Mode, problem: Matmul, kernels: Iterable[BuiltCandidate | Result]) -> Hashable:
    return mode, problem, tuple((each.functor, each.config, each.build) for each in kernels)
