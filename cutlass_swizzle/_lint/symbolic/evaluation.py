"""The value of a term at given sizes: at one point, or at arrays of points."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .arithmetic import BITWISE
from .terms import Atom, Term

Others = Callable[[Atom, "Evaluation"], Any]  # gives the value of a leaf that has none, or None


class NoValue(Exception):
    """The term depends on something that was given no value."""


class Evaluation:
    """Python's integers are exact. Arrays are int64, so a witness is confirmed on the former."""

    def __init__(self, values: Mapping[Atom, Any], others: Others = lambda *_: None) -> None:
        self._others = others
        self._known: dict[Any, Any] = dict(values)

    def __call__(self, node: Any) -> Any:
        if (value := self._known.get(node)) is None:
            try:
                value = self._known[node] = self._computed(node)
            except OverflowError:  # a constant that no array can hold
                raise NoValue(node) from None
        return value

    def _computed(self, node: Any) -> Any:
        if isinstance(node, Term):
            parts = [
                functools.reduce(operator.mul, map(self, monomial), c)
                for monomial, c in node.parts.items()
            ]
            # Small arrays are added first, before broadcasting makes the sum large.
            return sum(sorted(parts, key=lambda part: getattr(part, "size", 0)))
        if getattr(node, "name", ""):
            if (value := self._others(node, self)) is None:
                raise NoValue(node)
            return value
        args = [self(each) for each in node.args]
        on_arrays = any(isinstance(each, np.ndarray) for each in args)
        match node.op, *args:
            case ">=", a:
                return a >= 0
            case "==", a:
                return a == 0
            case "let", a:
                return a
            case "not", a:
                return a ^ True
            case "and", *parts:
                parts.sort(key=lambda part: getattr(part, "size", 0))
                return functools.reduce(operator.and_, parts, True)
            case "div", a, b:
                return a // (b + (b < 1) * (1 - b)) * (b >= 1)
            case "mod", a, b:
                return a % (b + (b < 1) * (1 - b))
            case "min", a, b:
                return np.minimum(a, b) if on_arrays else min(a, b)
            case "max", a, b:
                return np.maximum(a, b) if on_arrays else max(a, b)
            case "where", test, a, b:
                return np.where(test, a, b) if on_arrays else a if test else b
            case "pow2", a if on_arrays:
                return 1 << np.frexp(np.maximum(a - 1, 0))[1].astype(np.int64)
            case "pow2", a:
                return 1 << max(a - 1, 0).bit_length()
            case op, a, b if op in BITWISE:
                return BITWISE[op](a, b)
        raise NoValue(node)
