"""The variables that a loop carries from one iteration to the next."""

from __future__ import annotations

import ast
import functools
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Protocol

from ..reading.modules import bound_names
from ..reading.values import Value
from ..symbolic import arithmetic as sym
from ..symbolic.prover import Prover
from ..symbolic.terms import FALSE, ZERO, Atom, Cond, Term, atom, in_order
from .blocks import Block, Read, as_block, lanes_of, zipped
from .carried_padding import padded_like, weakened, with_idle_lanes
from .intrinsics import Intrinsics
from .trace import Gap

LONGEST_LOOP = 2**40
TOTAL = "total of"  # starts the name of a running sum over a table


class Carried(Protocol):
    def __call__(self, turns: Term, counter: Atom | None = None) -> dict[str, Value]:
        """The variables after so many iterations: within the loop, if `counter` is given."""


class Carrier(Intrinsics):
    @abstractmethod
    def run(self, body: Iterable[ast.stmt]) -> None: ...

    def _any_count(self, name: str) -> Atom:
        """A counter of a loop whose length is not known."""
        return atom("counter", name=self.unique(name), low=0, high=LONGEST_LOOP)

    def _trial(self, counter: Atom, read: Callable[[], Value]) -> Value:
        """Reads something, and keeps none of its effects."""
        outer = self.trace, self.scope, self.guard, self.variables
        self.trace = self.trace.for_trial()
        self.scope = self.scope.new_child()
        self.variables = [*self.variables, counter]
        try:
            return read()
        finally:
            self.trace, self.scope, self.guard, self.variables = outer

    def _carried(
        self, node: ast.For | ast.While, enter: Callable[[Term], Cond]
    ) -> tuple[Carried, bool]:
        """By how much an iteration moves each variable, and whether that gives every index."""
        names = sorted({x for each in node.body for x in bound_names(each)} & self.scope.keys())
        before = {name: self.scope[name] for name in names}
        trial = self._any_count("trial")
        marks: set[Atom] = {trial}

        def marked(value: Value, _: Value) -> Block:
            block = as_block(value)
            if not isinstance(block.value, Term) or block.shape is None:
                marks.add(mark := atom("unknown", name=self.unique("sum")))
                sources = block.leaves | {mark}
                bare = Block(block.shape, reads=block.reads, sources=sources, leaks=block.leaks)
                return padded_like(bare, block)
            mark = atom("unknown", *lanes_of(block.shape), name=self.unique("carried"))
            marks.add(mark)
            value = block.value + mark.term
            return padded_like(replace(block, value=value, bits=block.bits or 32), block)

        entering = {name: zipped(marked, value, value) for name, value in before.items()}

        def once() -> dict[str, Value]:
            self.scope.update(entering)
            self.guard &= enter(trial.term)
            self.run(node.body)
            return {name: self.scope[name] for name in names}

        leaving, inexact = self._trial(trial, once), []
        while (weaker := weakened(entering, leaving, self.prover)) != entering:
            entering = weaker
            leaving = self._trial(trial, once)

        searched = self._searched([*entering.values(), *leaving.values()], marks)

        def moved(name: str, turns: Term, counter: Atom | None, old: Value, new: Value) -> Value:
            old, new = as_block(old), as_block(new)
            if isinstance(old.value, Term) and isinstance(new.value, Term):
                start, step = old.value.only(marks.isdisjoint), new.value - old.value
                if marks.isdisjoint(step.atoms) and not any(
                    "carried" in x.name for x in step.leaves
                ):
                    own = {
                        x for x in new.overflows - old.overflows if marks.isdisjoint(x.value.atoms)
                    }
                    later = {x._replace(when=x.when & sym.at_most(1, turns)) for x in in_order(own)}
                    overflows = old.overflows | {x for x in later if marks.isdisjoint(x.when.atoms)}
                    return replace(
                        new, value=start + turns * step, overflows=overflows, reads=old.reads
                    )
                if self.launch.listed and step.has("load") and _is_entry(step, trial):
                    total = atom(
                        "load", turns, name=f"{TOTAL} {name} in {trial.name}", low=0, high=2**62
                    )
                    return replace(new, value=start + total.term, overflows=old.overflows)
                if searched and new.shape == ():
                    places = (turns,) if counter else ()
                    found = self.found(f"{name} of {trial.name}", searched, *places)
                    return replace(new, value=found, overflows=old.overflows, reads=frozenset())
            if isinstance(old.value, Term) and not new.reads:
                inexact.append(old)
            changed = with_idle_lanes(self._changing(old, new, marks), before[name], new, marks)
            if counter and new.leaves:
                changed = replace(changed, sources=changed.sources | {mark_of(name, counter)})
            own = {each for each in old.sources & marks if each.name.startswith("sum")}
            if own & new.sources and counter:
                earlier = _still_held(new, marks, turns, node)
                changed = replace(changed, reads=changed.reads | earlier)
            return changed

        def carried(turns: Term, counter: Atom | None = None) -> dict[str, Value]:
            return {
                x: zipped(functools.partial(moved, x, turns, counter), entering[x], leaving[x])
                for x in names
            }

        carried(ZERO)
        return carried, not inexact

    def _searched(self, carried: list[Value], marks: set[Atom]) -> frozenset[Atom]:
        """What a loop's variables come from, if they are numbers that are found in lists."""
        numbers = [x for x in carried if isinstance(x, Block) and x.value is not None]
        leaves = frozenset[Atom]().union(*(each.leaves for each in numbers)) - marks
        return (
            leaves if len(numbers) == len(carried) and self.is_from_lists(leaves) else frozenset()
        )

    def _changing(self, old: Block, new: Block, marks: set[Atom]) -> Block:
        """A variable that is no multiple of the counter. As an index, it is not known."""
        sources = (old.leaves | new.leaves) - marks
        if old.value is not None or not any(each.op == "load" for each in sources):
            sources |= {atom("unknown", name="changing")}
        reads = old.reads
        if not {each.place for each in reads} <= {each.place for each in new.reads}:
            # The last iteration loaded it for this one.
            reads = frozenset(
                x._replace(offset=atom("unknown", name="earlier").term) for x in reads
            )
        sources = frozenset(each for each in sources if each.op != "base")
        block = Block(new.shape, reads=reads, sources=sources, leaks=old.leaks)
        if old.base and old.base is new.base:
            return replace(block, value=old.base.term + self.stand_in(block), is_narrow=FALSE)
        return padded_like(block, old)

    def _loaded_ahead(
        self, node: ast.For | ast.While, carried: Carried, enter: Callable[[Term], Cond]
    ) -> Callable[[Term], dict[str, Value]]:
        """Operands that each iteration loads for the next, and the code before for the first."""
        names = {x for each in node.body for x in bound_names(each)} & self.scope.keys()
        first = {
            x: y for x in sorted(names) if isinstance(y := self.scope[x], Block) and _is_one_load(y)
        }
        turn = self._any_count("trial")

        def previous() -> dict[str, Value]:
            self.scope.update(carried(turn.term - 1))
            enter(turn.term - 1)
            self.run(node.body)
            return {name: self.scope[name] for name in first}

        found = self._trial(turn, previous) if first else {}
        kept = {
            x: y for x, y in found.items() if _continues(first[x], y, turn, self.guard, self.prover)
        }
        return lambda turns: {x: y.substituted({turn: turns}, y.shape) for x, y in kept.items()}

    def check_kept(self, name: str, *sides: tuple[Cond, Value]) -> None:
        """One side of a branch starts an accumulator anew only in the loop's first iteration."""
        blocks = [(guard, x) for guard, x in sides if isinstance(x, Block)]
        for counter in (each for each in self.variables if each.op == "counter"):
            fresh = [(guard, x) for guard, x in blocks if mark_of(name, counter) not in x.leaves]
            for guard, block in fresh if len(fresh) < len(blocks) else ():
                steps = (x for x in block.reads if block.shape and counter in x.offset.variables)
                if any(steps) and not self.prover.proves(sym.equal(counter.term, 0), guard, 0):
                    self.trace.doubts.append(Gap(self.place, f"this overwrites {name}'s sum"))


