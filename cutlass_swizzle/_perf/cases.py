"""Predicting cases, each a kernel in one order on one problem.

Launches come from a closed form where that is exact, and else from the schedule.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._base.errors import InputError, PluginError, SwizzleError
from .._base.integers import ceil_div
from .._check.limits import launch_findings
from .._functors.tile_order import TileOrder
from .._kernels.kernel import Kernel
from .._kernels.resources import sm_peak
from .._problems.gemm import GemmProblem
from .._problems.grouped import GroupedProblem
from .._problems.problem import Problem
from .._schedule.functor import Functor, Raster
from .._schedule.schedule import Schedule
from .._schedule.setup import Setup
from .closed_form import Sizes, dense_sizes, grouped_sizes, planned
from .decomposition import DECOMPOSITIONS, Request
from .launches import Cta, Launches, joined, some_of, stacked
from .model import CostModel
from .prediction import Prediction, prediction_table, predictions
from .rasters import keeps_to_bands, raster_of
from .survey import Survey, Surveyor, launches_of
from .validation import fault_of

# Below these no launch comes near a limit of CUDA's or of an int32, even in 64 x 8 tiles.
_ORDINARY_SIDE, _ORDINARY_BATCH, _ORDINARY_OUTPUTS = 500_000, 8000, 2**34


class DropsTilesError(InputError):
    """CUTLASS's own scheduler would leave tiles out."""


class Case(NamedTuple):
    problem: Problem
    kernel: Kernel
    functor: Functor

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.functor, self.kernel.setup(self.problem))


def cta_of(kernel: Kernel, model: CostModel) -> Cta:
    signature, it = kernel.signature, kernel.resources
    is_block_scaled = signature.scaling == "block"
    return Cta(
        *kernel.tile,
        *kernel.config.cluster,
        sm_peak(model.device, signature.a.element, signature.b.element) * it.peak_share,
        is_block_scaled,
        len(signature.features) - is_block_scaled,
        signature.residual is not None,
        kernel.transposed,
        *kernel.mn_major,
        *(it.stages, it.occupancy, it.warps, it.hides_epilogue, it.warp_mma, it.shared_reads),
        *(it.stalls, it.spill, it.promotes, it.narrow_loads, it.b_share, it.frees_stages),
    )


def request_of(kernel: Kernel) -> Request:
    return Request(
        slots=kernel.resident_ctas,
        persistent=kernel.scheduler.dispatch != "one_each",
        decomposition=DECOMPOSITIONS.index(kernel.decomposition),
        splits=kernel.config.split_k,
        swapped=kernel.transposed,
        unordered=kernel.scheduler.ignores_raster,
    )


def sizes_of(problems: Sequence[Problem]) -> Sizes:
    """Of dense problems, or of one grouped problem."""
    if isinstance(problems[0], GroupedProblem):
        return grouped_sizes(problems[0])
    return dense_sizes(problems)


def is_ordinary(problem: Problem) -> bool:
    m, n, k = problem.gemm_size
    is_small = max(m, n, k) < _ORDINARY_SIDE and m * n * problem._groups < _ORDINARY_OUTPUTS
    return is_small and problem._groups < _ORDINARY_BATCH


def evaluate(
    cases: Sequence[Case], model: CostModel, trusted: Collection[Functor] = ()
) -> list[Prediction | SwizzleError]:
    """For each, its prediction or why it cannot run. They are of one element type.

    An order that is not stock or `trusted` is verified first.
    """
    by_family: dict[str, list[int]] = defaultdict(list)
    for number, case in enumerate(cases):
        by_family[case.kernel.family.name].append(number)
    found: dict[int, Prediction | SwizzleError] = {}
    for numbers in by_family.values():
        launches, refusals = launches_of_cases([cases[at] for at in numbers], model, trusted)
        found.update((numbers[at], error) for at, error in refusals.items())
        if launches:
            running = [number for number in numbers if number not in found]
            found.update(
                zip(running, predicted(launches, cases[numbers[0]].kernel, model), strict=True)
            )
    return [found[number] for number in range(len(cases))]


def predicted(launches: Launches, kernel: Kernel, model: CostModel) -> list[Prediction]:
    output = model.predict(launches, kernel.pipeline)
    return predictions(prediction_table(launches, output, model.device.sm_count))


