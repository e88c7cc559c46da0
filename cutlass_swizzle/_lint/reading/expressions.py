"""Python's expressions, as both the wrapper and the kernel mean them."""

from __future__ import annotations

import ast
import operator
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Iterator
from typing import Any

from ..._read.expressions import BINARY_SYMBOLS
from ..._read.source import Source, parameters, quoted
from ..symbolic import arithmetic as sym
from ..symbolic.budget import Budget
from ..symbolic.terms import FALSE, TRUE, Cond, Term, all_of, any_of, product
from .values import (
    DType,
    External,
    Function,
    Members,
    Opaque,
    Place,
    Range,
    Rejected,
    Scope,
    Unreadable,
    Value,
    is_constant,
    plain,
)

MOST_ITEMS = 4096
_UNITS = 30  # of the budget, for one expression
UNKNOWN_KEYWORDS = "**"  # the key of a `**options` whose keys are not known
_SYMBOLS = {
    **BINARY_SYMBOLS,
    ast.Div: "/",
    ast.MatMult: "@",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
_ON_CONSTANTS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "min": min,
    "max": max,
    **sym.BITWISE,
}
COMPARISONS: dict[str, Callable[[Term, Term], Cond]] = {
    "<": sym.below,
    "<=": sym.at_most,
    ">": lambda a, b: sym.below(b, a),
    ">=": lambda a, b: sym.at_most(b, a),
    "==": sym.equal,
}
_OPPOSITES = {"!=": "==", "is not": "is", "not in": "in"}


def symbol_of(op: ast.AST) -> str:
    return _SYMBOLS[type(op)]


def on_terms(op: str, a: Term, b: Term) -> Term | Cond | None:
    """As Python's integers, where a divisor is positive. None if it cannot be said."""
    if op in COMPARISONS:
        return COMPARISONS[op](a, b)
    if op in sym.BITWISE:
        return sym.bitwise(op, a, b)
    if op in ("<<", ">>"):
        factor = sym.two_to_the(b)
        return factor and (a * factor if op == "<<" else sym.div(a, factor))
    if op == "**" and a.constant == 2:
        return sym.two_to_the(b)
    if op == "**":
        return product([a] * b.offset) if b.constant in range(5) else None
    rules = {"//": sym.div, "%": sym.mod, "min": sym.minimum, "max": sym.maximum}
    if op in rules:
        return rules[op](a, b)
    return sym.recombined(_ON_CONSTANTS[op](a, b)) if op in "+-*" else None


