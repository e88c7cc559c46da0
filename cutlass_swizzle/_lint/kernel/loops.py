"""Loops. A body is read once, for any iteration, with a counter that stands for which."""

from __future__ import annotations

import ast
import functools
import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Protocol

from ..._read.source import last_name, quoted
from ..reading.modules import bound_names
from ..reading.values import Place, Range, Unreadable, Value, is_constant, plain
from ..symbolic import arithmetic as sym
from ..symbolic.prover import Prover
from ..symbolic.terms import FALSE, ONE, TRUE, ZERO, Atom, Cond, Term, all_of, atom, in_order
from .blocks import Block, Lost, Read, as_block, lanes_of, share_a_product, unfollowed, zipped
from .carried_padding import padded_like, weakened, with_idle_lanes, with_late_padding
from .flattened import TILES, unflattened
from .intrinsics import Intrinsics
from .trace import Gap

_MOST_UNROLLED = 32
_MOST_STATIC = 512  # iterations of a `static_range`, for Triton to finish compiling it
_MOST_SEARCHED = 4  # the entries of a table of three groups' offsets
LONGEST_LOOP = 2**40
TOTAL = "total of"  # starts the name of a running sum over a table


class Carried(Protocol):
    def __call__(self, turns: Term, counter: Atom | None = None) -> dict[str, Value]:
        """The variables after so many iterations: within the loop, if `counter` is given."""