def launches_of_cases(
    cases: Sequence[Case], model: CostModel, trusted: Collection[Functor] = ()
) -> tuple[Launches | None, dict[int, SwizzleError]]:
    """The launches of the cases that can run, in their order; and the others' errors, by number.

    The cases are of one family and one element type.
    """
    ctas = {kernel: cta_of(kernel, model) for kernel in {case.kernel for case in cases}}
    parts, numbers, refusals = [], list[int](), {}
    for members, launches in _in_closed_form(cases, ctas, trusted):
        parts.append(launches)
        numbers += members
    surveys: dict[int, Survey] = {}
    setups: dict[tuple[Problem, Kernel], tuple[Setup, Surveyor]] = {}
    for number in sorted(set(range(len(cases))).difference(numbers)):
        problem, kernel, functor = cases[number]
        try:
            if (problem, kernel) not in setups:
                setup = kernel.setup(problem)
                setups[problem, kernel] = setup, Surveyor(setup, kernel.config.cluster)
            setup, surveyor = setups[problem, kernel]
            survey = surveyor.survey(checked(Schedule(functor, setup), trusted))
            # Its schedule is that of any split-K.
            if kernel.config.parallel_split_k and survey.work.splits > 1:
                survey = survey._replace(work=survey.work._replace(balances=0.0, gathers=1.0))
            surveys[number] = survey
        except SwizzleError as error:
            refusals[number] = error
    if surveys:
        cta = stacked([ctas[cases[number].kernel] for number in surveys])
        parts.append(launches_of(cta, [*surveys.values()]))
    if len(parts) < 2:
        return parts[0] if parts else None, refusals
    return some_of(joined(parts), np.argsort([*numbers, *surveys])), refusals


def checked(schedule: Schedule, trusted: Collection[Functor] = ()) -> Schedule:
    if findings := launch_findings(schedule):
        raise InputError(findings[0].message)
    if fault := schedule._model.known_fault():
        raise DropsTilesError(f"In {schedule.functor.name}, {fault}")
    if schedule.functor not in trusted and (fault := fault_of(schedule)):
        raise PluginError(f"{schedule.functor.name} fails verification: {fault}")
    return schedule


def _in_closed_form(
    cases: Sequence[Case], ctas: Mapping[Kernel, Cta], trusted: Collection[Functor]
) -> Iterator[tuple[list[int], Launches]]:
    """The dense problems together, and each grouped one by itself."""
    # By identity, since a problem of many groups is slow to hash.
    distinct = {id(case.problem): case.problem for case in cases}
    plain = {key for key, problem in distinct.items() if _is_plain(problem)}
    rasters = {
        number: raster
        for number, case in enumerate(cases)
        if id(case.problem) in plain and (raster := _raster(case))
    }
    astray = strays([cases[number] for number in rasters], trusted)
    batches: dict[int | None, list[int]] = defaultdict(list)
    for number in rasters:
        problem, _, functor = cases[number]
        if functor not in astray:
            batches[id(problem) if problem._grouped else None].append(number)
    for members in batches.values():
        problems = [cases[number].problem for number in members]
        is_one = all(problem is problems[0] for problem in problems)
        requests = {kernel: request_of(kernel) for kernel in {cases[at].kernel for at in members}}
        launches = planned(
            stacked([ctas[cases[number].kernel] for number in members]),
            stacked([requests[cases[number].kernel] for number in members]),
            stacked([rasters[number] for number in members]),
            sizes_of(problems[:1] if is_one else problems),
            problems[0].dtypes,
        )
        yield members, launches


def _is_plain(problem: Problem) -> bool:
    return type(problem) in (GemmProblem, GroupedProblem) and is_ordinary(problem)


def _raster(case: Case) -> Raster | None:
    """The order's bands, if the closed form serves this kernel."""
    problem, kernel, functor = case
    if not (kernel.has_closed_form and (raster := raster_of(functor))):
        return None
    if kernel.departs_from_bands(problem, functor):
        return None
    if not problem._grouped or kernel.has_grouped_closed_form:
        return raster
    if not raster.pads:
        return None
    if not kernel.options._version.swizzles_groups:
        return raster._replace(width=1)
    # With host shapes, only the schedule can say whether the swizzle's padding drops tiles.
    return raster if raster.width == 1 or kernel.options.host_shapes is False else None


def strays(cases: Sequence[Case], trusted: Collection[Functor] = ()) -> set[Functor]:
    """The plugins' orders that, on some case's grid, are not the bands that they seemed."""
    grids: dict[TileOrder, set[tuple[int, int]]] = defaultdict(set)
    for case in cases:
        if isinstance(case.functor, TileOrder) and case.functor not in trusted:
            grids[case.functor] |= _grids(case)
    return {order for order, own in grids.items() if not keeps_to_bands(order, *np.array([*own]).T)}


def _grids(case: Case) -> set[tuple[int, int]]:
    """The rows and columns of clusters that its order is given."""
    problem, kernel, _ = case
    (tile_m, tile_n, _), (height, width) = kernel.tile, kernel.config.cluster
    sizes = {(n, m) if kernel.transposed else (m, n) for m, n, *_ in problem._gemms if m}
    return {(ceil_div(m, tile_m * height), ceil_div(n, tile_n * width)) for m, n in sizes}
