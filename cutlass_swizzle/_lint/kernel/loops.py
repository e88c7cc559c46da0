"""Loops. A body is read once, for any iteration, with a counter that stands for which."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ..._read.source import last_name, quoted
from ..reading.values import Place, Range, Unreadable, Value, is_constant, plain
from ..symbolic import arithmetic as sym
from ..symbolic.terms import FALSE, ONE, TRUE, ZERO, Atom, Cond, Term, all_of, atom, in_order
from .blocks import Block, Lost, Read, as_block, share_a_product, unfollowed, zipped
from .carried import LONGEST_LOOP, Carried, Carrier, mark_of
from .carried_padding import with_late_padding
from .flattened import TILES, unflattened
from .trace import Gap

_MOST_UNROLLED = 32
_MOST_STATIC = 512  # iterations of a `static_range`, for Triton to finish compiling it
_MOST_SEARCHED = 4  # the entries of a table of three groups' offsets


class Loops(Carrier):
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
        if sign < 0 and isinstance(over.step, Block):
            self.trace.gaps.append(Gap(self.place, "a loop counts down only by a constexpr step"))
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

        def typed(index: Term | int) -> Value:
            return index if is_static else Block(value=Term.of(index), is_narrow=is_narrow)

        def enter(counter: Term) -> Cond:
            self.assign(node.target, typed(index := start + counter * step))
            return sym.multiplied_out(sym.below(index * sign, stop * sign))

        is_short = (
            is_constant(fixed := [*map(plain, (start, stop, step))])
            and count.high <= _MOST_UNROLLED
        )
        if is_short and count.high <= 1:
            return self._unrolled(node, map(typed, range(*fixed)))
        try:
            carried, is_exact = self._carried(node, enter)
        except Unreadable:
            if not is_short:
                raise
            is_exact = False
        if is_short and not is_exact:
            return self._unrolled(node, map(typed, range(*fixed)))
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

    def _numbered(self, count: Term) -> tuple[Atom, Term]:
        """A loop's counter, and its value in the first iteration."""
        return atom("counter", name=self.unique("iteration"), extent=count), ZERO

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
            if mark_of(name, counter) in block.leaves:
                self.scope[name] = with_late_padding(block, counter, Place(self.source, node))
        for name, value in after.items():
            self.scope[name] = zipped(functools.partial(_after_loop, node), value, self.scope[name])
        self.scope.update(ahead(turns))
        for name in {*self.scope} - known:
            self.scope[name] = Lost(f"{name} is set only inside a loop")


def _delayed_products(counter: Atom, blocks: dict[str, Block]) -> Iterator[str]:
    """Those that the next iteration takes up. Nothing follows whether the last one is added."""
    for name, block in blocks.items():
        mark = mark_of(name, counter)
        is_replaced = mark not in block.leaves and any(x.is_multiplied for x in block.reads)
        if is_replaced and any(mark in each.leaves for each in blocks.values()):
            yield name


def _sums_of_running_sums(counter: Atom, blocks: dict[str, Block]) -> Iterator[str]:
    """Accumulators that take in another, which still holds its earlier products."""
    running = {x: y for x, y in blocks.items() if mark_of(x, counter) in y.leaves}
    for (name, total), (other, part) in itertools.permutations(running.items(), 2):
        if mark_of(other, counter) in total.leaves and share_a_product(total, part):
            yield name


def _overwritten(counter: Atom, blocks: dict[str, Block], starts: set[str]) -> dict[str, Block]:
    """`acc = tl.dot(a, b)`, where `+=` was meant, keeps the last iteration's loads alone.

    `starts` were constants or loads before the loop, as accumulators are.
    """
    used = frozenset[Atom]().union(*(each.leaves for each in blocks.values()))
    values = {x: y for x, y in blocks.items() if y.value is None or y.reads}
    lost = {x: y for x, y in values.items() if mark_of(x, counter) not in used}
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
