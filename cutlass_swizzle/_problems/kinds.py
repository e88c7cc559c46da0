"""From what a user gives to a problem of one kind or another."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._base.errors import InputError
from .._base.validated import validated
from .conv import ConvProblem
from .gemm import GemmProblem
from .grouped import GroupedProblem, is_list
from .problem import Problem

Matmul = GemmProblem | GroupedProblem
ProblemLike = Problem | Mapping[str, Any]


def as_problem(given: object) -> Problem:
    if isinstance(given, Problem):
        return given
    if isinstance(given, Mapping) and "m" not in given and given.keys() & {"h", "w", "operator"}:
        return validated(ConvProblem, given)
    if isinstance(given, Mapping) and any(is_list(given.get(side)) for side in "mnk"):
        return validated(GroupedProblem, given)
    return validated(GemmProblem, given)


def as_matmul(given: object) -> Matmul:
    if not isinstance(problem := as_problem(given), Matmul):
        raise InputError(
            "Whole kernels are chosen, built and timed for GEMMs only. For a convolution, "
            "recommend ranks the orders."
        )
    return problem
