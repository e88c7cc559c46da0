"""Comparisons and operations on terms, simplified as they are made. Division rounds down."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from .terms import FALSE, ONE, TRUE, ZERO, Atom, Cond, Term, all_of, atom, cond, product, remembered

Int = Term | int
_Node = TypeVar("_Node", Term, Cond)
BITWISE: dict[str, Callable[[Any, Any], Any]] = {
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


@remembered
def at_most(a: Int, b: Int) -> Cond:
    slack = Term.of(b) - a
    if slack.low >= 0 or slack.high < 0:
        return TRUE if slack.low >= 0 else FALSE
    # `lane < min(BLOCK, n - first)` is `first + lane < n`.
    for least in (
        x for x in slack.args if x.op == "min" and x.variables and slack.parts.get((x,)) == 1
    ):
        rest = slack - least.term
        if rest.has("lane") and any((rest + side).low >= 0 for side in least.args):
            return all_of(at_most(0, rest + side) for side in least.args)
    common = math.gcd(*(c for monomial, c in slack.parts.items() if monomial))
    return cond(">=", Term({monomial: c // common for monomial, c in slack.parts.items()}))


def below(a: Int, b: Int) -> Cond:
    return at_most(a + 1, b)


@remembered
def equal(a: Int, b: Int) -> Cond:
    gap = Term.of(a) - b
    if gap.low > 0 or gap.high < 0 or gap.low == gap.high:
        return TRUE if gap.low == gap.high == 0 else FALSE
    return cond("==", gap if gap.parts[max(gap.parts)] > 0 else -gap)


def within(index: Int, size: Int) -> Cond:
    return at_most(0, index) & below(index, size)


@remembered
def is_plainly_within(index: Term, size: Term) -> bool:
    """By putting each atom at the top of its extent."""
    if index.low < 0:
        return False
    top = ZERO
    for monomial, c in index.parts.items():
        if any(each.low < 0 for each in monomial):
            return False
        tops = (each.extent - 1 if each.extent and c > 0 else each.term for each in monomial)
        top += product(tops) * c
    return (size - top).low >= 1


@remembered
def where(test: Cond, a: Int, b: Int) -> Term:
    a, b = Term.of(a), Term.of(b)
    if test is TRUE or test is FALSE or a == b:
        return b if test is FALSE else a
    first = (test.args[0] + 1).atom if test.op == ">=" else None
    if first and first.name and first.low == 0 and Substitution({first: ZERO})(a) == b:
        return a  # as in `i * n if i > 0 else 0`
    if (
        (rest := b.atom)
        and rest.op == "mod"
        and a == rest.args[1]
        and a.low >= 1
        and test is equal(b, 0)
    ):
        return mod(rest.args[0] + a - 1, a) + 1  # the size of the last part
    if (step := (a - b).constant) and a.args:
        return b + where(test, step, 0)
    return choice(test, a, b)


def choice(test: Cond, a: Term, b: Term) -> Term:
    """`where`, as one atom."""
    return atom("where", test, a, b, low=min(_least(a), _least(b)), high=max(a.high, b.high)).term


def _least(term: Term) -> int:
    """Closer than `low` for `n * i - i`, by counting each atom from its own least value."""
    if term.low >= 0 or any(each.low < 0 for each in term.args):
        return term.low
    parts = (product(x.term + x.low for x in part) * c for part, c in term.parts.items())
    moved = sum(parts, ZERO)
    falls = (c * math.prod(x.high - x.low for x in part) for part, c in moved.parts.items() if part)
    return max(term.low, moved.offset + sum(min(each, 0) for each in falls))


def let(value: Term) -> Term:
    """The same value as one atom, so that a proof can first be tried without looking inside."""
    return value if len(value.args) < 2 else atom("let", value, low=value.low, high=value.high).term


@remembered
def minimum(a: Int, b: Int) -> Term:
    a, b = sorted((Term.of(a), Term.of(b)), key=lambda each: sorted(each.parts.items()))
    if (a - b).high <= 0 or (b - a).high <= 0:
        return a if (a - b).high <= 0 else b
    return atom("min", a, b, low=min(a.low, b.low), high=min(a.high, b.high)).term


@remembered
def maximum(a: Int, b: Int) -> Term:
    a, b = sorted((Term.of(a), Term.of(b)), key=lambda each: sorted(each.parts.items()))
    if (a - b).high <= 0 or (b - a).high <= 0:
        return b if (a - b).high <= 0 else a
    return atom("max", a, b, low=max(a.low, b.low), high=max(a.high, b.high)).term


def _split(a: Term, b: Term) -> tuple[Term, Term]:
    """Takes out whole multiples of b, unless that leaves a rest that may be negative."""
    whole, rest = a.divided(b)
    if rest.low < 0 <= a.low and rest.args:
        whole, rest = ZERO, a
    if b.constant:
        carry = rest.offset // b.constant
        whole, rest = whole + carry, rest - carry * b.constant
    return whole, rest


def _reduced(a: Term, b: Term) -> tuple[Term, int, int] | None:
    """`2 * i + 1` over 32 is `i` over 16: that dividend and divisor, and the common factor."""
    common = math.gcd(b.constant or 1, *(c for part, c in a.parts.items() if part))
    if common == 1 or a.is_uniform:
        return None
    return Term({part: c // common for part, c in a.parts.items()}), b.offset // common, common


def _is_mirrored(rest: Term, b: Term) -> bool:
    """As what is left of `count - 1 - pid`, whose digits are those of `pid` in reverse order."""
    return rest.high < 0 < b.low and bool(rest.variables)


@remembered
def div(a: Int, b: Int) -> Term:
    """For a positive b. The atom is 0 for any other."""
    a, b = Term.of(a), Term.of(b)
    if b.high < 1:
        return ZERO
    whole, rest = _split(a, b)
    if rest == ZERO or is_plainly_within(rest, b):
        return whole
    if _is_mirrored(rest, b):
        return whole - 1 - div(-1 - rest, b)
    if lowest := _reduced(rest, b):
        return whole + div(*lowest[:2])
    if (inner := rest.atom) and inner.op == "div":
        return whole + div(inner.args[0], inner.args[1] * b)
    ends = [x // y for x in (rest.low, rest.high) for y in (max(b.low, 1), b.high)]
    ends += [0] * (b.low < 1) + [1] * (rest.low >= 0 and (rest - b).low >= 0)
    low = max(min(ends), 1) if b.low >= 1 and (rest - b).low >= 0 else min(ends)
    return whole + (low if low == max(ends) else atom("div", rest, b, low=low, high=max(ends)).term)


@remembered
def mod(a: Int, b: Int) -> Term:
    a, b = Term.of(a), Term.of(b)
    if b.high < 1:
        return ZERO
    rest = _split(a, b)[1]
    if rest == ZERO or is_plainly_within(rest, b):
        return rest
    if _is_mirrored(rest, b):
        return b - 1 - mod(-1 - rest, b)
    if lowest := _reduced(rest, b):
        return mod(*lowest[:2]) * lowest[2] + rest.offset % lowest[2]
    if (inner := rest.atom) and inner.op == "mod" and inner.args[1].divided(b)[1] == ZERO:
        return mod(inner.args[0], b)
    high = rest.high if rest.low >= 0 else b.high
    return atom("mod", rest, b, high=high, extent=b).term


def floor_div(a: Term, b: Term) -> Term:
    """With Python's `-(a // -b)` in the same form as `cdiv`."""
    return -cdiv(a, -b) if b.high < 0 else -cdiv(-a, b) if a.high < 0 else div(a, b)


