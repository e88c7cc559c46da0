"""`Term`: an integer, as a polynomial over atoms. `Cond`: a statement about terms.

Equal atoms, terms and conditions are one object, and a term is always multiplied out, so that the
same arithmetic looks the same however it was written.
"""

from __future__ import annotations

import functools
import gc
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

HUGE = 2**200  # stands for no bound
PROGRAM_OPS = frozenset({"pid", "lane", "counter", "element"})  # they vary within one launch
_LONGEST_TEXT = 400
_serials = itertools.count()
_interned: dict[object, Any] = {}
_constants: dict[int, Term] = {}  # which modules hold on to, so they are never forgotten
_caches: list[Any] = []
_Record = TypeVar("_Record", bound=tuple[Any, ...])
_Function = TypeVar("_Function", bound=Callable[..., Any])


def remembered(function: _Function) -> _Function:
    """A cache that lasts until `forget_terms`."""
    _caches.append(cached := functools.cache(function))
    return cast("_Function", cached)


def forget_terms() -> None:
    """Atoms are ordered by age, so one kernel's would otherwise steer the next one's proof.

    No term made so far, other than a constant, may be used again.
    """
    global _serials
    _serials = itertools.count(FALSE.serial + 1)
    _interned.clear()
    _interned.update({(each.op, each.args): each for each in (TRUE, FALSE)})
    for each in _caches:
        each.cache_clear()


@contextmanager
def own_terms() -> Iterator[None]:
    """For one kernel. Its terms form cycles, and are collected once, at the end."""
    was_enabled = gc.isenabled()
    forget_terms()
    gc.disable()
    try:
        yield
    finally:
        forget_terms()
        if was_enabled:
            gc.collect(0)
            gc.enable()


class Node:
    """`leaves` are the variables, loads and unknowns on which a value depends."""

    args: tuple[Any, ...]
    serial: int  # its age

    @functools.cached_property
    def atoms(self) -> frozenset[Atom]:
        """All of them, at any depth, with those of the variables' extents."""
        return frozenset[Atom]().union(*(each.atoms for each in self.args))

    @functools.cached_property
    def operands(self) -> frozenset[Atom]:
        """The atoms at any depth, without those of the extents."""
        own = frozenset({self} if isinstance(self, Atom) else ())
        return own.union(*(each.operands for each in self.args))

    @functools.cached_property
    def leaves(self) -> frozenset[Atom]:
        return frozenset(each for each in self.operands if each.name)

    @functools.cached_property
    def inputs(self) -> frozenset[Atom]:
        """The wrapper's values on which it, or the extent of one of its variables, depends."""
        return frozenset(each for each in self.atoms if each.op in ("size", "opaque"))

    @functools.cached_property
    def variables(self) -> frozenset[Atom]:
        return frozenset(each for each in self.leaves if each.op in PROGRAM_OPS)

    @functools.cached_property
    def _ops(self) -> frozenset[str]:
        return frozenset(each.op for each in self.operands)

    def has(self, *ops: str) -> bool:
        return not self._ops.isdisjoint(ops)

    @functools.cached_property
    def is_uniform(self) -> bool:
        """The same throughout a launch."""
        return not self.variables and not self.has("load", "unknown")


class Atom(Node):
    """What a polynomial cannot say. Where it has an `extent`, 0 <= atom < extent.

    size                  an input of the wrapper, which a witness may choose
    opaque                a value of the wrapper that was not followed
    base                  the address of a tensor
    pid, lane, counter    a program's id, a place in a block, a loop's iteration
    element               an index into a tensor, or a variable that stands for others
    load, unknown         a value from memory, or one of the kernel's that was not followed
    any other             an operation on `args`
    """

    op: str
    name: str
    low: int
    high: int
    extent: Term | None

    def __lt__(self, other: Atom) -> bool:
        return self.serial < other.serial

    def __repr__(self) -> str:
        return self._text

    @functools.cached_property
    def _text(self) -> str:
        """Cut short, since atoms share their parts and the whole could be exponentially long."""
        text = f"{self.name or self.op}{self.args or ''}"
        return text if len(text) <= _LONGEST_TEXT else f"{self.op}#{self.serial}"

    @functools.cached_property
    def atoms(self) -> frozenset[Atom]:
        parts = (*self.args, self.extent) if self.extent else self.args
        return frozenset({self}).union(*(each.atoms for each in parts))

    @functools.cached_property
    def term(self) -> Term:
        return Term({(self,): 1})


