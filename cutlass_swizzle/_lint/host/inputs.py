"""One path through a wrapper: the choices that lead along it, and what they say of the inputs."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..reading.values import Opaque, Rejected, Unreadable
from ..symbolic.arithmetic import Substitution, at_most
from ..symbolic.terms import FALSE, TRUE, Atom, Cond, Term, atom

SMS = "SMs"
_MOST_SMS = 1024


@dataclass(frozen=True)
class Bounds:
    """What is taken of any input. `named` bounds a variable of a wrapper or a kernel."""

    dimension: int = 2**30
    elements: int = 2**36
    named: Mapping[str, int] = field(default_factory=dict)


class Limit(NamedTuple):
    """Every entry of a table is at most `bound`, or else at least that."""

    table: str
    is_upper: bool
    bound: Term


class MayBeLess(Exception):
    """A number is tested for being below its assumed least value. Reading starts again."""


class OtherRank(Exception):
    """A tensor turns out to have another number of dimensions. Another path takes that up."""


class Paths:
    """The paths that are still to be read, each as the choices with which it starts."""

    def __init__(self) -> None:
        self.waiting: list[tuple[int, ...]] = [()]
        self.ranks: dict[str, int] = {}  # the last that each tensor turned out to have
        self.least: dict[str, int] = {}  # of the numbers that the code allows to be 0 or negative
        self.globals: dict[object, object] = {}  # that no path changes
        self._dead_ends = 0
        self._seen: set[tuple[int, ...]] = {()}

    def add(self, choices: tuple[int, ...]) -> None:
        if choices not in self._seen:
            self._seen.add(choices)
            self.waiting.append(choices)

    def turn_back(self) -> None:
        """After several paths that launch nothing, an early choice is likely to be the cause."""
        self._dead_ends += 1
        if self._dead_ends % 4 == 0 and self.waiting:
            self.waiting.append(self.waiting.pop(0))

    def note(self, choices: tuple[int, ...]) -> None:
        self._seen.add(choices)


class Inputs:
    def __init__(self, paths: Paths, bounds: Bounds, samples_lists: bool) -> None:
        self.paths, self.bounds = paths, bounds
        self.samples_lists = samples_lists  # or else nothing is known of a caller's list
        self.given = paths.waiting.pop()
        self.choices: list[int] = []
        self.facts: list[Cond] = []  # from the wrapper's tests and assertions
        self.limits: list[Cond] = []  # true of any tensor
        self.under = TRUE  # while the right side of an `and` is read
        self.may_fork = True
        self.doubts: set[str] = set()  # arguments that an unread test may constrain
        self.sources: dict[Atom, frozenset[str]] = {}  # of the opaque atoms
        self.defaults: dict[str, int] = {}  # of the wrapper's parameters, which a witness keeps
        self.numbers: dict[str, Atom] = {}  # those that are no size of a tensor
        self.ranges: dict[Cond, Limit] = {}  # by the flag that says it holds
        self._serials = itertools.count(1)

    def choose(self, first: int, *others: int) -> int:
        at = len(self.choices)
        if at >= len(self.given):
            if others and not self.may_fork:
                raise Unreadable("its result depends on the machine")
            self.paths.note((*self.choices, first))
            for each in others:
                self.paths.add((*self.choices, each))
        self.choices.append(self.given[at] if at < len(self.given) else first)
        return self.choices[-1]

    def known(self, test: Cond) -> Cond:
        """TRUE or FALSE, if the path has settled it."""
        facts = {*self.facts, *self.under.conjuncts}
        if facts >= {*test.conjuncts}:
            return TRUE
        gaps = (x.args[0] for x in facts if x.op == "==" and x.inputs <= test.inputs)
        pinned = {own: Term.of(-x.offset) for x in gaps if (own := (x - x.offset).atom)}
        if pinned and (outcome := Substitution(pinned)(test)) in (TRUE, FALSE):
            return outcome
        return FALSE if any(facts >= {*(~x).conjuncts} for x in (test, *test.conjuncts)) else test

    def decide(self, test: Cond) -> bool:
        """Goes one way, and leaves the other to another path."""
        if (test := self.known(test)) is TRUE or test is FALSE:
            return test is TRUE
        holds = bool(self.choose(1, 0))
        self.require(test if holds else ~test)
        return holds

    def require(self, fact: Cond) -> None:
        fact = ~self.under | fact
        if fact is FALSE:
            raise Rejected
        self.facts += [each for each in fact.conjuncts if each not in self.facts]

    def unique(self, name: str) -> str:
        return f"{name}#{next(self._serials)}"

    def size(self, of: Opaque, suffix: str, low: int, high: int) -> Term:
        """A witness may choose it only if it is one of an argument."""
        op = "size" if of.kind == "argument" else "opaque"
        found = atom(op, name=of.name + suffix, low=low, high=high)
        self.sources[found] = of.sources
        return found.term

    def integer(self, value: Opaque) -> Term:
        if value.name == SMS:
            return atom("size", name=SMS, low=1, high=_MOST_SMS).term
        low = self.paths.least.get(value.name, int(value.kind != "result"))
        found = self.size(value, "", low, self.bounds.dimension)
        self.numbers[value.name] = found.args[0]
        return found

    def flag(self, of: Opaque, suffix: str = "") -> Cond:
        """The outcome of a test that is not followed."""
        self.doubts |= of.sources if of.kind == "result" else set()
        return at_most(1, self.size(of, suffix, 0, 1))

    def before_comparing(self, op: str, a: Term, b: Term) -> None:
        for number, low in lower_bounds_in_doubt(op, a, b):
            if self.numbers.get(number.name) is number:
                self.paths.least[number.name] = low * self.bounds.dimension
                raise MayBeLess

    def bound(self, name: str, value: object) -> None:
        """Applies the project's bound on a variable of this name."""
        if name in self.bounds.named and isinstance(value, Term | Opaque):
            term = self.integer(value) if isinstance(value, Opaque) else value
            self.require(at_most(term, self.bounds.named[name]))

    def sources_of(self, term: Term | Cond) -> frozenset[str]:
        own = {root_of(each) for each in term.leaves if each.op == "size"}
        return frozenset(own).union(*(self.sources.get(each, ()) for each in term.leaves))


def root_of(size: Atom) -> str:
    """The argument that it is a size of."""
    return re.split(r"\W", size.name)[0]


def lower_bounds_in_doubt(op: str, a: Term, b: Term) -> Iterator[tuple[Atom, int]]:
    """A number that is tested for being below its least value, with the sign that it may have."""
    for x, y, is_strict in ((a, b, op in ("<", ">=")), (b, a, op in (">", "<="))):
        if x.atom and y.constant is not None and x.low >= max(y.constant - is_strict + 1, 0):
            yield x.atom, -(y.constant - is_strict < 0)
