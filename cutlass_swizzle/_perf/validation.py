"""Checking a plugin's order before it is offered. One that skips tiles would look fastest."""

from __future__ import annotations

import numpy as np

from .._check.verify import spot_check
from .._functors.stock import is_stock
from .._schedule.functor import Functor
from .._schedule.model import pieces
from .._schedule.schedule import Schedule

MOST_CHECKED = 2**20  # places; of a larger grid, only the two ends are


def fault_of(schedule: Schedule) -> str | None:
    """None for a stock functor, too."""
    if is_stock(schedule.functor):
        return None
    return spot_check(schedule) or fault_between_the_ends(schedule)


def fault_between_the_ends(schedule: Schedule) -> str | None:
    """What `spot_check` does not see."""
    model, setup = schedule._model, schedule.setup
    if is_stock(schedule.functor) or not model.is_permutation or setup._scheduler.grouped:
        return None
    rows, cols = map(int, model.reach)
    if rows * cols > MOST_CHECKED:
        return None
    is_taken = np.zeros((rows, cols), bool)
    for places in pieces(0, rows * cols):
        m, n, _ = np.broadcast_arrays(*model.first_layer(places), places)
        is_inside = (m >= 0) & (m < rows) & (n >= 0) & (n < cols)
        is_taken[m[is_inside], n[is_inside]] = True
    missed = is_taken.size - np.count_nonzero(is_taken)
    return f"on {rows} x {cols} tiles, it leaves {missed:,} out." if missed else None


def doubt_of(functor: Functor, tiles: float) -> str | None:
    if is_stock(functor) or tiles <= MOST_CHECKED:
        return None
    return (
        f"{functor.name} was checked only at the two ends of so large a grid. Use verify or prove."
    )
