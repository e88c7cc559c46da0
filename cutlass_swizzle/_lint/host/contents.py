"""Small integer tensors that a wrapper makes from a list, such as a table of groups' offsets."""

from __future__ import annotations

import itertools
from dataclasses import replace

from ..reading.values import DType, Value
from ..symbolic.terms import ZERO, Term
from .tensors import Tensor, Tensors


def table(
    tensors: Tensors, name: str, shape: tuple[int, ...], items: list[Term], dtype: DType
) -> Tensor:
    made = tensors.new(name, "computed", tuple(map(Term.of, shape)), dtype)
    return replace(made, contents=tuple(items))


def listed(value: Value) -> list[Term] | None:
    """The contents of a vector, if they are known and nothing may have changed them."""
    is_vector = isinstance(value, Tensor) and value.contents and len(value.shape) == 1
    return [*value.contents] if is_vector and not value.storage.users else None


def computed(name: str, args: list[Value]) -> list[Term] | None:
    """The contents of what a function of PyTorch's gives."""
    first = listed(args[0]) if args else None
    call: list[Value] = [name, *args[1:]]
    match call:
        case ["cumsum", *_] if first:
            return [*itertools.accumulate(first)]
        case ["to" | "cuda" | "long" | "clone", *_] if first:
            return first
        case ["pad", (int(before), int(after))] if first and {before, after} <= {0, 1}:
            return [*[ZERO] * before, *first, *[ZERO] * after]
        case ["cat", *_] if args and isinstance(args[0], list | tuple):
            parts = [*map(listed, args[0])]
            return [x for part in parts for x in part or ()] if all(parts) else None
    return None
