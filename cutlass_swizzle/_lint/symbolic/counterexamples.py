"""A quick look for values at which a claim fails, which spares the solver a hopeless question."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from .evaluation import Evaluation, NoValue
from .terms import Atom, Cond, remembered

_POINTS = 256
_TRIED = 2  # of those that seem to fail
_LARGEST = 2**40


def has_counterexample(claim: Cond, facts: Sequence[Cond]) -> bool:
    """False says nothing. Arrays wrap round, so a point counts once exact integers confirm it."""
    tests, points = [*facts, ~claim], _points()
    atoms = frozenset[Atom]().union(*(each.atoms for each in tests))
    try:
        fails = np.ones(_POINTS, bool)
        for each in tests:
            fails &= points(each)
        for at in np.flatnonzero(fails)[:_TRIED]:
            exact = Evaluation({x: int(points(x)[at]) for x in atoms if x.name})
            if all(map(exact, tests)) and all(_is_in_range(each, exact) for each in atoms):
                return True
    except NoValue:
        pass
    return False


def _is_in_range(each: Atom, evaluate: Evaluation) -> bool:
    value = evaluate(each)
    return bool(each.low <= value <= each.high) and not (
        each.extent and value >= evaluate(each.extent)
    )


@remembered
def _points() -> Evaluation:
    """Shared by all questions about a kernel, so that a term is evaluated once."""
    return Evaluation({}, _drawn)


def _drawn(each: Atom, evaluate: Evaluation) -> Any:
    """The first half of the points have small sizes. A variable is often at one of its ends."""
    rng = np.random.default_rng(zlib.crc32(each.name.encode()))
    kind, share = rng.random((2, _POINTS))
    if each.extent:
        last = np.maximum(evaluate(each.extent) - 1, 0)
        return np.where(kind < 0.3, 0, np.where(kind < 0.7, last, (last * share).astype(np.int64)))
    bits = np.where(np.arange(_POINTS) < _POINTS // 2, 8, np.where(kind > 0.75, 31, 4))
    values = np.where(kind < 0.15, 0, (2 ** (share * bits)).astype(np.int64))
    low, high = max(each.low, -_LARGEST), min(each.high, _LARGEST)
    if high - low < 16:
        return low + (share * (high - low + 1)).astype(np.int64)
    return np.where(kind < 0.05, -values - 1, values).clip(low, high)
