"""The free search, for many shapes at once. Each stage knows more, and is given fewer:

every kernel, roughly  ->  the best of those, in two orders  ->  the best of those, in all orders
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._base.arrays import FloatArray, IntArray
from .._base.errors import InputError
from .._kernels.kernel import Kernel
from .._perf.cases import Case, cta_of, evaluate, is_ordinary, request_of, sizes_of, strays
from .._perf.closed_form import Sizes, planned
from .._perf.decomposition import Request
from .._perf.launches import Cta
from .._perf.model import CostModel
from .._perf.prediction import Prediction, prediction_table, predictions
from .._perf.pruning import Pruner
from .._problems.kinds import Matmul
from .._schedule.functor import Raster
from .orders import Orders

_IN_EVERY_ORDER = 6  # kernels
_REBALANCED = 3  # kernels that are tried in a functor which splits tiles by itself
_LONG_SWEEP = 16  # clusters; past this on both sides, the first two orders go in bands
_CTA_FIELDS = len(Cta._fields)


class Found(NamedTuple):
    case: Case
    prediction: Prediction


class Search:
    """One space of kernels and orders. It holds nothing that depends on a problem's size."""

    def __init__(self, model: CostModel, kernels: Sequence[Kernel], orders: Orders) -> None:
        self._model, self._orders = model, orders
        self._kernels = kernels = sorted(kernels, key=lambda each: each.config.swap_ab)
        self._kind = type(kernels[0])
        rows = [(*cta_of(each, model), *request_of(each)) for each in kernels]
        self._table = table = np.array(rows, float).T.copy()
        self._costs = np.array([each.handicap for each in kernels], np.float32)
        cta, request = Cta(*table[:_CTA_FIELDS]), Request(*table[_CTA_FIELDS:])
        constants = model.pipeline(self._kind.pipeline).constants
        self._pruner = Pruner(kernels, cta, request, model.card, constants)

    def best(self, problems: Sequence[Matmul], count: int) -> Iterator[list[Found]]:
        """For each problem its best kernels, each in its best order."""
        shortlists = self._shortlists(problems, count)
        astray = strays([each.case for found in shortlists for each in found], self._orders.ready)
        for problem, found in zip(problems, shortlists, strict=True):
            cases = [each.case for each in found]
            if astray and (faulty := strays(cases, self._orders.ready)):
                narrower = copy.copy(self)
                narrower._orders = self._orders.without(faulty)
                yield from narrower.best([problem], count)
            else:
                yield self._by_schedules(problem, found, count)

    def _shortlists(self, problems: Sequence[Matmul], count: int) -> list[list[Found]]:
        sizes, dtypes = sizes_of(problems), problems[0].dtypes
        rough = self._pruner.seconds(sizes, dtypes)
        kernels = _least(
            rough * self._costs[: rough.shape[1]], max(self._kind.shortlist, 2 * count)
        )
        shorter = self._shorter_side(kernels, sizes)
        orders = self._orders.first_two[(shorter > _LONG_SWEEP).astype(int)]
        rows = np.arange(len(kernels))[:, None]
        chosen, columns = self._in_best_order(kernels, orders, sizes, dtypes)
        costs = np.where(np.isinf(rough[rows, kernels]), np.inf, self._costs[kernels])

        top = _least(columns[0] * costs, _IN_EVERY_ORDER)
        # On a single row or column of clusters, all orders are one.
        if len(open_ := np.flatnonzero(shorter[rows, top].max(axis=1) > 1)):
            at = open_[:, None], top[open_]
            every = np.broadcast_to(self._orders.every, (*at[1].shape, len(self._orders.every)))
            if np.ndim(sizes.m) == 1:
                sizes = Sizes(*(side[open_] for side in sizes[:4]))
            chosen[at], columns[:, at[0], at[1]] = self._in_best_order(
                kernels[at], every, sizes, dtypes
            )

        # One that is fastest, but not by enough to pay its cost, is left out.
        seconds, charged = columns[0], columns[0] * costs
        to_beat = np.take_along_axis(seconds, charged.argmin(axis=1)[:, None], axis=1)
        seconds = np.where((seconds < to_beat) | np.isinf(costs), np.inf, seconds)
        ranks = np.argsort(seconds, axis=1, kind="stable")[:, : max(count, self._fewest)]
        functors, shortlists = self._orders.banded, []
        for row, (problem, own) in enumerate(zip(problems, ranks, strict=True)):
            own = own[seconds[row, own] < np.inf]
            picked = zip(kernels[row, own].tolist(), chosen[row, own].tolist(), strict=True)
            cases = [
                Case(problem, self._kernels[kernel], functors[order]) for kernel, order in picked
            ]
            shortlists.append(list(map(Found, cases, predictions(columns[:, row, own]))))
        return shortlists

    @property
    def _fewest(self) -> int:
        """Where the closed form is not exact, the schedules may yet change the ranking."""
        return 1 if self._kind.has_closed_form else 4

    def _shorter_side(self, kernels: IntArray, sizes: Sizes) -> FloatArray:
        """Of the grid of clusters, by shape and by kernel."""
        m, n = (side.max() if sizes.grouped else np.reshape(side, (-1, 1)) for side in sizes[:2])
        along_m, along_n = self._pruner.spans[:, kernels]
        return np.asarray(np.minimum(m / along_m, n / along_n))

    def _in_best_order(
        self, kernels: IntArray, orders: IntArray, sizes: Sizes, dtypes: tuple[str, str, str]
    ) -> tuple[IntArray, FloatArray]:
        """`orders` is by shape, by kernel and by trial. Gives the winners, and their table."""
        trials = orders.shape[2]
        table = self._table.take(kernels.repeat(trials), axis=1)
        cta, request = Cta(*table[:_CTA_FIELDS]), Request(*table[_CTA_FIELDS:])
        *raster, costs = self._orders.table.take(orders.ravel(), axis=1)
        if np.ndim(sizes.m) == 1:
            sizes = Sizes(*(side.repeat(orders[0].size) for side in sizes[:4]))
        launches = planned(cta, request, Raster(*raster), sizes, dtypes)
        output = self._model.predict(launches, self._kind.pipeline)
        columns = prediction_table(launches, output, self._model.device.sm_count)
        seconds = columns[0] * costs
        best = seconds.reshape(-1, trials).argmin(axis=1) + np.arange(0, orders.size, trials)
        shape = kernels.shape
        return orders.ravel()[best].reshape(shape), columns[:, best].reshape(-1, *shape)

    def _by_schedules(self, problem: Matmul, found: list[Found], count: int) -> list[Found]:
        """Adds the orders that have no closed form, and confirms what the closed form cannot."""
        if not found:
            raise InputError(f"No kernel can be launched on {problem.gemm_size}.")
        orders, first = self._orders, found[0].case.kernel
        is_exact = self._kind.has_closed_form and is_ordinary(problem)
        if is_exact and (first.family.computes_padding or not problem._grouped):
            cases = []
        else:
            cases, found = [each.case for each in found], []
        cases += [Case(problem, first, functor) for functor in orders.unbanded]
        if not is_ordinary(problem):  # the best order may be past a limit of CUDA's
            cases += [Case(problem, first, functor) for functor in orders.stock]
        if orders.balancing:
            even = self._pruner.best_if_balanced(problem, _REBALANCED)
            cases += [Case(problem, self._kernels[at], f) for at in even for f in orders.balancing]
        if not cases:
            return found
        outcomes = evaluate(cases, self._model, orders.ready)
        pairs = zip(cases, outcomes, strict=True)
        found += [Found(case, it) for case, it in pairs if isinstance(it, Prediction)]
        if not found:
            raise InputError(f"No kernel can be launched. {outcomes[0]}")
        found.sort(key=lambda each: each.prediction.seconds * orders.cost(each.case.functor))
        once = {each.case.kernel: each for each in reversed(found)}.values()
        return sorted(once, key=lambda each: each.prediction.seconds)[:count]


def _least(seconds: FloatArray, count: int) -> IntArray:
    """In each row, where the `count` least are; from left to right, so that ties fall alike."""
    count = min(count, seconds.shape[1])
    return np.sort(np.argpartition(seconds, count - 1, axis=1)[:, :count], axis=1)