def atom(
    op: str,
    *args: Term | Cond,
    name: str = "",
    low: int = -HUGE,
    high: int = HUGE,
    extent: Term | None = None,
) -> Atom:
    if extent is not None:
        low, high = 0, max(0, min(high, extent.high - 1))
    key = (op, args, name, low, high, extent)
    found: Atom | None = _interned.get(key)
    if found is None:
        found = _interned[key] = Atom()
        vars(found).update(op=op, args=args, name=name, low=low, high=high, extent=extent)
        found.serial = next(_serials)
    return found


Monomial = tuple[Atom, ...]


@remembered
def times(a: Monomial, b: Monomial) -> Monomial:
    return tuple(sorted(a + b))


class Term(Node):
    """
    >>> m, n = (atom("size", name=name, low=1, high=9).term for name in "MN")
    >>> (m + 1) * n - n, ((m + 1) * n).high
    (M*N, 90)
    """

    parts: dict[Monomial, int]

    def __new__(cls, parts: dict[Monomial, int]) -> Term:
        if 0 in parts.values():
            parts = {monomial: c for monomial, c in parts.items() if c}
        table: dict[Any, Term] = _interned if any(parts) else _constants
        key = frozenset(parts.items()) if table is _interned else parts.get((), 0)
        if (found := table.get(key)) is None:
            found = table[key] = super().__new__(cls)
            found.parts = parts
            found.serial = next(_serials) if table is _interned else found.offset - HUGE
        return found

    @staticmethod
    def of(value: Term | int) -> Term:
        return value if isinstance(value, Term) else _constants.get(value) or Term({(): int(value)})

    @functools.cached_property
    def args(self) -> tuple[Atom, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys(each for monomial in self.parts for each in monomial))

    @property
    def offset(self) -> int:
        return self.parts.get((), 0)

    @property
    def constant(self) -> int | None:
        return None if self.args else self.offset

    @property
    def atom(self) -> Atom | None:
        """The atom that is the whole of it."""
        return self.args[0] if self.args and self.parts == {self.args[:1]: 1} else None

    @functools.cached_property
    def _bounds(self) -> tuple[int, int]:
        total_low = total_high = 0
        for monomial, coefficient in self.parts.items():
            low = high = coefficient
            for each in monomial:
                corners = (low * each.low, low * each.high, high * each.low, high * each.high)
                low, high = min(corners), max(corners)
            total_low, total_high = total_low + low, total_high + high
        return total_low, total_high

    @property
    def low(self) -> int:
        return self._bounds[0]

    @property
    def high(self) -> int:
        return self._bounds[1]

    def only(self, keep: Callable[[Monomial], object]) -> Term:
        return Term({monomial: c for monomial, c in self.parts.items() if keep(monomial)})

    def coefficient(self, factor: Atom) -> Term:
        """What `factor` is multiplied by."""
        return self.divided(factor.term)[0]

    @remembered
    def divided(self, divisor: Term) -> tuple[Term, Term]:
        """The whole multiples of `divisor`, and the rest."""
        if not divisor.parts:
            return ZERO, self
        lead = max(divisor.parts, key=lambda monomial: (len(monomial), monomial))
        quotient = {}
        for monomial, c in self.parts.items():
            if c % divisor.parts[lead] == 0 and (rest := _without(monomial, lead)) is not None:
                quotient[rest] = c // divisor.parts[lead]
        whole = Term(quotient)
        remainder = self - whole * divisor
        return (
            (whole, remainder)
            if remainder.parts.keys() <= self.parts.keys() | {()}
            else (ZERO, self)
        )

    @remembered
    def __add__(self, other: Term | int) -> Term:
        parts = dict(self.parts)
        for monomial, c in Term.of(other).parts.items():
            parts[monomial] = parts.get(monomial, 0) + c
        return Term(parts)

    @remembered
    def __mul__(self, other: Term | int) -> Term:
        parts: dict[Monomial, int] = {}
        for y, b in Term.of(other).parts.items():
            for x, a in self.parts.items():
                monomial = times(x, y)
                parts[monomial] = parts.get(monomial, 0) + a * b
        return Term(parts)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Term:
        return self * -1

    @remembered
    def __sub__(self, other: Term | int) -> Term:
        return self + -other

    def __rsub__(self, other: int) -> Term:
        return -self + other

    def __repr__(self) -> str:
        words = (
            "*".join(map(repr, monomial if c == 1 and monomial else (c, *monomial)))
            for monomial, c in self.parts.items()
        )
        return " + ".join(words).replace("+ -", "- ") or "0"


