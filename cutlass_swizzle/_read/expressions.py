"""From a kernel's expressions to terms."""

from __future__ import annotations

import ast
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from .._base.errors import LimitError
from . import intrinsics
from .intrinsics import Value
from .source import Source, last_name, quoted
from .terms import Constant, Term, apply, both, negation, number, truth, unknown

MOST_STEPS = 100_000
MOST_NESTING = 100
BINARY_SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!="}
_MIRRORED = {ast.Gt: "<", ast.GtE: "<="}
Variables = dict[str, Value]


@dataclass
class Notes:
    """What one pass through a kernel is given, and what it sees on the way."""

    constants: Mapping[str, Constant]
    steps: int = 0
    nesting: int = 0
    arithmetic: list[Term] = field(default_factory=list)
    extents: list[Term] = field(default_factory=list)  # of tl.arange
    helpers: list[Variables] = field(default_factory=list)
    outer: Variables = field(default_factory=dict)  # names that the kernel never sets
    assigned: list[tuple[str, Value]] = field(default_factory=list)  # outside any branch
    assigned_anywhere: list[tuple[str, Value]] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    exits: list[Term] = field(default_factory=list)  # when a program skips its tile


@dataclass(frozen=True)
class Loop:
    turn: Term
    goes_on: Term  # the test before each turn


def symbol(name: str, place: str, static: bool) -> Term:
    return Term("symbol", name=name, place=place, static=static)


