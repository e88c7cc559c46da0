"""`schedule()`: from a user's arguments to a `Schedule`."""

from __future__ import annotations

from typing import Any

from .._families.options import taking_options
from .._hardware.devices import DeviceLike
from .._problems.kinds import ProblemLike
from .._schedule.schedule import Schedule
from .registry import FunctorLike
from .resolution import resolve_one


@taking_options
def schedule(
    functor: FunctorLike,
    problem: ProblemLike,
    *,
    device: DeviceLike | None = None,
    kernel: str | None = None,
    **options: Any,
) -> Schedule:
    """What `functor` makes of `problem`. Nothing is computed per block until it is asked for.

    `kernel` defaults to the first family that fits, and `tile` and `device` to that family's.
    `Options` describes the rest.
    """
    setup, resolved = resolve_one(functor, problem, kernel, device, options)
    return Schedule(resolved, setup)