class Expressions(ABC):
    source: Source
    scope: Scope
    node: ast.AST
    budget: Budget

    @abstractmethod
    def global_named(self, name: str) -> Value: ...

    @abstractmethod
    def attribute(self, owner: Value, name: str) -> Value: ...

    @abstractmethod
    def call(self, callee: Value, args: list[Value], keywords: dict[str, Value]) -> Value: ...

    @abstractmethod
    def symbolic(self, op: str, a: Value, b: Value) -> Value:
        """`a op b`, where they are not both constant."""

    @abstractmethod
    def truth(self, value: Value) -> Cond: ...

    @abstractmethod
    def negation(self, value: Value) -> Value: ...

    @abstractmethod
    def choice(self, test: Value, yes: Callable[[], Value], no: Callable[[], Value]) -> Value: ...

    @abstractmethod
    def junction(self, is_and: bool, first: Value, rest: Callable[[], Value]) -> Value: ...

    @property
    def place(self) -> Place:
        return Place(self.source, self.node)

    def value(self, node: ast.expr) -> Value:
        self.budget.spend(_UNITS)
        outer, self.node = self.node, node
        try:
            return plain(self._value(node))
        except Unreadable as error:
            error.place = error.place or Place(self.source, node)
            raise
        finally:
            self.node = outer

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name():
                for scope in self.scope.maps:  # a ChainMap's own search is slow
                    if node.id in scope:
                        return scope[node.id]
                return self.global_named(node.id)
            case ast.Constant():
                return node.value
            case ast.Call():
                callee, args = self.value(node.func), self._spread(node.args)
                keys, values = [x.arg for x in node.keywords], [x.value for x in node.keywords]
                return self.call(callee, args, self._mapping(keys, values))
            case ast.Attribute():
                return self.attribute(self.value(node.value), node.attr)
            case ast.Subscript():
                return self.subscript(self.value(node.value), self.value(node.slice))
            case ast.Slice():
                return slice(*(x and self.value(x) for x in (node.lower, node.upper, node.step)))
            case ast.Tuple():
                return tuple(self._spread(node.elts))
            case ast.Set():
                return Members(self._spread(node.elts))
            case ast.List():
                return self._spread(node.elts)
            case ast.Dict():
                return self._mapping([x and self.value(x) for x in node.keys], node.values)
            case ast.BinOp():
                return self.binary(symbol_of(node.op), *map(self.value, (node.left, node.right)))
            case ast.UnaryOp():
                return self._unary(node.op, self.value(node.operand))
            case ast.BoolOp():
                return self._junctions(isinstance(node.op, ast.And), node.values)
            case ast.Compare():
                return self._comparisons(self.value(node.left), node.ops, node.comparators)
            case ast.IfExp():
                test = self.value(node.test)
                return self.choice(
                    test, lambda: self.value(node.body), lambda: self.value(node.orelse)
                )
            case ast.JoinedStr():
                return self.text()
            case ast.Lambda():
                return self.closure(node)
            case ast.NamedExpr():
                self.scope[node.target.id] = found = self.value(node.value)
                return found
            case ast.SetComp():
                return Members(self.items(self._comprehension(node.generators, node.elt)))
            case ast.ListComp() | ast.GeneratorExp():
                return self._comprehension(node.generators, node.elt)
            case ast.DictComp():
                pairs = self._comprehension(node.generators, ast.Tuple([node.key, node.value]))
                return dict(self.items(pairs))
        raise Unreadable(f"{quoted(node)} is not followed")

    @abstractmethod
    def text(self) -> Value:
        """An f-string."""

    def closure(self, node: ast.FunctionDef | ast.Lambda) -> Function:
        defaults = {name: self.value(x) for name, x in parameters(node).items() if x}
        return Function(self.source, node, self.scope, defaults=defaults)

    def _spread(self, nodes: list[ast.expr]) -> list[Value]:
        found = []
        for each in nodes:
            if isinstance(each, ast.Starred):
                found += self.spread(self.value(each.value))
            else:
                found.append(self.value(each))
        return found

    def spread(self, value: Value) -> list[Value]:
        """`*value`."""
        return self.items(value)

    def _mapping(self, keys: list[Value], nodes: list[ast.expr]) -> dict[Any, Value]:
        found: dict[Any, Value] = {}
        for key, node in zip(keys, nodes, strict=True):
            value = self.value(node)
            if key is None and isinstance(value, Opaque) and isinstance(self.node, ast.Call):
                key = UNKNOWN_KEYWORDS
            if not (isinstance(value, dict) if key is None else is_key(key)):
                raise Unreadable(f"the keys of {quoted(node)} are not known")
            found.update(value if key is None else {key: value})
        return found

    def _unary(self, op: ast.unaryop, value: Value) -> Value:
        if isinstance(op, ast.Not):
            return self.negation(value)
        if isinstance(op, ast.Invert):
            return self.inverse(value)
        return self.binary("-", 0, value) if isinstance(op, ast.USub) else value

    def inverse(self, value: Value) -> Value:
        return self.binary("-", -1, value)

    def _junctions(self, is_and: bool, nodes: list[ast.expr]) -> Value:
        first = self.value(nodes[0])
        if not nodes[1:]:
            return first
        return self.junction(is_and, first, lambda: self._junctions(is_and, nodes[1:]))

    def _comparisons(self, left: Value, ops: list[ast.cmpop], nodes: list[ast.expr]) -> Value:
        right = self.value(nodes[0])
        first = self.binary(symbol_of(ops[0]), left, right)
        if not ops[1:]:
            return first
        return self.junction(True, first, lambda: self._comparisons(right, ops[1:], nodes[1:]))

    def binary(self, op: str, a: Value, b: Value) -> Value:
        a, b = plain(a), plain(b)
        if op in _OPPOSITES:
            return plain(self.negation(self.binary(_OPPOSITES[op], a, b)))
        if op == "in" and isinstance(b, str) and isinstance(a, str):
            return a in b
        if op == "in" and isinstance(b, tuple | list | dict | range):
            return plain(any_of(self.truth(self.binary("==", a, x)) for x in self.items(b)))
        if op in ("==", "is") and isinstance(a, DType) and isinstance(b, DType):
            return plain(sym.equal(a.code, b.code))
        if op in ("==", "is") and isinstance(a, External) and a == b:
            return True
        if isinstance(a, tuple | list) and isinstance(b, tuple | list) and op in ("+", "=="):
            return _like(a, [*a, *b]) if op == "+" else self.same_items(a, b)
        if op == "*" and isinstance(a, tuple | list) and isinstance(b, int):
            return _like(a, self.items(a * min(b, MOST_ITEMS + 1)))
        if op == "|" and isinstance(a, dict) and isinstance(b, dict):
            return a | b
        if is_constant(a) and is_constant(b):
            return _on_constants(op, a, b)
        return plain(self.symbolic(op, a, b))

    def same_items(self, a: Value, b: Value) -> Value:
        tests = (self.truth(self.binary("==", x, y)) for x, y in zip(a, b, strict=True))
        return len(a) == len(b) and plain(all_of(tests))

    def subscript(self, owner: Value, index: Value) -> Value:
        parts = (index.start, index.stop, index.step) if isinstance(index, slice) else (index,)
        if isinstance(owner, tuple | list | dict | str) and all(map(is_key, parts)):
            try:
                return owner[index]
            except (LookupError, TypeError):
                pass
        raise Unreadable(f"{quoted(self.node)} is not followed")

    def items(self, value: Value, count: int | None = None) -> list[Value]:
        """`count` is how many the code expects."""
        if isinstance(value, Range) and is_constant(ends := (value.start, value.stop, value.step)):
            value = range(*ends)
        if not isinstance(value, tuple | list | dict | range | str):
            raise Unreadable(f"the items of {quoted(self.node)} are not known")
        if len(value) > MOST_ITEMS:
            raise Unreadable(f"{quoted(self.node)} has more than {MOST_ITEMS:,} items")
        return list(value)

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name():
                self.scope[target.id] = plain(value)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                stars = [at for at, each in enumerate(targets) if isinstance(each, ast.Starred)]
                items = self.items(value, None if stars else len(targets))
                if len(items) < len(targets) - len(stars) or (not stars and items[len(targets) :]):
                    raise Unreadable(f"{quoted(target)} does not match its value")
                for at in stars:
                    end = len(items) - (len(targets) - at - 1)
                    items[at:end] = [items[at:end]]
                for each, item in zip(targets, items, strict=True):
                    self.assign(each.value if isinstance(each, ast.Starred) else each, item)
            case _:
                raise Unreadable(f"the assignment to {quoted(target)} is not followed")

    def holds(self, test: Value) -> bool:
        """Where Python itself must know."""
        outcome = self.truth(test)
        if outcome not in (TRUE, FALSE):
            raise Unreadable(f"the outcome of {quoted(self.node)} is not known")
        return outcome is TRUE

    def _comprehension(self, loops: list[ast.comprehension], item: ast.expr) -> Value:
        def values(loop: ast.comprehension, *inner: ast.comprehension) -> Iterator[Value]:
            for each in self.items(self.value(loop.iter)):
                self.assign(loop.target, each)
                if all(self.holds(self.value(test)) for test in loop.ifs):
                    yield from values(*inner) if inner else [self.value(item)]

        outer, self.scope = self.scope, self.scope.new_child()
        try:
            return list(values(*loops))
        finally:
            self.scope = outer

    def arguments_of(
        self, function: Function, args: list[Value], keywords: dict[str, Value]
    ) -> dict[str, Value]:
        signature, args = function.node.args, [*function.bound, *args]
        names = [each.arg for each in (*signature.posonlyargs, *signature.args)]
        defaults = parameters(function.node)
        given = dict(zip(names, args, strict=False))
        spare = {name: value for name, value in keywords.items() if name not in defaults}
        if (args[len(names) :] and not signature.vararg) or (spare and not signature.kwarg):
            raise Unreadable(f"{quoted(self.node)} passes arguments that are not taken")
        given |= {name: value for name, value in keywords.items() if name in defaults}
        for name in [name for name in defaults if name not in given]:
            given[name] = self.default_of(function, name)
        if signature.vararg:
            given[signature.vararg.arg] = tuple(args[len(names) :])
        if signature.kwarg:
            given[signature.kwarg.arg] = spare
        return given

    def default_of(self, function: Function, name: str) -> Value:
        if name in function.defaults:
            return function.defaults[name]
        if (default := parameters(function.node)[name]) is None:
            raise Unreadable(f"{quoted(self.node)} gives no value for {name}")
        outer = self.source, self.scope
        self.source, self.scope = function.source, ChainMap()
        try:
            return self.value(default)
        finally:
            self.source, self.scope = outer


def _like(model: Value, items: list[Value]) -> Value:
    return items if isinstance(model, list) else tuple(items)


def is_key(value: Value) -> bool:
    if isinstance(value, tuple):
        return all(map(is_key, value))
    is_type = isinstance(value, DType) and value.name is not None
    return is_type or value is None or isinstance(value, int | float | str)


def _on_constants(op: str, a: Value, b: Value) -> Value:
    if op == "is":
        return type(a) is type(b) and a == b
    is_text = isinstance(a, str | tuple | list) or isinstance(b, str | tuple | list)
    is_large = op in ("**", "<<", "*") and not is_text and max(abs(a or 0), abs(b or 0)) > 2**128
    try:
        if is_large or (op in ("*", "%") and is_text) or (op in ("**", "<<") and b > 128):
            raise OverflowError
        return _ON_CONSTANTS[op](a, b)
    except ZeroDivisionError:
        raise Rejected from None
    except (TypeError, ValueError, KeyError, OverflowError):
        raise Unreadable(f"{a!r:.30} {op} {b!r:.30} is not followed") from None
