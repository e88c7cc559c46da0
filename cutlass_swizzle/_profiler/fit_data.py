"""Records as the arrays that the cost model is fitted to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .._base.errors import SwizzleError
from .._functors.stock import is_swizzled
from .._hardware.devices import Device
from .._kernels.kernel import Kernel, functor_of, kernel_for
from .._perf.cases import Case, launches_of_cases
from .._perf.caveats import kinds_of
from .._perf.fit import Measured
from .._perf.launches import Card, joined
from .._perf.model import CostModel
from .records import Record, Timing


class _Row(NamedTuple):
    case: Case
    value: float
    problem_number: int
    kernel: int


class FitData:
    """Timings and DRAM counts, of one card or several, gathered for a fit."""

    def __init__(self) -> None:
        self.kinds: set[str] = set()
        self.left_out: dict[str, None] = {}  # the reasons, each once
        self._parts: dict[str | None, list[Measured]] = {}  # None for DRAM counts
        self._problems: dict[object, int] = {}
        self._kernels: dict[object, int] = {}

    def add(self, records: Iterable[Record], device: Device) -> None:
        model = CostModel(device)
        built: dict[object, Kernel] = {}
        batches: dict[tuple[str | None, str, tuple[str, ...]], list[_Row]] = {}
        for record in records:
            for timing in record.timings():
                try:
                    case = _case(timing, model.device, built)
                except SwizzleError as error:
                    self.left_out[str(error)] = None
                    continue
                if _depends_on_version(case):
                    continue
                family = case.kernel.family
                is_count = record.mode == "dram"
                if not (value := timing.dram_read_bytes if is_count else timing.seconds):
                    continue
                problem_number = _number(self._problems, (device.name, family.name, timing.problem))
                kernel = _number(self._kernels, case.kernel.config)
                pipeline = None if is_count else case.kernel.pipeline
                batch = batches.setdefault((pipeline, family.name, timing.problem.dtypes), [])
                batch.append(_Row(case, value, problem_number, kernel))
        for (pipeline, *_), rows in batches.items():
            self._add_batch(pipeline, rows, model)

    def _add_batch(self, pipeline: str | None, rows: Sequence[_Row], model: CostModel) -> None:
        launches, refusals = launches_of_cases([row.case for row in rows], model)
        self.left_out.update(dict.fromkeys(map(str, refusals.values())))
        if launches is None:
            return
        kept = [row for number, row in enumerate(rows) if number not in refusals]
        for (problem, kernel, _), *_ in kept:
            self.kinds.update(kinds_of(kernel, problem))
        card = Card(*(np.full(len(kept), float(figure)) for figure in model.card))
        _, values, problems, kernels = zip(*kept, strict=True)
        measured = Measured(
            launches, card, np.array(values, float), np.array(problems), np.array(kernels)
        )
        self._parts.setdefault(pipeline, []).append(measured)

    def timed(self) -> dict[str, Measured]:
        """By pipeline."""
        return {name: _joined(parts) for name, parts in self._parts.items() if name}

    def counted(self) -> Measured | None:
        return _joined(self._parts[None]) if None in self._parts else None


def _depends_on_version(case: Case) -> bool:
    """A grouped kernel's swizzle does, and a record does not say which CUTLASS built it."""
    return case.problem._grouped and is_swizzled(case.functor)


def _case(timing: Timing, device: Device, built: dict[object, Kernel]) -> Case:
    problem, config = timing.problem, timing.config
    if (key := (config._without_order, problem._signature)) not in built:
        built[key] = kernel_for(config, problem._signature, device)
    return Case(problem, built[key], functor_of(config))


def _number(numbers: dict[object, int], key: object) -> int:
    return numbers.setdefault(key, len(numbers))


def _joined(parts: Sequence[Measured]) -> Measured:
    launches, cards, *columns = zip(*parts, strict=True)
    card = Card(*np.concatenate(cards, axis=1))
    return Measured(joined(launches), card, *map(np.concatenate, columns))