def multiplied_out(test: Cond) -> Cond:
    """`x < a // b` as `(x + 1) * b <= a`."""
    for each in test.args[0].args if test.op == ">=" else ():
        rest = test.args[0] - each.term
        is_plain = each not in rest.args and not any(x.op == "where" for x in rest.args)
        if each.op == "div" and each.args[1].low >= 1 and is_plain:
            return at_most(0, each.args[0] + rest * each.args[1])
    return test


def cdiv(a: Int, b: Int) -> Term:
    return div(Term.of(a) + b - 1, b)


@remembered
def recombined(total: Term) -> Term:
    """With `a // b * b + a % b` as a, and `a - a // b * b` as `a % b`."""
    for each in total.args:
        if each.op in ("div", "mod") and each.args[1].low >= 1:
            a, b = each.args
            zero = div(a, b) * b + mod(a, b) - a
            times, rest = total.only(lambda x: each in x).divided(zero.only(lambda x: each in x))  # noqa: B023
            shorter = total - zero * times
            both = {*div(a, b).args, *mod(a, b).args} - {*a.operands, *b.operands}
            is_joined = len(both) == 2 and both <= {*total.args} and both.isdisjoint(shorter.args)
            if rest == ZERO and (is_joined or len(shorter.parts) < len(total.parts)):
                return recombined(shorter)
    return total


