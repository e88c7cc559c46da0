"""From what a user gives to a problem of one kind or another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._base.errors import InputError
from .._base.validated import validated
from .conv import ConvProblem
from .gemm import GemmProblem
from .grouped import GroupedProblem, is_list
from .problem import Problem
from .signature import Signature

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


def with_sizes(
    signature: Signature, m: int | Sequence[int], n: int, k: int, batch: int = 1
) -> Matmul:
    """A problem of that signature. `m` lists each group's rows if it is grouped."""
    fields: dict[str, Any] = {"m": m, "n": n, "k": k} | (
        {} if signature.grouped else {"batch": batch}
    )
    for name, (element, layout, alignment) in signature.operands.items():
        fields |= {
            f"dtype_{name}": element.name,
            f"layout_{name}": layout,
            f"alignment_{name}": alignment,
        }
    fields |= {name: getattr(signature, name) for name in ("scaling", "fast_accum", "activation")}
    return as_matmul(fields | {"bias": bool(signature.bias), "residual": bool(signature.residual)})
