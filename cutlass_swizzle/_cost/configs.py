"""From whole configurations to launches: in closed form where that is exact, else by schedule."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._base.errors import InputError, SwizzleError
from .._base.integers import ceil_div
from .._check.limits import device_findings, launch_findings
from .._families.config import Config
from .._families.kernels import FAMILIES, KernelFamily, no_clusters
from .._families.options import Options, options_of
from .._functors.tile_order import TileOrder
from .._hardware.devices import Device
from .._problems.gemm import GemmProblem
from .._problems.grouped import GroupedProblem
from .._problems.kinds import Matmul
from .._schedule.functor import Functor
from .._schedule.schedule import Schedule
from .._schedule.schedulers.sm90_static import resident_blocks
from .._schedule.setup import Setup, make_setup
from .accounts import Account, accounts, ledger
from .blocks import Kernel, Needs, block_of, build_of, sm_peak
from .dealing import DECOMPOSITIONS, Request
from .launches import Block, Launches, joined, some_of, stacked
from .model import CostModel
from .planning import Raster, Sizes, dense_sizes, grouped_sizes, planned
from .rasters import keeps_to_bands, raster_of
from .survey import Surveyor, kernel_of, launches_of
from .vouching import fault_of

_BUILDS_FIELDS = ("stages", "warps", "swap_ab", "extended_mma")
# Below these no launch comes near a limit of CUDA's or of an int32, even in 64 x 8 tiles.
_ORDINARY_SIDE, _ORDINARY_BATCH, _ORDINARY_OUTPUTS = 500_000, 8000, 2**34


class Compiled(NamedTuple):
    """A `Config` but for its order, as it would be built for one device and one kind of problem."""

    config: Config
    family: KernelFamily
    options: Options
    kernel: Kernel
    needs: Needs
    block: Block
    request: Request


class Case(NamedTuple):
    problem: Matmul
    compiled: Compiled
    functor: Functor


def compiled_for(
    config: Config, problem: Matmul, device: Device, **launch_options: object
) -> Compiled:
    """Raises for options that do not go together. What cannot be built has `needs.obstacle`."""
    family = FAMILIES[config.kernel]
    build = build_of(family)
    for name in _BUILDS_FIELDS:
        if (value := getattr(config, name)) and name not in build.fields:
            raise InputError(f"A {family.name} kernel has no {name}, so leave {name}={value} out.")
    options = options_of(config, **launch_options)
    setup = _setup(config, problem, device, options)
    kernel = kernel_of(setup)._replace(
        stages=config.stages, warps=config.warps, extended_mma=config.extended_mma
    )
    needs = build.needs(kernel, device)
    needs = needs._replace(obstacle=_launch_obstacle(setup) or needs.obstacle)
    if family.occupancy is None:
        if options.occupancy is None:
            options = options.model_copy(update={"occupancy": needs.occupancy})
        needs = needs._replace(occupancy=options.occupancy or 1)
    slots = device.sm_count * needs.occupancy
    request = Request(
        slots=resident_blocks(setup) if family.largest_cluster else slots,
        persistent=float(setup._scheduler.dispatch != "one_each"),
        decomposition=DECOMPOSITIONS.index(options.decomposition),
        splits=config.split_k,
        swapped=float(config.swap_ab or setup.transposed),
    )
    block = block_of(kernel, needs, sm_peak(device, problem.dtypes))
    return Compiled(config, family, options, kernel, needs, block, request)


def kernel_key(config: Config) -> tuple[object, ...]:
    """The same for configurations that differ only in their order, and so share a `Compiled`."""
    return tuple(value for name, value in vars(config).items() if name != "functor")


def _setup(config: Config, problem: Matmul, device: Device, options: Options) -> Setup:
    if not config.swap_ab:
        return make_setup(problem, config.kernel, device, options)
    exchanged = problem.model_copy(update={"m": problem.n, "n": problem.m})
    setup = make_setup(exchanged, config.kernel, device, options)
    return dataclasses.replace(setup, problem=problem, transposed=True)


def schedule_of(case: Case, device: Device) -> Schedule:
    """Its tiles count along the problem's own M and N, even if the kernel swaps them."""
    problem, compiled, functor = case
    return Schedule(functor, _setup(compiled.config, problem, device, compiled.options))


def setup_as_built(config: Config, problem: Matmul, device: Device) -> Setup:
    """With the occupancy that the kernel's block allows, and any swap of A and B."""
    return _setup(config, problem, device, compiled_for(config, problem, device).options)


def fixed_inputs_of(
    config: Config, functor: Functor, problem: Matmul, device: Device
) -> dict[str, int]:
    """What the kernel's text has to tell its order, for the order to run as it is predicted."""
    if not functor._fixed_inputs:
        return {}
    return functor._fixed_inputs_in(setup_as_built(config, problem, device))


def _launch_obstacle(setup: Setup) -> str | None:
    family, size = setup._family, setup.cluster[0] * setup.cluster[1]
    if size > max(1, family.largest_cluster):
        return no_clusters(family)
    return next((finding.message for finding in device_findings(setup)), None)


def sizes_of(problems: Sequence[Matmul]) -> Sizes:
    """Of dense problems, or of one grouped problem."""
    if isinstance(problems[0], GroupedProblem):
        return grouped_sizes(problems[0])
    return dense_sizes([each for each in problems if isinstance(each, GemmProblem)])


