"""Solving index equations for the program, lane and iteration that reach a given element.

Every step keeps the set of solutions. So within a `Piece` no element is reached twice, unless a
variable is left free, and the pieces' regions together are exactly the elements that are reached.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from . import arithmetic as sym
from .prover import Prover
from .terms import FALSE, ONE, TRUE, ZERO, Atom, Cond, Node, Term, all_of, atom

_MOST_STEPS = 400
_MOST_CASES = 16  # of one small variable, such as a die's number
Equation = tuple[Term, Term]  # what has unknowns, and what it is to equal


class Piece(NamedTuple):
    region: Cond
    free: tuple[Atom, ...]


class _Stuck(Exception):
    pass


@dataclass(frozen=True)
class _State:
    equations: tuple[Equation, ...]
    guard: Cond
    unknowns: frozenset[Atom]
    spare: frozenset[Atom] = frozenset()  # left free, and the rest solved for any values of them

    def is_known(self, node: Node) -> bool:
        return self.unknowns.isdisjoint(node.operands)

    def substituted(self, values: Mapping[Atom, Term], new: Iterable[Atom] = ()) -> _State:
        """An unknown's range is spelled out here, as the terms have been relying on it."""
        put = sym.Substitution(values)
        ranges = (
            sym.at_most(each.low, value)
            & (sym.below(value, each.extent) if each.extent else sym.at_most(value, each.high))
            for each, value in values.items()
            if each in self.unknowns
        )
        return _State(
            tuple((put(left), put(right)) for left, right in self.equations),
            all_of([put(self.guard), *ranges]),
            self.unknowns.difference(values).union(new),
            self.spare,
        )

    def instead(self, old: Equation, new: Iterable[Equation], *facts: Cond) -> _State:
        others = tuple(each for each in self.equations if each is not old)
        return replace(self, equations=(*new, *others), guard=all_of([self.guard, *facts]))


def solved(
    equations: Iterable[Equation], guard: Cond, variables: Iterable[Atom], prover: Prover
) -> list[Piece] | None:
    """None if they cannot be solved."""
    solver, variables = _Solver(prover), [*variables]
    # An extent that depends on another unknown goes into the guard, where substitutions reach it.
    plain = {
        each: atom("element", name=each.name, low=0, high=each.high).term
        for each in variables
        if each.extent and not each.extent.variables.isdisjoint(variables)
    }
    put = sym.Substitution(plain)
    extents = (
        sym.multiplied_out(sym.below(new, put(old.extent or ONE))) for old, new in plain.items()
    )
    unknowns = frozenset(plain[each].args[0] if each in plain else each for each in variables)
    state = _State(
        tuple((put(a), b) for a, b in equations), all_of([put(guard), *extents]), unknowns
    )
    try:
        return list(solver.pieces(state))
    except _Stuck:
        return None