class Loops(Intrinsics):
    @abstractmethod
    def run(self, body: Iterable[ast.stmt]) -> None: ...

    def for_loop(self, node: ast.For) -> None:
        over = self.value(node.iter)
        if not isinstance(over, Range):
            return self._unrolled(node, self.items(over))
        ends = [as_block(each) for each in (over.start, over.stop, over.step)]
        for each in ends:
            self.note(each.needed_exactly())
        start, stop, step = (sym.assuming([self.guard], self.term(each)) for each in ends)
        sign = -1 if step.high < 0 else 1
        is_running = self.guard & all_of(sym.at_most(1, side) for side in self.launch.grid)
        if not self.prover.proves(sym.at_most(1, step * sign), is_running, effort=0):
            raise Unreadable(f"the step of {quoted(node.iter)} may be 0")
        count = sym.cdiv((stop - start) * sign, step * sign)
        if count.high < 1 and (start.args or isinstance(over.stop, Block)):
            self.trace.gaps.append(Gap(self.place, "this loop never runs"))
        if (start, step) == (ZERO, ONE) and (outer := self._unflattened(node, count)):
            return self.for_loop(outer)
        is_narrow = self.types.get(node.target) or all_of(each.is_narrow for each in ends)
        if not is_constant(plain(stop)):  # the counter takes one step past the last iteration
            past = Block(value=stop - sign + step, is_narrow=is_narrow, place=self.place)
            self.note_value(past, sym.below(start * sign, stop * sign))
        is_static = last_name(getattr(node.iter, "func", None)) == "static_range"  # so a constexpr
        if is_static:
            self.compiles_if(sym.at_most(count, _MOST_STATIC), sym.at_most(count, _MOST_UNROLLED))

        def enter(counter: Term) -> Cond:
            index = start + counter * step
            self.assign(
                node.target, index if is_static else Block(value=index, is_narrow=is_narrow)
            )
            return sym.multiplied_out(sym.below(index * sign, stop * sign))

        is_short = (
            is_constant(fixed := [*map(plain, (start, stop, step))])
            and count.high <= _MOST_UNROLLED
        )
        if is_short and count.high <= 1:
            return self._unrolled(node, range(*fixed))
        try:
            carried, is_exact = self._carried(node, enter)
        except Unreadable:
            if not is_short:
                raise
            is_exact = False
        if is_short and not is_exact:
            return self._unrolled(node, range(*fixed))
        return self._any_iteration(node, carried, count, enter)

    def _unflattened(self, node: ast.For, count: Term) -> ast.For | None:
        if not (found := unflattened(node)) or found[0].id not in self.scope:
            return None
        first, depth, outer = self.scope[found[0].id], self.term(self.value(found[1])), found[2]
        tiles, rest = count.divided(depth)
        if rest != ZERO or depth.low < 1 or self.term(first) != -ONE:
            return None
        self.scope[TILES], self.types[found[0]] = Block(value=tiles), as_block(first).is_narrow
        return outer

    def _unrolled(self, node: ast.For, items: Iterable[Value]) -> None:
        for item in items:
            self.assign(node.target, item)
            self.run(node.body)

    def while_loop(self, node: ast.While) -> None:
        def enter(counter: Term) -> Cond:
            return self.tested(self.value(node.test))

        carried, is_exact = self._carried(node, enter)
        counter = self._any_count("trial")

        def test() -> Cond:
            self.scope.update(carried(counter.term))
            return enter(counter.term)

        goes_on = self._trial(counter, test)
        count = _iterations(goes_on, counter)
        if not (is_exact and count) and self._ends_within_tables(node):
            return None
        if count is None and self.is_from_lists(goes_on.leaves):
            count = self.found(self.unique("count"), goes_on.leaves)
        count = count or self.stand_in(Block(), 0, LONGEST_LOOP)
        return self._any_iteration(node, carried, count, enter)

    def _ends_within_tables(self, node: ast.While) -> bool:
        """Reads a search of known tables turn by turn, if it takes at most one for each entry."""
        longest = max((len(each.contents) for each in self.launch.tensors.values()), default=0)
        turn = ast.copy_location(ast.If(node.test, node.body, []), node)

        def goes_on(turns: int) -> Cond:
            self.run([turn] * turns)
            return self.guard & self.tested(self.value(node.test))

        for turns in range(1, longest + 1) if longest <= _MOST_SEARCHED else ():
            rest = self._trial(self._any_count("trial"), functools.partial(goes_on, turns))
            if self.prover.proves(FALSE, rest):
                goes_on(turns)
                return True
        return False

    def _any_count(self, name: str) -> Atom:
        """A counter of a loop whose length is not known."""
        return atom("counter", name=self.unique(name), low=0, high=LONGEST_LOOP)

    def _numbered(self, count: Term) -> tuple[Atom, Term]:
        """A loop's counter, and its value in the first iteration."""
        return atom("counter", name=self.unique("iteration"), extent=count), ZERO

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
                changed = replace(changed, sources=changed.sources | {_mark(name, counter)})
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
            fresh = [(guard, x) for guard, x in blocks if _mark(name, counter) not in x.leaves]
            for guard, block in fresh if len(fresh) < len(blocks) else ():
                steps = (x for x in block.reads if block.shape and counter in x.offset.variables)
                if any(steps) and not self.prover.proves(sym.equal(counter.term, 0), guard, 0):
                    self.trace.doubts.append(Gap(self.place, f"this overwrites {name}'s sum"))

    def _any_iteration(
        self,
        node: ast.For | ast.While,
        carried: Carried,
        count: Term,
        enter: Callable[[Term], Cond],
    ) -> None:
        counter, first = self._numbered(count)
        outer = self.guard, self.variables, {*self.scope}
        blocks = {x: y for x, y in self.scope.items() if isinstance(y, Block)}
        starts = {x for x, y in blocks.items() if y.fill is not None or (y.reads and y.shape)}
        ahead = self._loaded_ahead(node, carried, enter)
        self.variables = [*self.variables, counter]
        turns = counter.term - first
        self.scope.update(carried(turns, counter) | ahead(turns))
        self.guard &= sym.at_most(0, turns) & enter(turns)
        if self.guard is not FALSE:
            self.run(node.body)
        self.guard, self.variables, known = outer
        is_entered = self.prover.proves(sym.at_most(0, count), self.guard, effort=0)
        after = carried(turns := count if is_entered else sym.maximum(count, 0))
        left = {name: self.scope[name] for name in after}
        blocks = {name: each for name, each in left.items() if isinstance(each, Block)}
        for name in _delayed_products(counter, blocks):
            self.trace.gaps.append(Gap(self.place, f"{name} reaches its sum an iteration late"))
        for name in _sums_of_running_sums(counter, blocks):
            self.trace.doubts.append(Gap(self.place, f"{name} adds a sum that is never reset"))
        if not any(isinstance(each, tuple) for each in left.values()):  # a tuple may hold a sum
            self.scope.update(_overwritten(counter, blocks, starts))
        for name, block in blocks.items():
            if _mark(name, counter) in block.leaves:
                self.scope[name] = with_late_padding(block, counter, Place(self.source, node))
        for name, value in after.items():
            self.scope[name] = zipped(functools.partial(_after_loop, node), value, self.scope[name])
        self.scope.update(ahead(turns))
        for name in {*self.scope} - known:
            self.scope[name] = Lost(f"{name} is set only inside a loop")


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


