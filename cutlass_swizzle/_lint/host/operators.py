"""What a wrapper's operators and tests give, on numbers, tensors, shapes and unknown values."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Callable
from dataclasses import replace

from ..reading.expressions import COMPARISONS, on_terms
from ..reading.values import (
    DType,
    External,
    Method,
    Opaque,
    Real,
    Record,
    Rejected,
    Value,
)
from ..symbolic import arithmetic as sym
from ..symbolic.terms import FALSE, HUGE, TRUE, Cond, Term, all_of, any_of
from .contents import listed, table
from .objects import Objects
from .tensors import Sizes, Tensor

_NUMBERS = (int, Term, Cond, Opaque)


class Operators(Objects):
    def _is_test(self, node: ast.AST) -> bool:
        """Whether only its truth matters."""
        parent = self.source.parents.get(node)
        is_part = isinstance(parent, ast.BoolOp) and self._is_test(parent)
        return is_part or getattr(parent, "test", None) is node

    def symbolic(self, op: str, a: Value, b: Value) -> Value:
        if op in ("is", "==") and (a is None or b is None):
            return self.is_none(b if a is None else a)
        if isinstance(a, Sizes) or isinstance(b, Sizes):
            return self._on_sizes(op, a, b)
        if op == "==" and isinstance(a, Opaque) and a.kind == "argument" and _is_numbers(b):
            return self.same_items(self.items(a, len(b)), b)
        if isinstance(a, DType | str) or isinstance(b, DType | str):
            return self._on_names(op, a, b)
        if isinstance(a, Opaque) and self.classes.get(a) == {"Tensor"}:
            self.tensor(a)
        if self.is_tensor(a) or self.is_tensor(b):
            return self._on_tensors(op, a, b)
        if op == "is" and isinstance(b, bool):
            return self.truth(a) if b else ~self.truth(a)
        if op == "<<" and a == 1 and isinstance(b, Record) and b.kind == "bit_length":
            return sym.next_power_of_2(b.fields["of"] + 1)
        if op in COMPARISONS and {type(a), type(b)} == {Term, float}:
            a, b = _whole(a), _whole(b)
        if not (isinstance(a, _NUMBERS) and isinstance(b, _NUMBERS)):
            if op in COMPARISONS or not all(
                isinstance(x, (*_NUMBERS, Real, float)) for x in (a, b)
            ):
                return self.result(a, b)
            return Real(sources=self.sources_of((a, b)))
        if op in "&|" and all(isinstance(each, Cond | bool) for each in (a, b)):
            return self.truth(a) & self.truth(b) if op == "&" else self.truth(a) | self.truth(b)
        return self._on_integers(op, self.integer(a), self.integer(b))

    def _on_tensors(self, op: str, a: Value, b: Value) -> Value:
        a, b = (self.tensor(each) if self.is_tensor(each) else each for each in (a, b))
        self.note_read(a, b)
        model = a if listed(a) else b
        sides: list[Value] = [
            listed(x) or (isinstance(x, int | Term) and itertools.repeat(x)) for x in (a, b)
        ]
        if not (
            op in ("+", "-", "*", "//") or (op in ("%", "&", "|", *COMPARISONS) and listed(model))
        ):
            return self.result(a, b)
        is_float = isinstance(b, Opaque) and self.classes.get(b) == {"float"}
        if isinstance(a, Tensor) and (is_float or isinstance(b, float | Real)):
            return self.tensors.like(a, self.target, "computed", self.tensors.any_dtype(None))
        if not (listed(model) and all(sides)):
            is_alike = isinstance(a, Tensor) and isinstance(b, Tensor) and a.dtype == b.dtype
            if (
                is_alike
                and op not in COMPARISONS
                and a.dtype.name == "int64"
                and a.shape == b.shape
            ):
                return self.tensors.like(a, self.target, "computed", a.dtype)
            return self.result(a, b)
        items = [self.integer(self.binary(op, x, y)) for x, y in zip(*sides, strict=False)]
        return table(self.tensors, self.target, (len(items),), items, model.dtype)

    def _on_integers(self, op: str, a: Term, b: Term) -> Value:
        if op in ("<", "<=", ">", ">=") and a.atom and a.atom.op == "min" and not b.args:
            # `min(sizes) >= 0` says of each size that it may be 0.
            each_side = (self._on_integers(op, each, b) for each in a.atom.args)
            return (all_of if op in (">", ">=") else any_of)(each_side)
        if op in (*COMPARISONS, "min", "max"):
            self.inputs.before_comparing(op, a, b)
        if op in ("/", "//", "%") and b.high >= 0:
            if b.low < 0 and self.inputs.known(sym.at_most(1, b)) is not TRUE:
                return self.result(a, b)
            self.inputs.require(sym.at_most(1, b))
        if op == "/":
            return Real((a, b) if b.high > 0 else None, self.sources_of((a, b)))
        if op == "//":
            return sym.floor_div(a, b)
        if op == "%" and a.high < 0 < b.low:  # the padding up to a multiple
            return a - sym.floor_div(a, b) * b
        found = None if op == "%" and b.high < 0 else on_terms(op, a, b)
        return self.result(a, b) if found is None else found

    def _on_sizes(self, op: str, a: Value, b: Value) -> Value:
        if op == "==" and isinstance(a, Sizes) and isinstance(b, Sizes):
            for one, other in ((a.tensor, b.tensor), (b.tensor, a.tensor)):
                if len(one.shape) < len(other.shape) and one.may_have_more_dimensions:
                    self.tensors.need(one, len(other.shape))
                elif len(one.shape) < len(other.shape):
                    self.tensors.suggest(one, len(other.shape))
            if a.tensor.rank and b.tensor.rank:
                a.tensor.rank.same.append(b.tensor.rank)
                b.tensor.rank.same.append(a.tensor.rank)
            return self.same_items(a.terms, b.terms)
        sizes, other = (a, b) if isinstance(a, Sizes) else (b, a)
        if not isinstance(other, tuple | list | Sizes):
            return self.result(a, b)
        if op == "==":
            self.tensors.suggest(sizes.tensor, len(self.items(other)))
            is_fixed = not sizes.tensor.may_have_more_dimensions
            return self.same_items(
                sizes.terms if is_fixed else self.items(sizes, len(self.items(other))), other
            )
        return self.binary(op, tuple(self.items(a)), tuple(self.items(b)))

    def _on_names(self, op: str, a: Value, b: Value) -> Value:
        unknown, name = (a, b) if isinstance(a, Opaque) else (b, a)
        if op not in ("==", "is") or not isinstance(unknown, Opaque):
            return self.result(a, b)
        if isinstance(name, DType):
            return self.binary("==", self.tensors.any_dtype(unknown), name)
        tests = self._names.setdefault(unknown, {})
        if any(self.inputs.known(test) is TRUE for each, test in tests.items() if each != name):
            return False
        tests[name] = self.inputs.flag(replace(unknown, kind="attribute"), f" == {name!r}")
        return tests[name]

    def truth(self, value: Value) -> Cond:
        match value:
            case Cond():
                return value
            case Opaque() if value.name not in self.inputs.numbers:
                return self.inputs.flag(value, " is true")
            case Opaque() | Term():
                return ~self.truth(self.binary("==", value, 0))
            case External():
                return self.truth(Opaque(value.name))
            case Real() | Tensor() | Method():
                return self.truth(self.result(value))
        return TRUE if value else FALSE

    def holds(self, test: Value) -> bool:
        return self.inputs.decide(self.truth(test))

    def negation(self, value: Value) -> Value:
        return ~self.truth(value)

    def under(self, test: Cond, read: Callable[[], Value]) -> Value:
        outer, self.inputs.under = self.inputs.under, self.inputs.under & test
        try:
            return read()
        except Rejected:
            self.inputs.require(FALSE)
            return None
        finally:
            self.inputs.under = outer

    def choice(self, test: Value, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        """Numbers are merged, which spares a path."""
        test = self.inputs.known(self.truth(test))
        if test is TRUE or test is FALSE:
            return yes() if test is TRUE else no()
        a, b = self.under(test, yes), self.under(~test, no)
        if all(isinstance(each, bool | Cond) for each in (a, b)):
            return (test & self.truth(a)) | (~test & self.truth(b))
        if all(isinstance(each, int | Term) for each in (a, b)):
            return sym.where(test, a, b)
        return a if self.inputs.decide(test) else b

    def junction(self, is_and: bool, first: Value, rest: Callable[[], Value]) -> Value:
        test = self.inputs.known(self.truth(first))
        goes_on = test if is_and else ~test
        if goes_on is TRUE or goes_on is FALSE:
            return rest() if goes_on is TRUE else first
        second = self.under(goes_on, rest)
        if isinstance(first, Cond) or isinstance(second, bool | Cond) or self._is_test(self.node):
            return test & self.truth(second) if is_and else test | self.truth(second)
        if isinstance(second, Opaque) and isinstance(self.node, ast.BoolOp):
            return self.result(first, second)
        return second if self.inputs.decide(goes_on) else first


def _is_numbers(value: Value) -> bool:
    return isinstance(value, tuple) and all(isinstance(each, int) for each in value)


def _whole(value: Value) -> Value:
    """A bound such as `2e9` or `math.inf`, as an integer."""
    if isinstance(value, float) and math.isinf(value):
        return HUGE**2 if value > 0 else -(HUGE**2)
    return int(value) if isinstance(value, float) and value.is_integer() else value