class _Solver:
    def __init__(self, prover: Prover) -> None:
        self._prover, self._serials = prover, itertools.count()

    def pieces(self, start: _State) -> Iterator[Piece]:
        waiting, steps = [start], 0
        while waiting:
            if (state := _tidied(waiting.pop())).guard is FALSE:
                continue
            if not state.equations:
                yield _piece(state)
                continue
            rules = (
                self._solve,
                self._separate,
                self._unwrap,
                self._share,
                self._divide,
                self._split,
                self._count,
            )
            state = _with_spares(state)
            ready = [each for each in state.equations if state.is_known(each[1])]
            options = (rule(state, each) for rule in rules for each in ready)
            if (steps := steps + 1) > _MOST_STEPS or not (
                found := next(filter(None, options), None)
            ):
                raise _Stuck
            waiting += found

    def _holds(self, claim: Cond, state: _State) -> bool:
        return self._prover.proves(claim, state.guard, effort=0)

    def _new(self, low: int, high: int, extent: Term | None = None) -> Atom:
        return atom(
            "element", name=f"part#{next(self._serials)}", low=low, high=high, extent=extent
        )

    def _solve(self, state: _State, equation: Equation) -> list[_State]:
        left, right = equation
        if left.atom in state.unknowns:
            return [state.instead(equation, ()).substituted({left.args[0]: right})]
        # Where ids are remapped before they are ordered, the two steps are proved apart.
        is_remap = any(not state.is_known(x) for x in left.operands if x.op in ("where", "min"))
        if is_remap and len(state.equations) == 1 and (named := sym.let(right)) != right:
            return [state.instead(equation, [(left, named)])]
        return []

    def _separate(self, state: _State, equation: Equation) -> list[_State]:
        """`high * unit + low`, with 0 <= low < unit, is two equations."""
        left, right = equation
        factors = (left.coefficient(each) for each in left.args if not state.is_known(each))
        units = {-each if each.high < 0 else each for each in factors if state.is_known(each)} - {
            ONE
        }
        for unit in sorted(units, key=lambda each: (each.high, str(each))):
            high, low = left.divided(unit)
            shift = unit - 1 if low.high <= 0 and low != ZERO else ZERO
            if high != ZERO and self._holds(sym.within(low + shift, unit), state):
                parts = (
                    (high, sym.div(right + shift, unit)),
                    (low + shift, sym.mod(right + shift, unit)),
                )
                return [state.instead(equation, parts, sym.at_most(1, unit))]
        return []

    def _unwrap(self, state: _State, equation: Equation) -> list[_State]:
        """A remainder that changes nothing, or that only rotates a range."""
        left, right = equation
        for each in left.args:
            if each.op != "mod" or state.is_known(each) or not state.is_known(each.args[1]):
                continue
            whole, size = each.args
            moving = whole.only(lambda part: not all(map(state.is_known, part)))
            is_rotation = left.atom and moving != whole
            if is_rotation and self._holds(sym.within(moving, size), state):
                turned = moving, sym.mod(right - (whole - moving), size)
                unwrapped = state.instead(equation, [turned], sym.within(right, size))
                return [unwrapped.substituted({each: right})]
            if not moving.atom and self._holds(sym.within(whole, size), state):
                return [
                    state.substituted({each: whole}).instead(equation, (), sym.within(whole, size))
                ]
        return []

    def _share(self, state: _State, equation: Equation) -> list[_State]:
        """If program p takes `range(f(p), f(p + 1))`, each index from f(0) up is taken once."""
        left, right = equation
        unknowns = sorted(left.variables & state.unknowns, key=lambda x: (x.op != "pid", x))
        others = (x for each in state.equations if each is not equation for x in each)
        if len(unknowns) != 2 or any(not x.variables.isdisjoint(unknowns) for x in others):
            return []
        (program, turn), first = unknowns, left - unknowns[1].term
        is_uneven = any(program in each.operands for each in first.args if not each.name)
        is_loop = program.op == "pid" and turn.op != "lane"
        if not (is_uneven and is_loop and program.extent) or turn in first.operands:
            return []

        def start(of: Term) -> Term:
            return sym.Substitution({program: of})(first)

        state = state.instead(equation, ()).substituted({turn: right - first})
        own = all_of(each for each in state.guard.conjuncts if program in each.operands)
        rest = all_of(each for each in state.guard.conjuncts if program not in each.operands)
        share = sym.at_most(first, right) & sym.below(right, end := start(program.term + 1))
        claims = (sym.at_most(first, end), TRUE), (share, own & rest), (own, share & rest)
        if not all(self._prover.proves(claim, given) for claim, given in claims):
            return []
        whole = sym.at_most(start(ZERO), right) & sym.below(right, start(program.extent))
        return [replace(state, guard=rest & whole, unknowns=state.unknowns - {program})]

    def _divide(self, state: _State, equation: Equation) -> list[_State]:
        """What is divided is `quotient * divisor + remainder`, which are new unknowns."""
        found = [
            each
            for left, _ in state.equations
            for each in left.operands
            if each.op in ("div", "mod")
            and not state.is_known(each)
            and state.is_known(each.args[1])
            and not _is_share(each)
        ]
        if not found:
            return []
        # From the inside, and by the largest divisor, of which the others may be factors.
        first = min(
            found, key=lambda each: (len(each.args[0].operands), -each.args[1].high, each.serial)
        )
        whole, divisor = first.args
        if whole.atom not in state.unknowns:
            name = self._new(whole.low, whole.high)
            nodes = state.guard, *(left for left, _ in state.equations)
            uses: dict[Atom, Term] = {}
            # The oldest first, since one may be in the divisor of another.
            for each in sorted({x for node in nodes for x in node.operands}):
                if each.op in ("div", "mod") and each.args[0] == whole:
                    divide = sym.div if each.op == "div" else sym.mod
                    uses[each] = divide(name.term, sym.Substitution(uses)(each.args[1]))
            renamed = state.substituted(uses, [name])
            return [replace(renamed, equations=(*renamed.equations, (whole, name.term)))]
        bounds = sym.div(whole, divisor)
        count, spare = (whole.args[0].extent or ONE).divided(divisor)
        quotient = self._new(bounds.low, bounds.high, count if spare == ZERO else None)
        remainder = self._new(0, divisor.high, divisor)
        value = quotient.term * divisor + remainder.term
        return [state.substituted({whole.args[0]: value}, [quotient, remainder])]

    def _split(self, state: _State, equation: Equation) -> list[_State]:
        """Into the two sides of a `where`, `min` or `max`."""
        for each in sorted(equation[0].operands):
            if each.op in ("where", "min", "max") and not state.is_known(each):
                *test, a, b = each.args
                holds = (
                    test[0]
                    if test
                    else sym.at_most(a, b)
                    if each.op == "min"
                    else sym.at_most(b, a)
                )
                sides = [(holds, a), (~holds, b)]
                return [
                    replace(state, guard=state.guard & side).substituted({each: value})
                    for side, value in sides
                    if not self._holds(~side, state)
                ] or [replace(state, guard=FALSE)]
        return []

    def _count(self, state: _State, equation: Equation) -> list[_State]:
        """Through each value of a small unknown."""
        left = equation[0]
        inner = {x for each in left.args if not each.name for x in each.operands}
        inner |= {x for part in left.parts if len(part) > 1 for x in part}
        small = (x for x in inner & state.unknowns if x.high - x.low < _MOST_CASES)
        for each in sorted(small, key=lambda each: (each.high - each.low, each.serial)):
            values = map(Term.of, range(each.low, each.high + 1))
            return [state.substituted({each: value}) for value in values]
        return []


