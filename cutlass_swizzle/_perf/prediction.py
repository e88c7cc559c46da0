"""One launch's prediction, and the part of it in which two launches differ most."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.arrays import FloatArray
from .breakdown import breakdown_of, limit_of
from .duration import Terms
from .launches import Launches
from .model import ModelOutput

_TOTALS = 4  # a Prediction's fields before its terms


class Prediction(NamedTuple):
    """`limit` and `breakdown` are worked out when asked for, so a search does not pay for them."""

    seconds: float
    reads: float
    requested: float
    wasted_work: float
    terms: FloatArray  # two numbers for each field of `Terms`: the full waves', and the last's

    @property
    def limit(self) -> str:
        return limit_of(Terms(*self.terms.reshape(-1, 2)))

    @property
    def breakdown(self) -> dict[str, float]:
        """Seconds by cause. They add up to the time, before any rounding."""
        terms = Terms(*self.terms.reshape(-1, 2))
        useful_mma = terms.iterations @ (terms.ctas_per_sm * terms.mma) * (1 - self.wasted_work)
        return breakdown_of(terms, useful_mma)


def prediction_table(launches: Launches, output: ModelOutput, sms: int) -> FloatArray:
    """A column for each launch, with the numbers of its `Prediction`."""
    (cta, job, *_), (traffic, (seconds, terms, iterations)) = launches, output
    useful_iterations = job.batch * job.m * job.n * job.k / (cta.tile_m * cta.tile_n * cta.tile_k)
    wasted_work = np.maximum(0, 1 - useful_iterations / (iterations * sms))
    columns = np.empty((_TOTALS + 2 * len(terms), launches.size))
    columns[:_TOTALS] = seconds, traffic.reads, traffic.requested, wasted_work
    for rows, term in zip(columns[_TOTALS:].reshape(len(terms), 2, -1), terms, strict=True):
        rows[...] = term
    return columns


def predictions(columns: FloatArray) -> list[Prediction]:
    return list(map(Prediction, *columns[:_TOTALS].tolist(), columns[_TOTALS:].T))


def cause(best: Prediction, rival: Prediction) -> str:
    """What follows "since": the part that differs most, and the next if that is under half."""
    own, other = best.breakdown, rival.breakdown
    gains = {name: other[name] - own[name] for name in own}
    names = sorted(gains, key=gains.__getitem__, reverse=True)[:2]
    if gains[names[0]] >= (rival.seconds - best.seconds) / 2:
        del names[1:]
    digits = 1 if gains[names[-1]] > 0.5e-6 else 2
    clauses = [
        f"{name} ({own[name] * 1e6:,.{digits}f} us against {other[name] * 1e6:,.{digits}f})"
        for name in names
    ]
    said = f"it spends less on {' and on '.join(clauses)}"
    if {"DRAM", "L2 bandwidth", "load latency"} & {*names} and best.reads < 0.97 * rival.reads:
        said += f". It reads {best.reads / 1e6:,.1f} MB from DRAM against {rival.reads / 1e6:,.1f}"
    return said