def _without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    rest = list(monomial)
    for each in factors:
        if each not in rest:
            return None
        rest.remove(each)
    return tuple(rest)


ZERO, ONE = Term.of(0), Term.of(1)


def in_order(records: Iterable[_Record]) -> list[_Record]:
    """By the ages of their terms. A set's order goes by addresses, and would steer the proofs."""
    return sorted(records, key=lambda each: [x.serial for x in each if isinstance(x, Node)])


def inputs_of(nodes: Iterable[Node]) -> frozenset[Atom]:
    return frozenset[Atom]().union(*(each.inputs for each in nodes))


def product(terms: Iterable[Term]) -> Term:
    return math.prod(terms, start=ONE)


class Cond(Node):
    """`op` is ">=" or "==" of a term against 0, "and", or "not"."""

    op: str

    @remembered
    def __and__(self, other: Cond) -> Cond:
        return all_of([self, other])

    @remembered
    def __or__(self, other: Cond) -> Cond:
        return any_of([self, other])

    @remembered
    def __invert__(self) -> Cond:
        if self.op == ">=":
            return cond(">=", -self.args[0] - 1)
        inner: Cond = self.args[0] if self.op == "not" else cond("not", self)
        return inner

    @functools.cached_property
    def conjuncts(self) -> tuple[Cond, ...]:
        return self.args if self.op == "and" else (self,)

    @property
    def uniform_part(self) -> Cond:
        """The conjuncts that are the same throughout a launch."""
        return all_of(each for each in self.conjuncts if each.is_uniform)

    @functools.cached_property
    def tests(self) -> frozenset[Cond]:
        """The comparisons that it is made of."""
        inner = (each.tests for each in self.args if isinstance(each, Cond))
        return frozenset[Cond]().union(*inner) if self.op.isalpha() else frozenset({self})

    def __repr__(self) -> str:
        return f"{self.op}{self.args}" if self.op.isalpha() else f"{self.args[0]} {self.op} 0"


def cond(op: str, *args: Term | Cond) -> Cond:
    found: Cond | None = _interned.get((op, args))
    if found is None:
        found = _interned[op, args] = Cond()
        vars(found).update(op=op, args=args, serial=next(_serials))
    return found


TRUE = cond("and")
FALSE = ~TRUE


def all_of(conds: Iterable[Cond]) -> Cond:
    parts = {part for each in conds for part in each.conjuncts}
    if FALSE in parts or any(
        each.op == "not" and parts >= {*each.args[0].conjuncts} for each in parts
    ):
        return FALSE
    return parts.pop() if len(parts) == 1 else cond("and", *sorted(parts, key=lambda c: c.serial))


def any_of(conds: Iterable[Cond]) -> Cond:
    """What all have in common is taken out, where the rules can see it as a test of its own."""
    options = [{*each.conjuncts} for each in conds if each is not FALSE]
    common = set.intersection(*options) if options else set()
    return all_of([*common, ~all_of(~all_of(each - common) for each in options)])
