"""What kind of object a value is, as far as `isinstance` and a parameter's annotation tell."""

from __future__ import annotations

import ast

from ..._read.source import last_name
from ..reading.values import DType, External, Value
from ..symbolic.terms import Cond, Term
from .tensors import Rest, Sizes, Tensor

SEQUENCES = {"list", "tuple", "Sequence", "Size"}
_CLASSES: dict[type, set[str]] = {
    type(None): set(),
    bool: {"bool", "int"},
    int: {"int"},
    float: {"float"},
    str: {"str"},
    list: {"list"},
    dict: {"dict"},
    Tensor: {"Tensor"},
    DType: {"dtype"},
}
_PLAIN = {"tuple"}.union(*_CLASSES.values())  # whose subclasses are all listed above


def class_names(classes: Value) -> set[str] | None:
    """Of the second argument of `isinstance`."""
    found = classes if isinstance(classes, tuple) else (classes,)
    is_known = all(isinstance(each, External) for each in found)
    return {each.last for each in found} if is_known else None


def is_instance(value: Value, names: set[str]) -> bool | None:
    """None if it is not known."""
    own = _CLASSES.get(type(value))
    if type(value) in (tuple, Rest, Sizes):
        own = {"tuple"}
    elif isinstance(value, Term) and value.atom and value.atom.op == "mod":
        own = {"int"}  # of other terms, an operand may really be a float or a tensor
    elif isinstance(value, Term | Cond) and names <= SEQUENCES | {"str", "dict"}:
        return False
    if own is None:
        return None
    return bool(own & names) or (False if names <= _PLAIN else None)


def annotated(annotation: ast.expr | None) -> set[str]:
    """The classes that it allows, other than None's."""
    match annotation:
        case ast.BinOp(left, ast.BitOr(), right):
            return annotated(left) | annotated(right)
        case ast.Subscript(kind, inner):
            return annotated(inner if last_name(kind) == "Optional" else kind)
        case ast.Constant(None):
            return set()
    name = last_name(annotation)
    return {name.lower() if name in ("List", "Tuple") else name}


def length_of(annotation: ast.expr | None) -> int:
    """Of a `tuple[int, int]`, or else 0."""
    match annotation:
        case ast.Subscript(kind, ast.Tuple(elts=items)) if last_name(kind).lower() == "tuple":
            return 0 if any(isinstance(each, ast.Constant) for each in items) else len(items)
    return 0
