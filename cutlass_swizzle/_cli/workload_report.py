"""A workload's shapes, as the rows of an answer.

Importing this loads pydantic, so a command imports it only when it runs.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from .._base.tables import table
from .._problems.description import describe_operands, resolved_fields
from .._workloads.shape_file import Shape

GROUPED_ROWS = "A grouped GEMM is listed with its largest M, N and K; its batch is its groups."


def shape_fields(shape: Shape) -> dict[str, Any]:
    problem = shape.problem
    return {
        "name": shape.name,
        **dict(zip("mnk", problem.gemm_size, strict=True)),
        "batch": getattr(problem, "groups", None) or getattr(problem, "batch", 1),
        "weight": shape.weight,
        "problem": resolved_fields(problem),
    }


def workload_table(
    headings: Sequence[str], picks: Iterable[tuple[Shape, Sequence[str], float]]
) -> str:
    """Each pick is a shape, its cells under `headings`, and its predicted seconds."""
    rows = []
    for shape, cells, seconds in picks:
        size = map(shape_fields(shape).get, ("m", "n", "k", "batch"))
        operands = describe_operands(shape.problem)
        rows.append((shape.name, operands, *cells, *size, f"{seconds * 1e6:,.1f}"))
    names = ["name", "operands", *headings, "m", "n", "k", "batch", "time us"]
    first = 0 if any(row[0] for row in rows) else 1
    return table(names[first:], (row[first:] for row in rows), left=2 + len(headings) - first)
