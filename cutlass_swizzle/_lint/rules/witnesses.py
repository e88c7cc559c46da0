"""Finding sizes at which a claim fails, by evaluating the index arithmetic. No solver is asked."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..symbolic.evaluation import Evaluation
from ..symbolic.terms import Atom, Cond, Node, Term
from .samples import Samples, Sizes

UNITS_AN_INSTANCE = 3000  # of the budget
_POINTS = 3000
_USUAL_SIZES = 16, 64, 128, 1
_INSTANCES = 600
_MOST_GRID, _ALL_GRIDS = 2_000_000, 6_000_000  # points, of one instance and of all
_WHOLE = 2**20  # a variable's place in its extent is counted in so many parts


class Point(NamedTuple):
    """One program, lane and iteration of one launch, in Python's exact integers."""

    sizes: Sizes
    evaluate: Evaluation


def failing_point(samples: Samples, fault: Cond, is_large: bool) -> Point | None:
    """With sizes that meet most wishes, and cannot be made smaller one at a time."""
    sizes = samples.drawn(_POINTS, is_large)
    count = len(next(iter(sizes.values()))) if sizes else _POINTS
    rng = np.random.default_rng(1)
    variables = sorted((x for x in fault.atoms if x.variables == {x}), key=lambda each: each.name)
    places = {each: rng.choice([0, _WHOLE, _WHOLE, -1], count) for each in variables if each.extent}
    places = {x: np.where(at < 0, rng.integers(0, _WHOLE, count), at) for x, at in places.items()}

    def holds(sizes: Sizes, places: dict[Atom, Any]) -> tuple[Any, Evaluation]:
        def value(each: Atom, evaluate: Evaluation) -> Any:
            if each in places:
                return (evaluate(each.extent) - 1) * places[each] // _WHOLE
            return 0 if each.extent else None  # it cancels in the fault, but a message may show it

        evaluate = samples.at(sizes, value)
        found = evaluate(fault)
        for each in places:
            found = found & (evaluate(each.extent) > 0)
        return found, evaluate

    def is_witness(sizes: Sizes, places: dict[Atom, Any]) -> bool:
        return bool(holds(sizes, places)[0] and samples.accepts(sizes))

    hits = np.flatnonzero(np.broadcast_to(holds(sizes, places)[0], count))
    cost = np.broadcast_to(samples.elements(sizes), count)[hits]
    found = []
    for at in (
        hits[np.lexsort((cost, _unmet(samples, sizes, count)[hits]))[:3]] if len(hits) else ()
    ):
        own, where = ({x: int(y[at]) for x, y in each.items()} for each in (sizes, places))
        if is_witness(own, where):
            for each in where:
                where = where | {each: _WHOLE} if is_witness(own, where | {each: _WHOLE}) else where
            own = _polished(own, functools.partial(is_witness, places=where), samples)
            found.append(Point(own, holds(own, where)[1]))
    return min(
        found,
        key=lambda x: (_unmet(samples, x.sizes, 1)[0], samples.elements(x.sizes)),
        default=None,
    )


def _unmet(samples: Samples, sizes: Sizes, count: int) -> Any:
    evaluate = samples.at(sizes)
    return sum((evaluate(each) ^ True for each in samples.wishes), np.zeros(count, int))


def _polished(sizes: Sizes, is_witness: Callable[[Sizes], bool], samples: Samples) -> Sizes:
    def keeps(wishes: list[Cond], trial: Sizes) -> bool:
        return all(map(samples.at(trial), wishes)) and is_witness(trial)

    met = [*filter(samples.at(sizes), samples.wishes)]
    for wish in [each for each in samples.wishes if each not in met]:
        free = (x for x in sorted(wish.inputs) if x in sizes and not samples.is_kept(x))
        trials = (sizes | {x: n} for x in free for n in _USUAL_SIZES if x.low <= n <= x.high)
        if better := next((x for x in trials if keeps([*met, wish], x)), None):
            sizes, met = better, [*met, wish]
    return _shrunk(sizes, functools.partial(keeps, met), samples)


