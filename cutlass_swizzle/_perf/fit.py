"""Fitting the constants to measurements: least squares on logarithms, which keeps them positive."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._base.arrays import FloatArray, IntArray
from .._base.errors import optional_module
from .._hardware.constants import PipelineConstants, TrafficConstants
from .correction import corrected_duration
from .dram_traffic import traffic_of
from .launches import Card, Launches, joined, some_of, taken

_Constants = TypeVar("_Constants", TrafficConstants, PipelineConstants)
OUTLIER = 0.03  # errors past this count by their size, not by its square
SHARED_ERROR_FORGIVEN = 0.7  # an error that all rivals share changes no pick
_MOST_TIMINGS = 12_000  # of one pipeline; more would only slow the fit
_LEAST_WEIGHT = 0.05
_COUNT_WEIGHT = 2.0
_RARELY_COUNTED = ("drift_ragged", "drift_room", "drift_teams")
_MERGING = (
    *("neighbour_reach", "reach_power", "blocks_to_meet"),
    *("ragged_failures", "drift_failures", "drift_iterations", "miss_bond"),
)
_ORDERS_WEIGHT = 6
_WIDEST_SHIFT = 5.0


class Measured(NamedTuple):
    launches: Launches
    card: Card
    values: FloatArray  # seconds, or bytes read from DRAM
    case: IntArray  # the same number for launches that are rivals on one problem
    kernel: IntArray  # the same for launches that differ only in their order

    def some(self, index: IntArray) -> Measured:
        launches, card = some_of(self.launches, index), taken(self.card, index)
        return Measured(launches, card, self.values[index], self.case[index], self.kernel[index])

    @property
    def behind(self) -> FloatArray:
        """Each time over the least of its case."""
        least = np.full(self.case.max() + 1, np.inf)
        np.minimum.at(least, self.case, self.values)
        return np.asarray(self.values / least[self.case])


def folds_of(
    sets: Sequence[Measured], of_shapes: int, of_tiles: int
) -> list[tuple[IntArray, IntArray]]:
    """For each set, the parts to keep out of a fit. All kernels with one tile fall together,
    whatever their cluster, stages or scheduler; and so do all problems of one size.
    """
    cta, job, *_ = joined([each.launches for each in sets])
    shapes = np.rint(job.c_bytes / job.c_size), np.rint(job.k)
    tiles = cta.tile_m, cta.tile_n, cta.tile_k * job.a_size
    ends = np.cumsum([len(each.values) for each in sets])[:-1]
    shape, tile = (
        np.split(np.unique(keys, axis=1, return_inverse=True)[1].ravel() % count, ends)
        for keys, count in ((shapes, of_shapes), (tiles, of_tiles))
    )
    return list(zip(shape, tile, strict=True))


class Constants(NamedTuple):
    traffic: TrafficConstants
    pipelines: dict[str, PipelineConstants]


def seconds_of(timed: Measured, constants: Constants, pipeline: str) -> FloatArray:
    traffic = traffic_of(timed.launches, timed.card, constants.traffic)
    own = constants.pipelines[pipeline]
    return np.asarray(
        corrected_duration(timed.launches, traffic, timed.card, own, pipeline).seconds
    )


def fitted(
    timed: Mapping[str, Measured],
    counted: Measured | None,
    start: Constants,
    anchor: float,
) -> Constants:
    """`anchor` is the error that it costs to move a constant from `start` by a factor of e.

    Traffic goes first, on the DRAM counts. What those seldom show then gets a turn on the times.
    """
    samples = {name: _contenders(measured) for name, measured in timed.items()}
    traffic, pipelines = start.traffic, dict(start.pipelines)

    def count_errors(constants: TrafficConstants) -> FloatArray:
        assert counted
        reads = traffic_of(counted.launches, counted.card, constants).reads
        return np.asarray(np.log(reads / counted.values))

    def all_errors(constants: TrafficConstants) -> FloatArray:
        both = Constants(constants, pipelines)
        errors = [_errors(each, seconds_of(each, both, name)) for name, each in samples.items()]
        return np.concatenate([*errors, _COUNT_WEIGHT * count_errors(constants)])

    def fit_pipelines(steps: int) -> None:
        for name, sample in samples.items():
            errors = _time_errors(sample, traffic, name)
            pipelines[name] = _least(errors, pipelines[name], start.pipelines[name], anchor, steps)

    if counted:
        traffic = _least(count_errors, traffic, start.traffic, anchor, steps=20)
        fit_pipelines(steps=8)
        traffic = _least(all_errors, traffic, start.traffic, anchor, 8, only=_RARELY_COUNTED)
    fit_pipelines(steps=16)
    return Constants(traffic, pipelines)


def with_merging_refitted(
    constants: Constants, timed: Measured, orders: Measured, pipeline: str, anchor: float
) -> Constants:
    """Refits how L2 merges requests, with more weight on `orders`, of a kernel that L2 limits.

    Few kernels of a sweep are limited so, and by themselves they leave these constants loose.
    """
    of_all, of_orders = (
        _time_errors(each, constants.traffic, pipeline) for each in (_contenders(timed), orders)
    )
    first = constants.pipelines[pipeline]

    def errors(c: PipelineConstants) -> FloatArray:
        return np.concatenate([of_all(c), np.tile(of_orders(c), _ORDERS_WEIGHT)])

    own = _least(errors, first, first, anchor, steps=12, only=_MERGING)
    return Constants(constants.traffic, constants.pipelines | {pipeline: own})


def with_refitted(
    constants: Constants, timed: Measured, pipeline: str, names: Collection[str], anchor: float
) -> Constants:
    """Refits only the constants that are named."""
    first, errors = constants.pipelines[pipeline], _time_errors(timed, constants.traffic, pipeline)
    own = _least(errors, first, first, anchor, steps=30, only=names)
    return Constants(constants.traffic, constants.pipelines | {pipeline: own})


def _contenders(timed: Measured) -> Measured:
    """Only those near the fastest decide a pick, so one far behind is less often drawn."""
    weight = np.maximum(timed.behind**-4.0, _LEAST_WEIGHT)
    weight /= np.sqrt(np.bincount(timed.case))[timed.case]
    count = min(len(weight), _MOST_TIMINGS)
    drawn = np.random.default_rng(0).choice(len(weight), count, False, weight / weight.sum())
    return timed.some(np.sort(drawn))


def _time_errors(
    timed: Measured, constants: TrafficConstants, pipeline: str
) -> Callable[[PipelineConstants], FloatArray]:
    launches, card = timed.launches, timed.card
    traffic = traffic_of(launches, card, constants)

    def errors(c: PipelineConstants) -> FloatArray:
        return _errors(timed, corrected_duration(launches, traffic, card, c, pipeline).seconds)

    return errors


def _errors(timed: Measured, seconds: FloatArray) -> FloatArray:
    errors, case = np.log(seconds / timed.values), timed.case
    shared = np.bincount(case, errors) / np.maximum(np.bincount(case), 1)
    return np.asarray(errors - SHARED_ERROR_FORGIVEN * shared[case])


def _least(
    errors: Callable[[_Constants], FloatArray],
    first: _Constants,
    anchored_at: _Constants,
    anchor: float,
    steps: int,
    only: Collection[str] | None = None,
) -> _Constants:
    # A constant that these measurements say nothing about stays as it is.
    usual = errors(first)
    names = [
        name
        for name, value in first
        if only is None or name in only
        if not np.array_equal(errors(first.model_copy(update={name: 1.1 * value})), usual)
    ]
    base, start = (np.log([getattr(each, n) for n in names]) for each in (anchored_at, first))

    def constants(shift: FloatArray, digits: int = 17) -> _Constants:
        values = (float(f"{value:.{digits}g}") for value in np.exp(base + shift))
        return first.model_copy(update=dict(zip(names, values, strict=True)))

    if not names:
        return first
    solution: Any = optional_module("scipy.optimize", "calibrate").least_squares(
        # From zero, since that is what makes SciPy's first steps of a sensible length.
        lambda step: np.concatenate(
            [errors(constants(start - base + step)), anchor * (start - base + step)]
        ),
        np.zeros(len(names)),
        bounds=(-_WIDEST_SHIFT, _WIDEST_SHIFT),
        loss="soft_l1",
        f_scale=OUTLIER,
        max_nfev=steps,
    )
    return constants(start - base + solution.x, 3)
