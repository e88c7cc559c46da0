"""Putting a wrapper's assertions into the terms themselves, where that makes them simpler."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..host.launch import Launch, options_in
from ..symbolic import arithmetic as sym
from ..symbolic.terms import FALSE, ZERO, Atom, Cond, Term, all_of, atom

_INPUTS = ("size", "opaque")
_MOST_ROUNDS = 200
_FAR = 1024


def simplified(launch: Launch) -> Launch:
    """Equal sizes get one name, a bound becomes a range, and a multiple a product."""
    for _ in range(_MOST_ROUNDS):
        launch = replace(launch, facts=all_of(map(_of_each, launch.facts.conjuncts)))
        facts = launch.facts & launch.limits
        values: dict[Atom, Term] = {}
        for fact in () if facts is FALSE else facts.conjuncts:
            # Those that do not touch each other are put in together.
            found = _solved(fact, launch)
            is_apart = values.keys().isdisjoint(fact.operands)
            if found and is_apart and not any(found[0] in x.operands for x in values.values()):
                values[found[0]] = found[1]
        if not values:
            break
        ranges = (sym.at_most(x.low, y) & sym.at_most(y, x.high) for x, y in values.items())
        launch = launch.substituted(values).limited(*ranges)
    return launch


def _of_each(fact: Cond) -> Cond:
    """`max(m, n) <= c` bounds both, and `n // 64 <= c` bounds n.

    And `n == 2 * (n // 2)` says that 2 divides n.
    """
    if fact.op == "==" and fact.has("div"):
        return sym.equal(sym.recombined(fact.args[0]), 0)
    slack = fact.args[0] if fact.op == ">=" else ZERO
    if (own := (slack.offset - slack).atom) and own.op == "div" and own.args[1].constant:
        return sym.below(own.args[0], own.args[1] * (slack.offset + 1))
    for each in slack.args:
        if slack.parts.get((each,)) == {"max": -1, "min": 1}.get(each.op, 0):
            parts = (sym.Substitution({each: side})(fact) for side in each.args)
            if each not in (slack - each.term * slack.parts[each,]).operands:
                return all_of(map(_of_each, parts))
    return fact


def exact_divisions(launch: Launch) -> Iterator[Cond]:
    """An argument `dim // 2` leaves no remainder, where the wrapper asserts `dim in (64, 128)`."""
    arguments = (each for each in launch.arguments.values() if isinstance(each, Term))
    quotients = [x.args for each in arguments for x in each.args if x.op == "div"]
    listed = (options_in(x) for x in launch.facts.conjuncts if quotients and x.op == "not")
    for own, values in filter(None, listed):
        for size, unit in quotients:
            is_own = size.atom is own and own.op in _INPUTS and unit.constant
            if is_own and all(sym.mod(each, unit) == ZERO for each in values):
                yield sym.equal(sym.mod(size, unit), 0)


def _solved(fact: Cond, launch: Launch) -> tuple[Atom, Term] | None:
    if fact.op == "not" and (inner := fact.args[0]).op == "==":  # at one end of its range
        gap = inner.args[0]
        return (
            _solved(sym.at_most(1, gap if gap.low == 0 else -gap), launch)
            if 0 in (gap.low, gap.high)
            else None
        )
    if fact.op == "not" and (options := options_in(fact)):
        own, values = options[0], [each.offset for each in options[1]]
        is_tighter = own.op in _INPUTS and (min(values) > own.low or max(values) < own.high)
        return (own, _ranged(own, own.name, min(values), max(values))) if is_tighter else None
    if fact.op not in (">=", "=="):
        return None
    gap = fact.args[0]
    if len(gap.args) == 1 and fact.op == ">=" and (own := gap.args[0]).op in _INPUTS:
        factor = gap.parts.get((own,), 0)
        if abs(factor) == 1 and len(gap.parts) <= 1 + bool(gap.offset):
            low, high = (-gap.offset, own.high) if factor > 0 else (own.low, gap.offset)
            return own, _ranged(own, own.name, low, high)
    if fact.op == ">=":
        return _capped(gap)
    if (
        (whole := gap.atom)
        and whole.op == "mod"
        and (own := whole.args[0].atom)
        and own.op in _INPUTS
    ):
        unit = whole.args[1]
        if own not in unit.operands and unit.low >= 1 and own.low >= 0:
            name = f"{own.name}//{unit}" if unit.constant else f"{own.name}//({unit})"
            return own, _ranged(own, name, min(own.low, 1), own.high // unit.low) * unit
    # What a witness can choose gives way to what it cannot; and a later name to an earlier one.
    for own in sorted(gap.args, key=lambda each: (each.op == "opaque", -each.high, -each.serial)):
        sign = gap.parts.get((own,), 0)
        rest = own.term - gap * sign
        is_solved = own.op in _INPUTS and abs(sign) == 1 and own not in rest.operands
        if is_solved and (rest.low >= 0 or own.low < 0):
            return own, rest
    return None


def _capped(slack: Term) -> tuple[Atom, Term] | None:
    """An input that is at most something far smaller than its range, as in `pad <= size // 2`."""
    for own in (x for x in slack.args if x.op in _INPUTS and slack.parts.get((x,)) == -1):
        if own.low < (most := (slack + own.term).high) < own.high // _FAR:
            return own, _ranged(own, own.name, own.low, most)
    return None


def _ranged(old: Atom, name: str, low: int, high: int) -> Term:
    return Term.of(low) if low >= high else atom(old.op, name=name, low=low, high=high).term
