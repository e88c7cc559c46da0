"""The one, two or three kernels to compile for many shapes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.errors import LimitError
from .._functors.resolution import resolve_many
from .._functors.stock import RasterOrder
from .._perf.cases import is_ordinary
from .._perf.estimate import Estimate
from .._problems.problem import Problem
from .._schedule.setup import make_setup
from .._workloads.shape_file import Shape
from .recommend import rank

MAX_FUNCTORS = 100
_LARGEST_SET = 3


@dataclass(frozen=True)
class Choice:
    functors: tuple[str, ...]
    loss: float  # of the weighted total time, against each shape's own pick
    worst_loss: float
    kernels: int  # to compile


class Workload:
    """Keeps a total for every small set of functors, so memory does not grow with the shapes."""

    def __init__(self, among: Sequence[str] | None, options: Mapping[str, Any]) -> None:
        options = dict(options)
        kernel, device = options.pop("kernel", None), options.pop("device", None)
        setup, self._functors = resolve_many(
            among, {"m": 1, "n": 1, "k": 1}, kernel, device, options
        )
        self._launch = setup.kernel, setup.device, setup.options
        self._names = [functor.name for functor in self._functors]
        if len(self._names) > MAX_FUNCTORS:
            raise LimitError(
                f"A workload weighs at most {MAX_FUNCTORS} functors. Choose with among."
            )
        # A 3.x scheduler's stock orders are run-time arguments of one kernel.
        self.set_at_run_time = {f.name for f in self._functors if isinstance(f, RasterOrder)}
        kernels = [None if name in self.set_at_run_time else name for name in self._names]
        self._kernel = np.array([list(dict.fromkeys(kernels)).index(each) for each in kernels])
        # A smaller set is a triple that repeats a member.
        triples = itertools.combinations_with_replacement(range(len({*kernels})), _LARGEST_SET)
        self._sets = np.array(list(triples)).T
        self._totals, self._worst = np.zeros((2, self._sets.shape[1]))
        self._ideal, self._picks = 0.0, np.zeros(len(self._names), int)
        self.caveats: list[str] = []

    def check(self, problem: Problem) -> None:
        setup = make_setup(problem, *self._launch)
        if not is_ordinary(problem):
            rank(setup, self._functors)

    def add(self, shape: Shape) -> Estimate:
        """Counts the shape in, and gives its own pick."""
        ranking = rank(make_setup(shape.problem, *self._launch), self._functors)
        by_name = {estimate.functor: estimate.seconds for estimate in ranking}
        by_kernel = np.full(self._kernel.max() + 1, np.inf)
        np.minimum.at(by_kernel, self._kernel, [by_name.get(name, np.inf) for name in self._names])
        seconds = by_kernel[self._sets].min(axis=0)
        best = min(by_name.values())
        self._totals += np.where(
            np.isinf(seconds), np.inf, shape.weight * np.nan_to_num(seconds, posinf=0)
        )
        self._worst = np.maximum(self._worst, seconds / best - 1)
        self._ideal += shape.weight * best
        self._picks[self._kernel[self._names.index(ranking[0].functor)]] += 1
        self.caveats += [caveat for caveat in ranking.caveats if caveat not in self.caveats]
        return ranking[0]

    def choices(self) -> list[Choice]:
        """The best set of each size that can launch every shape, while one more still gains."""
        sizes = 1 + np.count_nonzero(np.diff(self._sets, axis=0), axis=0)
        found, to_beat = [], np.inf
        for size in range(1, _LARGEST_SET + 1):
            totals = np.where(sizes == size, self._totals, np.inf)
            # Among equals, the set that holds the most shapes' own picks.
            best = int(np.lexsort((-self._picks[self._sets].sum(axis=0), totals))[0])
            if totals[best] < to_beat:
                to_beat = totals[best]
                functors = tuple(
                    self._names[i]
                    for i in np.flatnonzero(np.isin(self._kernel, self._sets[:, best]))
                )
                loss = max(0.0, float(totals[best] / self._ideal - 1))
                found.append(Choice(functors, loss, float(self._worst[best]), size))
        return found