def _mark(name: str, counter: Atom) -> Atom:
    """Among the sources of whatever this variable of an earlier iteration goes into."""
    return atom("earlier", name=f"{name} in {counter.name}")


def _delayed_products(counter: Atom, blocks: dict[str, Block]) -> Iterator[str]:
    """Those that the next iteration takes up. Nothing follows whether the last one is added."""
    for name, block in blocks.items():
        mark = _mark(name, counter)
        is_replaced = mark not in block.leaves and any(x.is_multiplied for x in block.reads)
        if is_replaced and any(mark in each.leaves for each in blocks.values()):
            yield name


def _sums_of_running_sums(counter: Atom, blocks: dict[str, Block]) -> Iterator[str]:
    """Accumulators that take in another, which still holds its earlier products."""
    running = {x: y for x, y in blocks.items() if _mark(x, counter) in y.leaves}
    for (name, total), (other, part) in itertools.permutations(running.items(), 2):
        if _mark(other, counter) in total.leaves and share_a_product(total, part):
            yield name


def _overwritten(counter: Atom, blocks: dict[str, Block], starts: set[str]) -> dict[str, Block]:
    """`acc = tl.dot(a, b)`, where `+=` was meant, keeps the last iteration's loads alone.

    `starts` were constants or loads before the loop, as accumulators are.
    """
    used = frozenset[Atom]().union(*(each.leaves for each in blocks.values()))
    values = {x: y for x, y in blocks.items() if y.value is None or y.reads}
    lost = {x: y for x, y in values.items() if _mark(x, counter) not in used}
    kept = {x for name in blocks.keys() - lost for x in blocks[name].reads}
    put = sym.Substitution({counter: (count := counter.extent or ONE) - 1})

    def last(read: Read, is_started: bool) -> Read:
        if not is_started and (read in kept or not read.is_summed):
            return read
        is_counted = read.is_summed and not count.has("load")  # so the rules see what is left out
        is_last = not is_counted and counter in read.offset.variables
        return read._replace(offset=put(read.offset), guard=put(read.guard), is_last=is_last)

    return {
        name: replace(
            block, reads=frozenset(last(x, name in starts) for x in in_order(block.reads))
        )
        for name, block in lost.items()
    }


def _after_loop(loop: ast.AST, carried: Value, left: Value) -> Block:
    """A sum comes from the loads of every iteration."""
    value, last = as_block(carried), as_block(left)
    if value.value is not None:
        return value
    sources = value.sources | {each for each in last.leaves if each.op != "base"}
    reads = frozenset(each for each in last.reads if each.kept_by is not loop)
    return replace(
        unfollowed(last),
        reads=reads,
        sources=sources,
        regions=last.regions,
        floor=last.floor,
        is_not_negative=last.is_not_negative,
    )


def _iterations(test: Cond, counter: Atom) -> Term | None:
    """For how many it holds, if each of its comparisons moves one way."""
    counts, begins = [], TRUE
    for part in test.conjuncts:
        if part.op != ">=":
            return None
        fall = -part.args[0].coefficient(counter)
        first = part.args[0] + fall * counter.term
        if fall.low < 1 <= fall.high or counter in (first.atoms | fall.atoms):
            return None
        if fall.low >= 1:
            counts.append(sym.div(first, fall) + ONE)
        else:  # it holds for good if it holds at first
            begins &= sym.at_most(0, first)
    return sym.where(begins, functools.reduce(sym.minimum, counts), 0) if counts else None