def _shrunk(sizes: Sizes, is_witness: Callable[[Sizes], bool], samples: Samples) -> Sizes:
    for each in sorted(sizes, key=lambda each: -sizes[each]):
        if samples.is_kept(each):
            continue
        low = min(max(each.low, 1), sizes[each])
        # Steps that are powers of 2 keep it a multiple of a block, as a fault may need.
        steps = [sizes[each] - low, *(1 << x for x in reversed(range(sizes[each].bit_length())))]
        for step in steps:
            if 0 < step <= sizes[each] - low and is_witness(sizes | {each: sizes[each] - step}):
                sizes = sizes | {each: sizes[each] - step}
    return sizes


class Grid(NamedTuple):
    """Every point of some variables at which a guard holds."""

    evaluate: Evaluation
    is_active: Any

    def values(self, term: Node) -> Any:
        return np.broadcast_to(self.evaluate(term), self.is_active.shape)[self.is_active]


class TooLarge(Exception):
    pass


def every_point(samples: Samples, sizes: Sizes, variables: Sequence[Atom], guard: Cond) -> Grid:
    extents: dict[Atom, Any] = {}
    axes = sorted({x for each in variables for x in each.atoms if x.variables == {x}} - {*sizes})
    lengths = [1] * len(axes)

    def value(each: Atom, evaluate: Evaluation) -> Any:
        if each not in axes:
            return None
        extents[each] = evaluate(each.extent)
        lengths[at := axes.index(each)] = int(np.max(extents[each], initial=0))
        if math.prod(max(1, each) for each in lengths) > _MOST_GRID:
            raise TooLarge
        return np.arange(lengths[at]).reshape([-1 if x is each else 1 for x in axes])

    evaluate, is_active = samples.at(sizes, value), np.True_
    for each in axes:
        evaluate(each)
    if 0 in lengths:
        return Grid(evaluate, np.zeros(lengths, bool))
    for each in axes:
        if np.ndim(extents[each]):
            is_active = is_active & (evaluate(each) < extents[each])
    return Grid(evaluate, np.broadcast_to(is_active & evaluate(guard), lengths))


def small_instances(
    samples: Samples, variables: Sequence[Atom], watched: Sequence[Term], inner: Sequence[Atom] = ()
) -> Iterator[Sizes]:
    """The smallest first, each with other extents or other remainders than those before it.

    Only the points of `variables` are costly. The `inner` ones are gone through for a few of them.
    """
    sizes = samples.drawn(_INSTANCES, is_large=False)
    count = len(next(iter(sizes.values()))) if sizes else 1
    evaluate = samples.at(sizes, lambda each, _: 0 if each.variables else None)
    extents = [np.broadcast_to(evaluate(x.extent), count) for x in variables if x.extent]
    points = np.prod([np.ones(count), *(np.maximum(each, 1.0) for each in extents)], axis=0)
    variables = [*variables, *inner]
    extents += [np.broadcast_to(evaluate(x.extent), count) for x in inner if x.extent]
    counts = {
        x for each in variables for x in each.atoms if x.op in ("div", "where") and x.is_uniform
    }
    widths = (each.high + 1 for each in variables if each.op == "lane" and each.extent)
    units = [min(each, 2**62) for each in widths] or [1]  # as NumPy can hold them
    marks = [*extents, *map(evaluate, sorted(counts))]
    marks += [
        np.sign(evaluate(each) % unit) + 2 * (evaluate(each) > 1) + 4 * (evaluate(each) > unit)
        for each in watched
        for unit in {*units}
    ]
    kinds = np.array([np.broadcast_to(each, count) for each in (*marks, 0)]).T
    seen, spent = set(), 0.0
    for at in np.lexsort((np.broadcast_to(samples.elements(sizes), count), points)):
        if (kind := kinds[at].tobytes()) not in seen:
            seen.add(kind)
            if (spent := spent + points[at] + 20_000) > _ALL_GRIDS * 2 or points[at] > _MOST_GRID:
                return
            yield {each: int(values[at]) for each, values in sizes.items()}
