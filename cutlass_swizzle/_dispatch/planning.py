"""`dispatch_table()`: from a workload and a budget to a table."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field

from .._base.arrays import FloatArray
from .._base.errors import InputError, LimitError, SwizzleError, warn
from .._base.validated import Validated, Whole
from .._families.config import Config
from .._families.discovery import kernel_family
from .._hardware.devices import DeviceLike, get_device
from .._kernels.kernel import kernel_class
from .._problems.description import describe_operands
from .._problems.gemm import GemmProblem
from .._problems.kinds import ProblemLike, as_problem
from .._search.choose import Chooser, usual_device
from .._workloads.shape_file import Shape
from .candidates import Candidates, Launch
from .records import (
    LAUNCH_FIELDS,
    Build,
    Layer,
    Loss,
    Range,
    m_multiple_of,
    operands_of,
    options_of,
)
from .samples import Samples, spread
from .selection import best_sets, serving
from .table import DispatchTable

MAX_PROBLEMS = 10_000
_MAX_BUDGET = 64
_PREDICTED = "The losses are predicted. Only headers of sm90 kernels have been run on a GPU."


class _Options(Validated):
    model_config = ConfigDict(title="option")

    budget: Annotated[Whole, Field(ge=1, le=_MAX_BUDGET)]
    kernel: Annotated[str, BeforeValidator(kernel_family)] | None


def dispatch_table(
    shapes: Iterable[Shape | ProblemLike],
    *,
    budget: int = 8,
    device: DeviceLike | None = None,
    kernel: str | None = None,
) -> DispatchTable:
    """At most `budget` CUTLASS kernels for a workload, and the ranges of M that each serves.

    `shapes` is what `read_shapes` gives, or problems. Each N and K is served from its least M to
    its greatest. A shape that a table cannot hold is left out, with a warning.
    """
    asked = _Options(budget=budget, kernel=kernel)
    if asked.kernel and not kernel_class(asked.kernel).goes_in_headers:
        raise InputError(f"A dispatch table holds CUTLASS's kernels, not {asked.kernel}'s.")
    card = get_device(usual_device([asked.kernel]) if device is None else device)
    options: dict[str, Any] = {"device": card, "kernel": asked.kernel}
    layers, left_out = _layers_of(_as_shapes(shapes), Chooser(first_only=True, **options))
    candidates = Candidates([each for layer in layers for each in layer.problems()], options)
    weights = np.concatenate([spread(layer.listed, layer.ms) for layer in layers])
    listed = np.array([layer.listed.get(m, 0) for layer in layers for m in layer.ms])

    times = candidates.as_picked()
    promising = _kernel_sets(times, candidates.free, weights, asked.budget)
    times = candidates.in_every_launch(set().union(*promising))
    free = np.min([candidates.free, *times.values()], axis=0)
    losses, served = {}, list[Launch]()
    for kernels in _kernel_sets(times, free, weights, asked.budget):
        served = _served({it: row for it, row in times.items() if it[0] in kernels}, layers)
        seconds = np.array([times[launch][column] for column, launch in enumerate(served)])
        count = len({build for build, _ in served})
        losses[count] = _loss(count, seconds, free, weights, listed)
    configs = dict(reversed(served))  # each kernel as it is first launched
    numbers = {build: at for at, build in enumerate(dict(served))}
    remaining = iter(served)
    return DispatchTable(
        format_version=2,
        device=card.name,
        kernels=tuple(configs[build] for build in numbers),
        layers=tuple(_layer(each, remaining, numbers) for each in layers),
        losses=tuple(losses.values()),
        left_out=tuple(left_out),
        caveats=(*candidates.caveats(), _PREDICTED),
    )


def _as_shapes(given: Iterable[Shape | ProblemLike]) -> Iterator[Shape]:
    is_one = isinstance(given, str | os.PathLike | Mapping | Shape | Validated)
    if is_one or not isinstance(given, Iterable):
        raise InputError("shapes takes a list of problems, or what read_shapes(path) gives.")
    for number, each in enumerate(given, 1):
        if isinstance(each, Shape):
            yield each
        else:
            problem: Any = as_problem(each)
            yield Shape(problem, 1.0, "", f"shape {number}")


def _layers_of(shapes: Iterable[Shape], chooser: Chooser) -> tuple[list[Samples], list[str]]:
    """Also what is left out: each reason once, with the shapes that it is true of."""
    layers: dict[tuple[object, ...], Samples] = {}
    obstacles: dict[object, str | None] = {}
    refused: dict[str, list[Shape]] = {}
    for shape in shapes:
        problem = shape.problem
        if not isinstance(problem, GemmProblem):
            refused.setdefault("A table holds dense and batched GEMMs only.", []).append(shape)
            continue
        key = problem.n, problem.k, problem.batch, operands_of(problem)
        if key not in obstacles:
            obstacles[key] = _obstacle(problem, chooser)
        if not (reason := obstacles[key]) and problem.m % (multiple := m_multiple_of(problem)):
            reason = f"With a column-major A or C, M must be a multiple of {multiple}."
        if reason:
            refused.setdefault(reason, []).append(shape)
            continue
        layer = layers.setdefault(key, Samples(problem))
        layer.listed[problem.m] += shape.weight
        layer.names |= dict.fromkeys(filter(None, [shape.name]))
    left_out = [f"{_some(alike)}: {reason}" for reason, alike in refused.items()]
    if not any(any(layer.listed.values()) for layer in layers.values()):
        raise InputError(" ".join(["No shape with any weight can go in a table.", *left_out]))
    if sum(len(layer.ms) for layer in layers.values()) > MAX_PROBLEMS:
        raise LimitError(
            f"These layers have over {MAX_PROBLEMS:,} values of M to weigh. Split them."
        )
    for each in left_out:
        warn(f"Left out of the table: {each}")
    return list(layers.values()), left_out


def _obstacle(problem: GemmProblem, chooser: Chooser) -> str | None:
    try:
        aligned = problem.model_copy(update={"m": m_multiple_of(problem)})
        picks = chooser.picks(aligned)
    except SwizzleError as error:
        return str(error)
    if kernel_class(picks[0].config.kernel).goes_in_headers:
        return None
    return f"No CUTLASS kernel takes it: {describe_operands(problem)}."


def _some(shapes: Sequence[Shape]) -> str:
    names = list(dict.fromkeys(shape.name or shape.place for shape in shapes))
    more = f" and {len(names) - 4} more" if len(names) > 4 else ""
    return ", ".join(names[:4]) + more


def _kernel_sets(
    times: Mapping[Launch, FloatArray], free: FloatArray, weights: FloatArray, budget: int
) -> list[set[Build]]:
    """The best set of each size that can run every problem."""
    fastest: dict[Build, FloatArray] = {}
    for (build, _), row in times.items():
        fastest[build] = np.minimum(row, fastest.get(build, row))
    builds, ratios = list(fastest), np.array(list(fastest.values())) / free
    sets = best_sets(ratios, weights, budget)
    if whole := [rows for rows in sets if np.isfinite(ratios[rows].min(axis=0)).all()]:
        return [{builds[row] for row in rows} for rows in whole]
    raise InputError(
        f"A budget of {budget} is too small: each kind of types, layouts and alignment in this "
        "workload needs a kernel of its own. Raise the budget."
    )


def _served(times: Mapping[Launch, FloatArray], layers: Sequence[Samples]) -> list[Launch]:
    ends = np.cumsum([len(layer.ms) for layer in layers])
    launches, parts = list(times), np.split(np.array(list(times.values())), ends[:-1], axis=1)
    return [launches[row] for part in parts for row in serving(part)]


def _loss(
    kernels: int, seconds: FloatArray, free: FloatArray, weights: FloatArray, listed: FloatArray
) -> Loss:
    ratios = {
        "mean": np.exp(np.average(np.log(seconds / free), weights=weights)),
        "total": (listed @ seconds) / (listed @ free),
        "worst": (seconds / free).max(),
    }
    return Loss(kernels=kernels, **{name: round(float(it) - 1, 4) for name, it in ratios.items()})


def _layer(samples: Samples, served: Iterator[Launch], numbers: Mapping[Build, int]) -> Layer:
    """Takes its own launches from `served`. Each also serves the M just below its own."""
    problem, ranges, first = samples.problem, [], min(samples.listed)
    pairs = zip(samples.ms, served, strict=False)
    for (build, config), run in itertools.groupby(pairs, key=lambda pair: pair[1]):
        *_, (last, _) = run
        ranges.append(Range(first_m=first, last_m=last, kernel=numbers[build], **_launch(config)))
        first = last + 1
    return Layer(
        names=tuple(samples.names),
        n=problem.n,
        k=problem.k,
        batch=problem.batch,
        operands=operands_of(problem),
        options=options_of(problem),
        m_multiple=m_multiple_of(problem),
        ranges=tuple(ranges),
    )


def _launch(config: Config) -> dict[str, Any]:
    return {name: getattr(config, name) for name in LAUNCH_FIELDS}