def next_power_of_2(a: Int) -> Term:
    a = Term.of(a)
    if a.atom and a.atom.op == "pow2":
        return a
    low, high = (1 << max(end - 1, 0).bit_length() for end in (a.low, a.high))
    return Term.of(low) if low == high else atom("pow2", a, low=low, high=high).term


def two_to_the(a: Term) -> Term | None:
    """Of a small constant, or of a choice among such."""
    if not 0 <= a.low <= a.high <= 64:
        return None
    if a.constant is not None:
        return Term.of(2**a.constant)
    if not (choice := a.atom) or choice.op != "where":
        return None
    yes, no = map(two_to_the, choice.args[1:])
    return yes and no and where(choice.args[0], yes, no)


def is_power_of_2(a: Term) -> Cond:
    return equal(next_power_of_2(a), a)


def bitwise(op: str, a: Term, b: Term) -> Term:
    if a.constant is not None:
        if b.constant is not None:
            return Term.of(BITWISE[op](a.constant, b.constant))
        a, b = b, a
    for high, low in ((a, b), (b, a)) if op != "&" else ():  # whose bits do not meet
        common = math.gcd(*high.parts.values())
        if 0 <= low.low <= low.high < common & -common:
            return a + b
    if (mask := b.constant) is not None:
        if op == "&" and mask >= 0 and mask & (mask + 1) == 0:
            return mod(a, mask + 1)
        if op == "&" and mask < 0 and ~mask & -mask == 0:
            return div(a, -mask) * -mask
        if mask > 0 and mask & (mask - 1) == 0:
            bit = mod(div(a, mask), 2) * mask
            return {"&": bit, "|": a + mask - bit, "^": a + mask - bit * 2}[op]
    if op == "&" and b == a - 1 and a.low >= 1:
        return where(is_power_of_2(a), 0, atom(op, a, b, low=1, high=a.high).term)
    top = (1 << max(abs(end) for end in (a.low, a.high, b.low, b.high)).bit_length()) - 1
    return atom(op, a, b, low=0 if min(a.low, b.low) >= 0 else ~top, high=top).term


def wrapped(a: Term, low: int, high: int) -> Term:
    """As an integer type with this range holds it."""
    return a if low <= a.low and a.high <= high else mod(a - low, high - low + 1) + low


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "div": div,
    "mod": mod,
    "min": minimum,
    "max": maximum,
    "where": where,
    "let": let,
    "pow2": next_power_of_2,
    ">=": lambda a: at_most(0, a),
    "==": lambda a: equal(a, 0),
    "and": lambda *parts: all_of(parts),
    "not": operator.invert,
    **{op: lambda a, b, op=op: bitwise(op, a, b) for op in BITWISE},
}


class Substitution:
    """Puts terms in place of atoms, all at once. A variable that stays keeps its extent."""

    def __init__(self, values: Mapping[Atom, Term]) -> None:
        self._keys = frozenset(values)
        self._done: dict[Any, Any] = dict(values)

    def __call__(self, node: _Node) -> _Node:
        result: _Node = self._of(node)
        return result

    def _of(self, node: Any) -> Any:
        if self._keys.isdisjoint(node.atoms):
            return node.term if isinstance(node, Atom) else node
        if node not in self._done:
            self._done[node] = self._rebuilt(node)
        return self._done[node]

    def _rebuilt(self, node: Any) -> Any:
        if isinstance(node, Term):
            parts = (math.prod(map(self._of, x), start=ONE) * c for x, c in node.parts.items())
            return sum(parts, ZERO)
        args = map(self._of, node.args)
        if node.op in _OPERATIONS:
            return _OPERATIONS[node.op](*args)
        bounds = {"low": node.low, "high": node.high, "extent": node.extent}
        return atom(node.op, *args, name=node.name, **bounds).term


def assuming(facts: Iterable[Cond], node: _Node) -> _Node:
    """With each `where` replaced by the side that these facts select."""
    known = {part for each in facts for part in each.conjuncts}

    def holds(test: Cond) -> bool:
        return known.issuperset(test.conjuncts)

    while True:
        sides = {
            each: each.args[1] if holds(each.args[0]) else each.args[2]
            for each in sorted(node.operands)
            if each.op == "where" and (holds(each.args[0]) or holds(~each.args[0]))
        }
        if not sides:
            return node
        node = Substitution(sides)(node)
