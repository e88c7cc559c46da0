"""One path through a wrapper: the choices that lead along it, and what they say of the inputs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from ..reading.values import Opaque, Rejected, Unreadable
from ..symbolic.arithmetic import Substitution, at_most
from ..symbolic.terms import FALSE, TRUE, ZERO, Atom, Cond, Term, atom
from .paths import Paths as Paths
from .paths import Worth

SMS = "SMs"
_MOST_SMS = 1024


@dataclass(frozen=True)
class Bounds:
    """What is taken of any input. `named` bounds a variable of a wrapper or a kernel."""

    dimension: int = 2**30
    elements: int = 2**36
    named: Mapping[str, int] = field(default_factory=dict)

    def stated(self, names: Container[str]) -> Iterator[str]:
        """Those that the project has narrowed, of code with these variables."""
        own = {name: most for name, most in self.named.items() if name in names}
        own |= {"a dimension": self.dimension} if self.dimension < Bounds.dimension else {}
        own |= {"a tensor's span": self.elements} if self.elements < Bounds.elements else {}
        return (f"{name} is at most {most:,}, by the settings" for name, most in own.items())


class Limit(NamedTuple):
    """Every entry of a table is at most `bound`, or else at least that."""

    table: str
    is_upper: bool
    bound: Term


class MayBeLess(Exception):
    """A number is tested for being below its assumed least value. Reading starts again."""


class OtherRank(Exception):
    """A tensor turns out to have another number of dimensions. Another path takes that up."""


class Inputs:
    def __init__(
        self, paths: Paths, bounds: Bounds, samples_lists: bool, sampled_tables: Mapping[str, bool]
    ) -> None:
        self.paths, self.bounds = paths, bounds
        self.sampled_tables = sampled_tables  # of the caller's, by whether they hold offsets
        self.samples_lists = samples_lists  # or else nothing is known of a caller's list
        self.given, paths.hint = paths.waiting.pop(), None
        self.choices: list[int] = []
        self.facts: list[Cond] = []  # from the wrapper's tests and assertions
        self.limits: list[Cond] = []  # true of any tensor
        self.under = TRUE  # while the right side of an `and` is read
        self.may_fork = True
        self.is_abroad = False  # in another file's helper, where only sizes are worth a path
        self.worth: Callable[[], Worth] = lambda: Worth.LAUNCH
        self.is_importing = False  # while a global is worked out
        self.of_globals: set[Atom] = set()  # the inputs on which one may depend
        self.doubts: set[str] = set()  # arguments that an unread test may constrain
        self.sources: dict[Atom, frozenset[str]] = {}  # of the opaque atoms
        self.defaults: dict[str, int] = {}  # of the wrapper's parameters, which a witness keeps
        self.numbers: dict[str, Atom] = {}  # those that are no size of a tensor
        self.ranges: dict[Cond, Limit] = {}  # by the flag that says it holds
        self._serials = Counter[str]()

    def choose(self, question: object, first: int, *others: int) -> int:
        at = len(self.choices)
        for each in others if at >= len(self.given) else ():
            self.paths.add((*self.choices, each), question, self.worth())
        self.choices.append(self.given[at] if at < len(self.given) else first)
        self.paths.note((*self.choices,), question)
        return self.choices[-1]

    def known(self, test: Cond) -> Cond:
        """TRUE or FALSE, if the path has settled it."""
        facts = {*self.facts, *self.under.conjuncts}
        if self.is_importing:
            self.of_globals |= test.inputs
        if facts >= {*test.conjuncts}:
            return TRUE
        gaps = (x.args[0] for x in facts if x.op == "==" and x.inputs <= test.inputs)
        pinned = {own: Term.of(-x.offset) for x in gaps if (own := (x - x.offset).atom)}
        if pinned and (outcome := Substitution(pinned)(test)) in (TRUE, FALSE):
            return outcome
        return FALSE if any(facts >= {*(~x).conjuncts} for x in (test, *test.conjuncts)) else test

    def span(self, number: Term) -> tuple[int, int]:
        """Its least and its greatest value, as far as single facts say."""
        low, high = number.low, number.high
        for fact in (x for x in (*self.facts, *self.under.conjuncts) if x.op in (">=", "==")):
            for slack in (fact.args[0], -fact.args[0])[: 1 + (fact.op == "==")]:
                if slack.args and {*slack.args} == {*number.args}:
                    above, below = (slack - number).constant, (slack + number).constant
                    low = low if above is None else max(low, -above)
                    high = high if below is None else min(high, below)
        return low, high

    def decide(self, test: Cond, first: bool = True) -> bool:
        """Goes one way, and leaves the other to another path."""
        if (test := self.known(test)) is TRUE or test is FALSE:
            return test is TRUE
        if not self.may_fork or (self.is_abroad and test.has("opaque")):
            raise Unreadable("its result depends on the machine")
        holds = bool(self.choose(test, int(first), int(not first)))
        self.require(test if holds else ~test)
        return holds

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For code that gets no paths of its own, and whose tests are no facts of this one."""
        before, self.may_fork = (self.may_fork, [*self.facts]), False
        try:
            yield
        finally:
            self.may_fork, self.facts = before

    def require(self, fact: Cond) -> None:
        fact = ~self.under | fact
        if fact is FALSE:
            raise Rejected
        self.facts += [each for each in fact.conjuncts if each not in self.facts]

    def unique(self, name: str) -> str:
        """Counted for each name, so that paths which differ elsewhere give equal launches."""
        self._serials[name] += 1
        return f"{name}#{self._serials[name]}"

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
    if op in ("min", "max"):  # as in `abs(x)` and `max(-x, 0)`
        signed = (a, -a, b, -b) if ZERO in (a, b, a + b) else ()
        yield from ((x.atom, -1) for x in signed if x.atom and x.low >= 0)
        return
    for x, y, is_strict in ((a, b, op in ("<", ">=")), (b, a, op in (">", "<="))):
        if x.atom and y.constant is not None and x.low >= max(y.constant - is_strict + 1, 0):
            yield x.atom, -(y.constant - is_strict < 0)
