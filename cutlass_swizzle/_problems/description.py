"""A problem as headings and JSON show it."""

from __future__ import annotations

from typing import Any

from .problem import Problem

_FLAGS = {"fast_accum": "fast accumulation", "bias": "bias", "residual": "residual"}


def resolved_fields(problem: Problem) -> dict[str, Any]:
    """Fields that make the same problem again, with each matrix's type spelled out."""
    types = zip(("dtype_a", "dtype_b", "dtype_c"), problem.dtypes, strict=True)
    return problem.model_dump(exclude={"dtype"}) | dict(types)


def describe(problem: Problem) -> str:
    """
    >>> from cutlass_swizzle import GemmProblem
    >>> describe(GemmProblem(m=8, n=64, k=128, dtype="e4m3", dtype_c="bf16", scaling="row"))
    '8 x 64 x 128, e4m3 x e4m3 = bf16, row scales'
    """
    size = " x ".join(map(str, problem.gemm_size))
    if groups := getattr(problem, "groups", None):
        size = f"{groups} {'group' if groups == 1 else 'groups'} of up to {size}"
    elif (batch := getattr(problem, "batch", 1)) > 1:
        size = f"{batch} batches of {size}"
    elif operator := getattr(problem, "operator", None):
        size = f"{operator} as an implicit GEMM of {size}"
    return f"{size}, {describe_operands(problem)}"


def describe_operands(problem: Problem) -> str:
    """The element types, and each other field that is not at its default."""
    fields, (a, b, c) = vars(problem), problem.dtypes
    words = [a if a == b == c else f"{a} x {b} = {c}"]
    layout = "".join(fields.get(f"layout_{name}", "")[:1] for name in "abc")
    if layout not in ("", "rcr"):
        words.append(f"layout {layout}")
    if scaling := fields.get("scaling"):
        words.append(f"{scaling} scales")
    words += [word for name, word in _FLAGS.items() if fields.get(name)]
    words += filter(None, [fields.get("activation")])
    for name in "abc":
        if alignment := fields.get(f"alignment_{name}"):
            words.append(f"{name.upper()} aligned to {alignment}")
    return ", ".join(words)