def is_ordinary(problem: Matmul) -> bool:
    m, n, k = problem.gemm_size
    batch = problem.batch if isinstance(problem, GemmProblem) else problem.groups
    is_small = max(m, n, k) < _ORDINARY_SIDE and m * n * batch < _ORDINARY_OUTPUTS
    return is_small and batch < _ORDINARY_BATCH


class Outcome(NamedTuple):
    launches: Launches | None  # of the cases that are not refused, in their order
    refusals: dict[int, str]  # by the case's number


def outcomes_of(
    cases: Sequence[Case], model: CostModel, trusted: Collection[Functor] = ()
) -> list[Account | str]:
    """For each, its prediction or why it cannot run. They are of one element type."""
    families: dict[str, list[int]] = {}
    for number, case in enumerate(cases):
        families.setdefault(case.compiled.family.name, []).append(number)
    found: dict[int, Account | str] = {}
    for name, numbers in families.items():
        launches, refusals = launches_of_cases([cases[at] for at in numbers], model.device, trusted)
        found.update((numbers[at], reason) for at, reason in refusals.items())
        if launches:
            prediction = model.predict(launches, build_of(FAMILIES[name]).pipeline)
            running = [number for number in numbers if number not in found]
            columns = ledger(launches, prediction, model.device.sm_count)
            found.update(zip(running, accounts(columns), strict=True))
    return [found[number] for number in range(len(cases))]


def launches_of_cases(
    cases: Sequence[Case], device: Device, trusted: Collection[Functor] = ()
) -> Outcome:
    """The cases are of one family and one element type."""
    parts, numbers, refusals = [], [], {}
    left = dict(enumerate(cases))
    for members, launches in _in_closed_form(cases):
        parts.append(launches)
        numbers += members
        for number in members:
            del left[number]
    surveyed = []
    for number, case in left.items():
        try:
            schedule = _checked(schedule_of(case, device), trusted)
            survey = Surveyor(schedule.setup, device, case.compiled.kernel).survey(schedule)
        except SwizzleError as error:
            refusals[number] = str(error)
        else:
            surveyed.append((case.compiled.block, survey))
            numbers.append(number)
    if surveyed:
        blocks, surveys = zip(*surveyed, strict=True)
        parts.append(launches_of(stacked(blocks), surveys))
    if len(parts) < 2:
        return Outcome(parts[0] if parts else None, refusals)
    return Outcome(some_of(joined(parts), np.argsort(numbers)), refusals)


def _checked(schedule: Schedule, trusted: Collection[Functor]) -> Schedule:
    if findings := launch_findings(schedule):
        raise InputError(findings[0].message)
    if fault := schedule._model.known_fault():
        raise InputError(fault)
    if schedule.functor not in trusted and (fault := fault_of(schedule)):
        raise InputError(f"{schedule.functor.name} fails verification: {fault}")
    return schedule


def _in_closed_form(cases: Sequence[Case]) -> Iterator[tuple[list[int], Launches]]:
    """The dense problems together, and each grouped one by itself."""
    if not build_of(cases[0].compiled.family).has_closed_form:
        return
    rasters = {number: raster for number, case in enumerate(cases) if (raster := _raster(case))}
    astray = strays([cases[number] for number in rasters])
    batches: dict[int, list[int]] = {}
    for number in (number for number in rasters if id(cases[number]) not in astray):
        problem = cases[number].problem
        batch = id(problem) if isinstance(problem, GroupedProblem) else 0
        batches.setdefault(batch, []).append(number)
    for members in batches.values():
        problems = [cases[number].problem for number in members]
        is_one = all(problem is problems[0] for problem in problems)
        launches = planned(
            stacked([cases[number].compiled.block for number in members]),
            stacked([cases[number].compiled.request for number in members]),
            stacked([rasters[number] for number in members]),
            sizes_of(problems[:1] if is_one else problems),
            problems[0].dtypes,
        )
        yield members, launches


def _raster(case: Case) -> Raster | None:
    problem, compiled, functor = case
    raster = raster_of(functor)
    if raster is None or not is_ordinary(problem):
        return None
    if isinstance(problem, GemmProblem):
        return raster
    if not raster.pads:
        return None
    if not compiled.options._version.swizzles_groups:
        return raster._replace(width=1)
    # With host shapes, only the schedule can say whether the swizzle's padding drops tiles.
    return raster if raster.width == 1 or compiled.options.host_shapes is False else None


def strays(cases: Sequence[Case], trusted: Collection[Functor] = ()) -> set[int]:
    """The ids of the cases whose plugin's order is not, on that grid, the bands that it seemed."""
    by_order: dict[TileOrder, dict[int, set[tuple[int, int]]]] = {}
    for case in cases:
        if isinstance(case.functor, TileOrder) and case.functor not in trusted:
            by_order.setdefault(case.functor, {})[id(case)] = _grids(case)
    return {
        case
        for order, grids in by_order.items()
        if not keeps_to_bands(order, *np.array(list(set().union(*grids.values()))).T)
        for case in grids
    }


def _grids(case: Case) -> set[tuple[int, int]]:
    """The rows and columns of clusters that its order is given."""
    problem, compiled, _ = case
    sizes = (
        {problem.gemm_size[:2]}
        if isinstance(problem, GemmProblem)
        else set(zip(problem.m, problem.n, strict=True))
    )
    (tile_m, tile_n, _), (height, width) = compiled.kernel.tile, compiled.kernel.cluster
    turned = {(n, m) for m, n in sizes} if compiled.request.swapped else sizes
    return {(ceil_div(m, tile_m * height), ceil_div(n, tile_n * width)) for m, n in turned if m * n}