class Expressions(ABC):
    def __init__(self, source: Source, notes: Notes, variables: Variables) -> None:
        self.source, self.notes, self.variables = source, notes, variables

    @abstractmethod
    def enter(self, source: Source, helper: ast.FunctionDef, call: ast.Call) -> Value: ...

    @contextmanager
    def step(self, node: ast.AST) -> Iterator[None]:
        notes = self.notes
        notes.steps, notes.nesting = notes.steps + 1, notes.nesting + 1
        if notes.steps > MOST_STEPS or notes.nesting > MOST_NESTING:
            raise LimitError(
                f"{self.source.place(node)}: the kernel is past a limit. Its expressions, blocks "
                f"and calls may nest {MOST_NESTING} deep, and take {MOST_STEPS:,} steps to read."
            )
        yield
        notes.nesting -= 1

    def term(self, node: ast.expr) -> Term:
        value = self.value(node)
        return value if isinstance(value, Term) else self.refusal(node, "is not one integer")

    def value(self, node: ast.expr) -> Value:
        with self.step(node):
            return self._value(node)

    def refusal(self, node: ast.AST, why: str = "is not integer arithmetic") -> Term:
        return unknown(self.source.place(node), f"{quoted(node)} {why}")

    def _value(self, node: ast.expr) -> Value:
        place = self.source.place(node)
        match node:
            case ast.Constant(value=int() | str() as constant):
                return replace(number(constant), place=place)
            case ast.Name(id=name):
                return self.variables[name] if name in self.variables else self._global(node)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return tuple(map(self.value, items))
            case ast.BinOp(left=left, right=right):
                return self.binary(node, self.term(left), self.term(right))
            case ast.UnaryOp(op=op, operand=operand):
                return self._unary(op, self.term(operand), place)
            case ast.BoolOp(op=op, values=values):
                return _joined(op, [self.term(each) for each in values], place)
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                a, b = self.term(left), self.term(right)
                if type(op) in _MIRRORED:
                    return apply(_MIRRORED[type(op)], b, a, place=place)
                if type(op) in _COMPARISONS:
                    return apply(_COMPARISONS[type(op)], a, b, place=place)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return chosen(truth(self.term(test)), self.value(body), self.value(orelse), place)
            case ast.Call():
                return self._call(node)
            case ast.Attribute(value=inner, attr="value"):
                return self.value(inner)
            case ast.Attribute(attr=name) if re.match(r"u?int\d|b?float\d", name):
                return Term("type", name=name, place=place, static=True)
            case ast.Subscript(value=inner, slice=index):
                whole = self.value(inner)
                if isinstance(whole, Term):
                    return self.refusal(node, "is an element or a view of a tensor")
                if (at := self.term(index)).op == "number" and -len(whole) <= at.value < len(whole):
                    return whole[at.value]
        return self.refusal(node)

    def binary(self, node: ast.BinOp | ast.AugAssign, a: Term, b: Term) -> Term:
        op = BINARY_SYMBOLS.get(type(node.op))
        if op is None or (op == "**" and not (a.static and b.static)):
            return self.refusal(node)
        self.notes.arithmetic.append(apply(op, a, b, place=self.source.place(node)))
        return self.notes.arithmetic[-1]

    def _unary(self, op: ast.unaryop, term: Term, place: str) -> Term:
        if isinstance(op, ast.UAdd):
            return term
        if term.is_test and not term.static and isinstance(op, ast.USub):
            return unknown(place, "a truth value is one bit wide, and has no negative")
        if isinstance(op, ast.Not) or (term.is_test and not term.static):
            return negation(term)
        return apply("-", number(0 if isinstance(op, ast.USub) else -1), term, place=place)

    def _global(self, node: ast.Name) -> Value:
        """One that is worked out from others is followed. Any other is a constant to look up."""
        match self.source.assignments(self.source.tree).get(node.id):
            case [ast.Call(args=[inner]) as call] if last_name(call.func) == "constexpr":
                pass
            case [ast.expr() as inner]:
                pass
            case _:
                inner = node
        if isinstance(inner, ast.BinOp | ast.Attribute) and node.id not in self.notes.constants:
            value = type(self)(self.source, self.notes, {}).value(inner)
            if not (isinstance(value, Term) and value.op == "unknown"):
                return value
        found = symbol(node.id, self.source.place(node), static=True)
        return self.notes.outer.setdefault(node.id, found)

    def _call(self, call: ast.Call) -> Value:
        callee, place = call.func, self.source.place(call)
        full_name = self.source.full_name(callee)
        name = full_name.rpartition(".")[2] or last_name(callee)
        given = list(call.args)
        root = callee.value if isinstance(callee, ast.Attribute) else None
        if root and (not full_name or getattr(root, "id", None) in self.variables):
            function = intrinsics.TRITON.get(name)  # a tensor's method
            given.insert(0, root)
        elif helpers := self.source.helpers(callee):
            if len(helpers) > 1:
                return self.refusal(callee, "is defined in more than one way")
            return self.enter(*helpers[0], call)
        elif full_name.startswith("triton.") and name in ("min", "max") and ".math." in full_name:
            function = intrinsics.PYTHON[name]
        elif full_name.startswith("triton."):
            function = intrinsics.TRITON.get(name)
        else:
            function = intrinsics.PYTHON.get(full_name)
        args = [self.term(argument) for argument in given]
        named = {keyword.arg or "": self.term(keyword.value) for keyword in call.keywords}
        if name == "arange":
            self.notes.extents += args[1:2]
        if function is None:
            why = "is not integer arithmetic, nor a function whose text is at hand"
            why = "is known only when the kernel runs" if re.match("load|atomic", name) else why
            return self.refusal(callee, why)
        try:
            result = function(place, *args, **named)
        except TypeError:
            return self.refusal(call, "has arguments that are not followed")
        if isinstance(result, Term):
            self.notes.arithmetic.append(result)
        return result


def _joined(op: ast.boolop, terms: list[Term], place: str) -> Term:
    """Between constexprs the value is Python's, as in `GROUP_M or 8`; else it is a truth value."""
    is_static = all(term.static for term in terms)
    # Each is tested, even the last, so that one with no value is known for a flag.
    result, *others = (both(truth(term), term) if is_static else truth(term) for term in terms)
    for other in others:
        if isinstance(op, ast.And):
            result = both(truth(result), other)
        else:
            kept = result if is_static else number(True)
            result = apply("where", truth(result), kept, other, place=place)
    return result


def chosen(test: Term, a: Value, b: Value, place: str) -> Value:
    if a is b:
        return a
    if isinstance(a, Term) and isinstance(b, Term):
        return apply("where", test, a, b, place=place)
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        flat = [[x if isinstance(x, Term) else _nested(place) for x in side] for side in (a, b)]
        return tuple(chosen(test, x, y, place) for x, y in zip(*flat, strict=True))
    return unknown(place, "its branches give different numbers of values")


def _nested(place: str) -> Term:
    return unknown(place, "its branches give tuples within tuples")