def _is_entry(step: Term, counter: Atom) -> bool:
    """Whether a table has it for each iteration, so that its running sum is as good as loaded."""
    return step.variables == {counter} and not step.has("unknown")


def _is_one_load(block: Block) -> bool:
    return len(block.reads) == 1 and not any(each.is_summed for each in block.reads)


def _continues(first: Block, later: Value, turn: Atom, guard: Cond, prover: Prover) -> bool:
    """Whether `first` is what the load of `later` would have given for turn 0."""
    if not (isinstance(later, Block) and _is_one_load(later) and later.shape == first.shape):
        return False
    if any(each.op == "earlier" for each in later.leaves):
        return False
    start = later.substituted({turn: ZERO}, later.shape)
    (a,), (b,) = first.reads, start.reads
    is_alike = (a.base, a.offset) == (b.base, b.offset) and a.place != b.place
    fills = [{each.fill for each in x.regions} for x in (first, start)]
    is_masked_alike = (a.guard & b.guard) | (~a.guard & ~b.guard)
    return is_alike and fills[0] <= fills[1] and prover.proves(is_masked_alike, guard, effort=0)


def _still_held(total: Block, marks: set[Atom], turns: Term, loop: ast.AST) -> set[Read]:
    """The sums that an accumulator holds from an earlier iteration, if it is not reset."""
    names = {each.name for each in marks}  # a mark's lanes may have been moved
    leaves = (x for each in total.reads for x in each.offset.leaves | each.guard.leaves)
    own = {each for each in leaves if each.name in names}
    # Where pointers are advanced, only the first iteration's are known here.
    earlier = turns - 1 if all(each.op == "counter" for each in own) else ZERO
    put, is_later = sym.Substitution(dict.fromkeys(own, earlier)), sym.at_most(1, turns)
    return {
        each._replace(offset=put(each.offset), guard=put(each.guard) & is_later, kept_by=loop)
        for each in in_order(total.reads)
        if each.is_summed
    }


def mark_of(name: str, counter: Atom) -> Atom:
    """Among the sources of whatever this variable of an earlier iteration goes into."""
    return atom("earlier", name=f"{name} in {counter.name}")
