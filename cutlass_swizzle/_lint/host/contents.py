"""Small integer tensors whose entries are known, such as a table of three groups' offsets."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace

from ..reading.values import DType, Value
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ZERO, Term, all_of, any_of
from .tensors import Tensor, Tensors

_MOST_ZEROS = 8
_FOLDS: dict[str, Callable[[Term, Term], Term]] = {
    "sum": Term.__add__,
    "max": sym.maximum,
    "min": sym.minimum,
}


def table(
    tensors: Tensors, name: str, shape: tuple[int, ...], items: list[Term], dtype: DType
) -> Tensor:
    made = tensors.new(name, "computed", tuple(map(Term.of, shape)), dtype)
    return replace(made, contents=tuple(items))


def listed(value: Value) -> list[Term] | None:
    """The contents of a vector, if they are known and nothing may have changed them."""
    is_vector = isinstance(value, Tensor) and value.contents and len(value.shape) == 1
    return [*value.contents] if is_vector and not value.storage.users else None


def listed_or_zeros(value: Value) -> list[Term] | None:
    """As `listed`, or of the zeros that a table starts as or with."""
    is_new = isinstance(value, Tensor) and not (value.storage.users or value.shape[1:])
    if is_new and value.storage.origin == "zeros" and value.numel.constant in range(_MOST_ZEROS):
        return [ZERO] * value.numel.offset
    return listed(value)


def computed(name: str, args: list[Value]) -> list[Term] | None:
    """The contents of what a function of PyTorch's gives."""
    first = listed(args[0]) if args else None
    call: list[Value] = [name, *args[1:]]
    match call:
        case ["cumsum", *_] if first:
            return [*itertools.accumulate(first)]
        case ["diff"] if first:
            return [b - a for a, b in itertools.pairwise(first)]
        case ["to" | "cuda" | "long" | "int" | "clone", *_] if first:
            return first
        case ["pad", (int(before), int(after))] if first and {before, after} <= {0, 1}:
            return [*[ZERO] * before, *first, *[ZERO] * after]
        case ["cat", *_] if args and isinstance(args[0], list | tuple):
            parts = [*map(listed_or_zeros, args[0])]
            return [x for part in parts for x in part or ()] if all(parts) else None
    return None


def folded(name: str, items: list[Term]) -> Value:
    """What a method without arguments gives. None if it is no such method."""
    if name in ("all", "any"):
        return (all_of if name == "all" else any_of)(~sym.equal(each, 0) for each in items)
    if name in _FOLDS:
        return functools.reduce(_FOLDS[name], items)
    return items if name == "tolist" else None