def _is_share(quotient: Atom) -> bool:
    """`total * pid // programs`, which is kept whole for `_share`."""
    whole, divisor = quotient.args
    ids = (each for each in whole.args if each.op == "pid" and each.extent == divisor)
    return any(whole.coefficient(x).inputs and whole.divided(x.term)[1] == ZERO for x in ids)


def _with_spares(state: _State) -> _State:
    """Where every equation waits for a digit that no index has, such as a split's number."""
    if any(state.is_known(right) for _, right in state.equations):
        return state
    lefts, rights = (
        frozenset[Atom]().union(*(x.operands for x in side))
        for side in zip(*state.equations, strict=True)
    )
    spare = state.unknowns & rights - lefts
    return replace(state, unknowns=state.unknowns - spare, spare=state.spare | spare)


def _tidied(state: _State) -> _State:
    """With all that is known on the right, and without equations that have no unknown left."""
    equations, facts = [], [state.guard]
    for left, right in state.equations:
        moving = left.only(lambda part: not all(map(state.is_known, part)))
        right = sym.recombined(right - (left - moving))
        if moving == ZERO and right.atom in state.unknowns:
            equations.append((right, ZERO))
        elif moving == ZERO and state.is_known(right):
            facts.append(sym.equal(right, 0))
        elif moving == ZERO:
            equations.append(
                (
                    right.only(lambda x: not all(map(state.is_known, x))),
                    -right.only(lambda x: all(map(state.is_known, x))),
                )
            )
        else:
            is_negative = all(c < 0 for c in moving.parts.values())
            equations.append((-moving, -right) if is_negative else (moving, right))
    return replace(state, equations=tuple(equations), guard=all_of(facts))


def _piece(state: _State) -> Piece:
    """A test such as `pid == 0` settles an unknown that no index has."""
    for test in state.guard.conjuncts:
        for each in test.args[0].args if test.op == "==" else ():
            sign = test.args[0].parts.get((each,), 0)
            rest = each.term - test.args[0] * sign
            if each in state.unknowns and abs(sign) == 1 and each not in rest.operands:
                return _piece(state.substituted({each: rest}))
    tests = (
        sym.at_most(0, sym.recombined(x.args[0])) if x.op == ">=" else x
        for x in state.guard.conjuncts
    )
    return Piece(all_of(tests), tuple(sorted(state.unknowns | state.spare)))


def reached(piece: Piece) -> Cond:
    """A part of its region, found by putting the free variables at their ends."""
    if not piece.free:
        return piece.region
    state = _State((), piece.region, frozenset(piece.free))
    first = dict.fromkeys(piece.free, ZERO)
    last = {each: each.extent - 1 if each.extent else ZERO for each in piece.free}
    moved = [each for each in piece.free if each in piece.region.operands]
    options = [first, last, *(first | {each: last[each]} for each in moved)]
    return ~all_of(~state.substituted(each).guard for each in options)


def is_single(piece: Piece, prover: Prover, given: Cond = TRUE) -> bool:
    """Whether the free variables have only one value."""
    return all(
        prover.proves(sym.at_most(x.term, x.low), piece.region & given, 0)
        or (
            x.high < _MOST_CASES
            and prover.proves(sym.at_most(x.high, x.term), piece.region & given, 0)
        )
        for x in piece.free
    )
