"""Records as the arrays that the cost model is fitted to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .._base.errors import SwizzleError
from .._cost.blocks import build_of
from .._cost.caveats import kinds_of
from .._cost.configs import Case, Compiled, compiled_for, kernel_key, launches_of_cases
from .._cost.fit import Measured
from .._cost.launches import Card, joined
from .._cost.model import CostModel
from .._emit.kernels import functor_of
from .._functors.stock import is_swizzled
from .._hardware.constants import PipelineName
from .._hardware.devices import Device
from .._problems.grouped import GroupedProblem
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
        self._parts: dict[PipelineName | None, list[Measured]] = {}  # None for DRAM counts
        self._problems: dict[object, int] = {}
        self._kernels: dict[object, int] = {}

    def add(self, records: Iterable[Record], device: Device) -> None:
        model = CostModel(device)
        built: dict[object, Compiled] = {}
        batches: dict[tuple[PipelineName | None, str, tuple[str, ...]], list[_Row]] = {}
        for record in records:
            for timing in record.timings():
                try:
                    case = _case(timing, model.device, built)
                except SwizzleError as error:
                    self.left_out[str(error)] = None
                    continue
                if _depends_on_version(case):
                    continue
                family = case.compiled.family
                is_count = record.mode == "dram"
                if not (value := timing.dram_read_bytes if is_count else timing.seconds):
                    continue
                problem_number = _number(self._problems, (device.name, family.name, timing.problem))
                kernel = _number(self._kernels, case.compiled.config)
                pipeline = None if is_count else build_of(family).pipeline
                batch = batches.setdefault((pipeline, family.name, timing.problem.dtypes), [])
                batch.append(_Row(case, value, problem_number, kernel))
        for (pipeline, *_), rows in batches.items():
            self._add_batch(pipeline, rows, model)

    def _add_batch(
        self, pipeline: PipelineName | None, rows: Sequence[_Row], model: CostModel
    ) -> None:
        launches, refusals = launches_of_cases([row.case for row in rows], model.device)
        self.left_out.update(dict.fromkeys(refusals.values()))
        if launches is None:
            return
        kept = [row for number, row in enumerate(rows) if number not in refusals]
        for (problem, (config, family, *_), _), *_ in kept:
            self.kinds.update(
                kinds_of(family, problem, config.tile, config.split_k > 1, config.swap_ab)
            )
        card = Card(*(np.full(len(kept), float(figure)) for figure in model.card))
        _, values, problems, kernels = zip(*kept, strict=True)
        measured = Measured(
            launches, card, np.array(values, float), np.array(problems), np.array(kernels)
        )
        self._parts.setdefault(pipeline, []).append(measured)

    def timed(self) -> dict[PipelineName, Measured]:
        """By pipeline."""
        return {name: _joined(parts) for name, parts in self._parts.items() if name}

    def counted(self) -> Measured | None:
        return _joined(self._parts[None]) if None in self._parts else None


def _depends_on_version(case: Case) -> bool:
    """A grouped kernel's swizzle does, and a record does not say which CUTLASS built it."""
    return isinstance(case.problem, GroupedProblem) and is_swizzled(case.functor)


def _case(timing: Timing, device: Device, built: dict[object, Compiled]) -> Case:
    problem, config = timing.problem, timing.config
    grouped = isinstance(problem, GroupedProblem)
    if (key := (kernel_key(config), grouped, problem.dtypes, problem.layout_c)) not in built:
        built[key] = compiled_for(config, problem, device)
    return Case(problem, built[key], functor_of(config))


def _number(numbers: dict[object, int], key: object) -> int:
    return numbers.setdefault(key, len(numbers))


def _joined(parts: Sequence[Measured]) -> Measured:
    launches, cards, *columns = zip(*parts, strict=True)
    card = Card(*np.concatenate(cards, axis=1))
    return Measured(joined(launches), card, *map(np.concatenate, columns))
