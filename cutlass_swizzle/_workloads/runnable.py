"""Setting aside, by name, the shapes of a workload that no kernel can run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from .._base.errors import InputError, LimitError
from .._problems.kinds import Matmul
from .shape_file import Shape


class LeftOut(NamedTuple):
    name: str
    reason: str

    def __str__(self) -> str:
        return f"Left out: {self.name}. {self.reason}"


def runnable(
    shapes: Iterable[Shape], check: Callable[[Matmul], object]
) -> tuple[list[Shape], list[LeftOut]]:
    """The shapes that `check` does not refuse, and the others. There must be some of the first."""
    kept, left_out, first_refusal = [], dict[LeftOut, None](), ""
    for shape in shapes:
        try:
            check(shape.problem)
            kept.append(shape)
        except (InputError, LimitError) as error:
            left_out[LeftOut(shape.name or shape.place, str(error))] = None
            first_refusal = first_refusal or f"{shape.place}: {error}"
    if not kept:
        raise InputError(first_refusal)
    return kept, list(left_out)
