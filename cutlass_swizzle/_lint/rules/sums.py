"""A sum takes each element along its axis once."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..kernel.blocks import Read
from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.evaluation import NoValue
from ..symbolic.inverse import Piece, reached, solved
from ..symbolic.terms import ONE, TRUE, ZERO, Atom, Cond, Term, all_of, any_of, atom, inputs_of
from .case import Case
from .coverage import any_index, covers, is_once
from .layout import is_data, is_setting, lanes_in, masked_ranges, without_data
from .samples import Sizes
from .shares import over_all_shares
from .witnesses import UNITS_AN_INSTANCE, TooLarge, every_point, small_instances

_KINDS = {
    "incomplete-reduction": (
        "leaves out index {:,}",
        "Loop up to tl.cdiv(size, BLOCK) with a mask, or assert that the size is a multiple of it.",
    ),
    "repeated-reduction": ("takes index {:,} twice", "Give each part of the sum its own range."),
}
_MISCOUNTED = tuple(_KINDS)  # too seldom, and too often
_TO_MASK = "Round the loop's ends outwards, to take in every index that the mask admits."
_LONGEST = 2**22
_ELEMENTS_TRIED = 6
_MOST_PARTS = 256


@dataclass(frozen=True)
class Pass:
    """A load's index along an axis that is summed over, with the tests and variables it needs."""

    read: Read
    index: Term
    guard: Cond
    variables: tuple[Atom, ...]


def pass_of(read: Read, index: Term, store: Access) -> Pass:
    inner = read.guard.variables.union(index.variables) - store.element_variables
    variables = {x for x in index.atoms if x.variables == {x}}
    tests = [x for x in read.guard.conjuncts if x.variables & variables & inner or x.is_uniform]
    tests = [x for x in tests if not is_data(x) or is_data(index) or _own_variables(x) & variables]
    variables |= {x for each in tests for x in each.atoms if x.variables == {x}}
    return Pass(read, index, all_of(tests), tuple(sorted(variables)))


def _own_variables(test: Cond) -> set[Atom]:
    """Without those that only say where its data are loaded from."""
    return {x for each in test.tests for x in without_data(each.args[0]).variables} or {
        *test.variables
    }


def _loops_of(each: Pass) -> set[Atom]:
    return {x for x in each.index.variables if x.op == "counter"}


class Sum:
    """`result` is set where programs each add a part, as in split-K.

    It has the size and the index of each axis of the output that tells results apart. `peeled` are
    loads at one place, such as the first term of a sum that is taken before its loop.
    """

    def __init__(
        self,
        case: Case,
        passes: list[Pass],
        size: Term,
        store: Access,
        result: Sequence[tuple[Term, Term]] | None,
        peeled: Sequence[Pass],
    ) -> None:
        self.case, self.passes, self.size, self.store = case, passes, size, store
        self.result, self.read, self.peeled = result, passes[0].read, peeled
        self.asked = any_of(all_of(filter(is_setting, x.guard.conjuncts)) for x in passes)
        self.asked &= all_of(each for each in store.guard.conjuncts if each.is_uniform)
        self.nodes = [x for each in passes for x in (each.index, each.guard, *each.variables)]

    def check(self, may_refute: bool) -> None:
        case, base = self.case, self.read.base
        if _KINDS.keys().isdisjoint(case.kinds):
            return
        if self.store.kind == "atomic" and not self.store.adds and self._is_split():
            return case.leave_open(self.store.place, "the parts of this product are not added")
        if self.result is None and any(map(self._overruns, self.passes)):
            return case.leave_open(
                self.read.place, "this mask lets the sum run past its loop's end"
            )
        if self.result is None and self._stages_overlap():
            return case.leave_open(self.read.place, "the loops of this sum may overlap")
        if self.result is None and any(map(self._is_causal_unmasked, self.passes)):
            return case.leave_open(
                self.read.place, "this loop's length depends on the tile, and no mask says why"
            )
        if self._is_cut_short() or self._is_whole(effort=0):
            return
        with contextlib.suppress(NoValue):
            if may_refute and self._refuted():
                return
        if not (all(map(self._takes_its_band, self.passes)) or self._is_whole(effort=2)):
            text = f"it is not proved that the sum takes each element of {base} once"
            case.leave_open(self.read.place, text)

    def _overruns(self, each: Pass) -> bool:
        """Whether the last block of one program's range may reach into the next one's."""
        outer = self.store.element_variables
        if self._has_diagonal or lanes_in(each.index) & outer or not each.index.variables & outer:
            return False
        lanes = each.index.only(lambda part: any(map(lanes_in, part)))
        for test in (x for x in each.guard.conjuncts if x.op == ">=" and not lanes_in(x)):
            stop = test.args[0] + each.index - lanes + 1
            is_own_end = test.has("counter") and stop.variables and stop.variables <= outer
            if is_own_end and not self.case.prover.proves(sym.below(each.index, stop), each.guard):
                return True
        return False

    def _stages_overlap(self) -> bool:
        """Of a product's loops whose ends move with the tile. A second whole pass is no stage."""
        outer = self.store.element_variables
        loops = {
            frozenset(y for y in x.index.variables - outer if y.op == "counter"): x
            for x in self.passes
            if x.read.is_multiplied
        }
        return any(
            (a.index.variables & outer) != (b.index.variables & outer)
            and not self.case.prover.proves(~sym.equal(a.index, b.index), a.guard & b.guard)
            for a, b in itertools.combinations(loops.values(), 2)
        )

    @property
    def _has_diagonal(self) -> bool:
        reads = self.store.written.reads if self.store.written else ()
        return any(len(lanes_in(each.chosen)) > 1 for each in reads)

    def _is_causal_unmasked(self, each: Pass) -> bool:
        """Whether a product's loop has one end fixed and one that moves, with no diagonal."""
        outer, is_masked = self.store.element_variables, self._is_masked_by_diagonal
        counts = (x.extent or ONE for x in _loops_of(each) - outer)
        moves = any(x.variables & outer for x in counts)
        return moves and each.read.is_multiplied and not is_masked and not self._is_a_part(each)

    def _is_a_part(self, each: Pass) -> bool:
        """Whether its start and its end both move with the tile, as a chunk's do."""
        (loop, *_), outer = (
            _loops_of(each) - self.store.element_variables,
            self.store.element_variables,
        )
        ends = (
            x.args[0] + each.index
            for x in each.guard.conjuncts
            if x.op == ">=" and loop in x.variables and not lanes_in(x)
        )
        return bool(each.index.variables & outer) and any(x.variables & outer for x in ends)

    def _is_turned(self, each: Pass) -> bool:
        """Whether each tile walks the whole of a product's axis in an order of its own."""
        outer = self.store.element_variables
        mixed = (x for x in each.index.args if x.variables & outer and x.variables - outer)
        is_window = lanes_in(each.index) & outer
        return self.result is None and each.read.is_multiplied and any(mixed) and not is_window

    def _is_cut_short(self) -> bool:
        """Whether a loop whose ends move with the tile skips what its causal mask admits."""
        case, place = self.case, self.read.place
        for index, chosen in self._past_diagonal():
            outcome = case.decide(~(chosen & sym.within(index, self.size)), self.store.guard)
            if isinstance(outcome, tuple) and "incomplete-reduction" in case.kinds:
                samples, (sizes, evaluate) = outcome
                message = f"The loop skips index {evaluate(index):,} of {self.read.base}, "
                message += "which its mask admits."
                case.report("incomplete-reduction", place, message, samples, sizes, _TO_MASK)
            elif outcome is not True:
                case.leave_open(place, "this loop may skip what its mask admits")
            if outcome is not True:
                return True
        return False

    def _past_diagonal(self) -> Iterator[tuple[Term, Cond]]:
        """The index and the mask one step beyond the loop, on a side where the mask closes."""
        index, outer = self.passes[0].index, self.store.element_variables
        loops = [each for each in index.variables - outer if each.op == "counter"]
        if len(loops) != 1 or any(each.index != index for each in self.passes):
            return
        (loop,), tiles = loops, index.atoms & outer
        for chosen in map(self._causal_mask, self.passes):
            for test in (x for x in chosen.conjuncts if x.op == ">=" and lanes_in(x) & outer):
                slope = test.args[0].coefficient(loop)
                row = test.args[0] + (index if slope.high < 0 else -index)
                # A loop that another id cuts, as a split of the keys does, ends anywhere.
                if slope != ZERO and tiles and tiles <= row.variables:
                    count = sym.maximum(loop.extent or ONE, 0)
                    put = sym.Substitution({loop: count if slope.high < 0 else -ONE})
                    yield put(index), put(chosen)

    def _causal_mask(self, each: Pass) -> Cond:
        """A later `where`'s test; or the load's own mask, as of a triangular matrix."""
        tests = [x for x in each.read.guard.conjuncts if lanes_in(x)]
        is_window = lanes_in(each.index) & self.store.element_variables
        is_triangle = each.read.is_multiplied and any(len(lanes_in(x)) > 1 for x in tests)
        is_alone = is_triangle and self.case.is_accessed_once(each.read.base)
        is_own = is_alone and each.read.chosen is TRUE and not is_window
        return all_of(tests) if is_own else each.read.chosen

    def _is_split(self) -> bool:
        """Whether the programs that write one element take different parts of a product."""
        others = {*self.store.variables} - self.store.element_variables
        indices = (each.index for each in self.passes if each.read.is_multiplied)
        return any(x.op == "pid" for each in indices for x in others & each.variables)

    def _is_whole(self, effort: int) -> bool:
        """Each load is a whole pass by itself, or one of several that make a pass together."""
        partial: dict[Pass, list[Piece]] = {}
        for each in self.passes:
            if (pieces := self._pieces(each, effort)) is None:
                return False
            own = all_of(filter(is_setting, each.guard.conjuncts))
            if not covers(pieces, self.case.prover, self.asked & own, effort):
                partial[each] = pieces
        parts = [x for pieces in partial.values() for x in pieces]
        if not parts or self._is_in_stages(effort):
            return True
        parts += (x for each in self.peeled for x in self._pieces(each, effort) or ())
        if not covers(parts, self.case.prover, self.asked, effort):
            return False
        if not self._may_not_repeat(self.passes[0]):
            return True
        if self.read.is_multiplied:
            return is_once(parts, self.case.prover, effort)
        pairs = itertools.combinations(partial, 2)
        stages = ((a, b) for a, b in pairs if _loops_of(a) != _loops_of(b))
        return all(self._are_apart_or_alike(partial[a], partial[b], effort) for a, b in stages)

    def _are_apart_or_alike(self, first: list[Piece], second: list[Piece], effort: int) -> bool:
        """A loop and its tail are apart. The loops of a mean and of a variance are alike."""
        a, b = (any_of(map(reached, each)) for each in (first, second))
        proves = functools.partial(self.case.prover.proves, effort=effort)
        return proves(~b, a) or (proves(b, a) and proves(a, b))

    def _takes_its_band(self, each: Pass) -> bool:
        """Whether each row takes, once, all that a mask with two diagonals admits."""
        prover, outer = self.case.prover, self.store.element_variables
        lane, *others = lanes_in(each.index) - outer or [None]
        if others or not lane or self.result is not None:
            return False
        (target,), reads = any_index([self.size]), getattr(self.store.written, "reads", ())
        diagonals = all_of(x for y in reads for x in y.chosen.conjuncts if len(lanes_in(x)) > 1)
        # Each reduction of the masked block has a lane of its own for the same index.
        at_target = dict.fromkeys(lanes_in(diagonals) - outer, target - each.index + lane.term)
        band = sym.Substitution(at_target)(diagonals)
        if len(band.conjuncts) < 2 or not band.variables - {*target.args} <= outer:
            return False
        own = [x for x in each.variables if x not in outer]
        pieces = solved([(each.index, target)], each.guard, own, prover) or []
        return covers(pieces, prover, self.store.guard & band, 1) and is_once(pieces, prover)

    def _is_in_stages(self, effort: int) -> bool:
        """As in causal attention: one loop takes all that is before the diagonal's loop."""
        prover, outer = self.case.prover, self.store.element_variables
        late = [each for each in self.passes if each.index.variables & outer]
        firsts = (dict.fromkeys(each.index.variables - outer, ZERO) for each in late)
        starts = {sym.Substitution(x)(each.index) for x, each in zip(firsts, late, strict=True)}
        if len(starts) != 1 or self.result is not None or not self._has_diagonal:
            return False
        (start,), (target,) = starts, any_index([self.size])

        def is_before(early: Pass) -> bool:
            own = [each for each in early.variables if each not in outer]
            pieces = solved([(early.index, target)], early.guard, own, prover) or []
            return (
                covers(pieces, prover, self.asked & sym.below(target, start), effort)
                and is_once(pieces, prover, effort)
                and prover.proves(sym.below(early.index, start), early.guard, effort)
            )

        return all(map(is_before, (x for x in self.passes if x not in late))) and all(
            covers(self._pieces(each, effort) or [], prover, self.asked, effort) for each in late
        )

    def _may_not_repeat(self, each: Pass) -> bool:
        """A window that moves with the element, as in a convolution, overlaps its neighbours."""
        if self.result is None and self.store.adds and each.read.is_multiplied:
            return False  # other groups take it too, and `parts` checks each group's
        return self.result is not None or self.store.element_variables.isdisjoint(each.variables)

    def _pieces(self, each: Pass, effort: int) -> list[Piece] | None:
        """None unless it is proved to take no element twice."""
        prover, store = self.case.prover, self.store
        *element, target = any_index([*(size for size, _ in self.result or ()), self.size])
        equations, guard, variables = [(each.index, target)], each.guard, each.variables
        telling = each.index.atoms
        if self.result is not None:
            equations += zip((index for _, index in self.result), element, strict=True)
            guard, variables = guard & store.guard, (*variables, *store.variables)
            telling |= store.offset.atoms
            used = (index for index, _ in equations)
            guard, variables = over_all_shares(self.case, guard, variables, used, is_exact=True)
        elif each.index.variables.isdisjoint(store.variables) and not self._may_not_repeat(each):
            # Its length depends on the tile, as in a causal product: no element is left out by all.
            own = [x for x in variables if x not in store.element_variables]
            in_one_tile = solved(equations, guard, own, prover)
            if in_one_tile is None or not is_once(in_one_tile, prover, effort):
                return None
        elif not self._may_not_repeat(each) and not lanes_in(each.index) & store.element_variables:
            # Each tile may start elsewhere, and wrap round.
            own = [x for x in variables if x not in store.element_variables]
            turned = solved(equations, guard, own, prover)
            if turned and covers(turned, prover, self.asked) and is_once(turned, prover, effort):
                return turned
            if self._is_turned(each):
                return None
        pieces = solved(equations, guard, dict.fromkeys(variables), prover)
        if not self._may_not_repeat(each):
            return pieces or self._at_ends(each, target)
        if pieces is None:
            return None
        # A variable that only the guard has belongs to another axis of the sum.
        others = {x.name for x in variables if x not in telling}
        fixed = [x._replace(free=tuple(y for y in x.free if y.name not in others)) for x in pieces]
        return pieces if is_once(fixed, prover, effort) else None

    def _at_ends(self, each: Pass, target: Term) -> list[Piece] | None:
        """What its first and its last place take; or, of a causal sum, the first and last tile."""
        inner = each.index.variables - self.store.element_variables
        is_window = lanes_in(each.index) - inner
        if not is_window and self._has_diagonal:
            inner = frozenset(x for x in self.store.element_variables if x.op == "pid")
        elif not is_window:
            return None
        outer, found = [x for x in each.variables if x not in inner], list[Piece]()
        if not all(x.extent and x.extent.low >= 1 for x in inner):
            return None
        for is_last in (0, 1):
            ends = {x: ((x.extent or ONE) - 1) * is_last for x in inner}
            extents = {x: sym.Substitution(ends)(x.extent or ONE) for x in outer}
            moved = {x: atom(x.op, name=x.name, extent=extent) for x, extent in extents.items()}
            put = sym.Substitution(ends | {x: new.term for x, new in moved.items()})
            equations = [(put(each.index), target)]
            found += solved(equations, put(each.guard), moved.values(), self.case.prover) or ()
        return found or None

    def _refuted(self) -> bool:
        """Only where it is meant to be whole, as when it is right at some sizes."""
        case, samples, first = self.case, self.case.samples, self.passes[0]
        nodes, variables = [*self.nodes, self.size], first.variables
        if self.result is not None:
            nodes += (self.store.offset, self.store.guard, *self.store.variables)
            variables = self.store.variables
        is_guess = self.read.base in case.launch.inferred and not self.read.is_multiplied
        if is_guess or self.peeled or not (case.is_whole and samples.may_choose(*nodes)):
            return False
        told = [*self.nodes, *(each.read.guard for each in self.passes if each.read.is_multiplied)]
        if not self.size.inputs <= inputs_of(told):  # then nothing says that it is to be whole
            return False
        writes = (x for x in case.trace.accesses if x.base is self.store.base and x.written)
        if (
            self._may_be_partial()
            or self._is_up_to_caller()
            or (self.result is not None and len([*writes]) > 1)
        ):
            return False  # another store may have the rest
        # Other loads may take an element again on purpose, and a mask on a wrapped index is lost.
        is_plain = len(self.passes) == 1 and first.index.atoms >= {*first.variables}
        may_count = self._may_not_repeat(first) and (is_plain or self.result is not None)
        is_folded = any(x.variables and not x.name for x in first.index.operands)
        may_count &= self.read.is_multiplied or not is_folded
        fault, is_ever_right, uneven = None, False, None
        watched = [self.size, *(size for size, _ in self.result or ())]
        for instance in small_instances(samples, variables, watched, first.variables):
            case.prover.budget.spend(UNITS_AN_INSTANCE)
            if not samples.at(instance)(self.asked & case.has_programs):
                continue
            with contextlib.suppress(TooLarge):
                totals = np.array([*self._totals(instance)], ndmin=2)
                is_right = totals.all() and not (may_count and totals.max(initial=0) > 1)
                is_ever_right |= bool(is_right) and totals.shape[1] > 1
                if totals.shape[1] < 2 or not totals.any():
                    continue
                if totals.all() and self._has_several_loops:
                    # Whole passes take every index equally often, whatever the size's remainder.
                    (counts,) = totals
                    if counts.min() < counts.max():
                        uneven = uneven or (instance, counts)
                    elif uneven and len(counts) > len(uneven[1]):
                        at = (uneven[1] != counts[0]).argmax()
                        fault = fault or (
                            _MISCOUNTED[bool(uneven[1][at] > counts[0])],
                            uneven[0],
                            at,
                        )
                elif not totals.all():
                    fault = fault or ("incomplete-reduction", instance, totals.min(0).argmin())
                elif not is_right and (self.result is not None or totals.min() == 1):
                    fault = fault or ("repeated-reduction", instance, totals.max(0).argmax())
            # The parts of a product are never meant to overlap.
            is_split = self.result is not None and self.read.is_multiplied and self.store.adds
            is_sure = is_ever_right or (is_split and fault and fault[0] == "repeated-reduction")
            is_sure = is_sure or self._is_masked_to_its_end() or self._is_only_pass()
            if fault and is_sure and fault[0] in case.kinds:
                self._report(*fault)
                return True
        return False

    @property
    def _has_several_loops(self) -> bool:
        """Each through the axis in plain blocks, and for the same result."""
        indices = [each.index for each in self.passes]
        is_plain = all(x.name or x.is_uniform for each in indices for x in each.args)
        is_own = self.result is None and all(map(self._may_not_repeat, self.passes))
        return is_plain and is_own and len({frozenset(_loops_of(x)) for x in self.passes}) > 1

    def _may_be_partial(self) -> bool:
        """Whether a number says where it ends; or programs share what data or a diagonal bound."""
        sizes = inputs_of(x for each in self.case.samples.tensors.values() for x in each.shape)
        ends = (
            end for each in self.passes for x, end in masked_ranges(each.guard) if x == each.index
        )
        has_end = any(
            x.is_uniform and any(y.name in self.case.launch.numbers for y in x.inputs - sizes)
            for x in ends
        )
        lengths = inputs_of(self.case.launch.tables.values())
        is_ragged = self._is_masked_by_diagonal or not lengths.isdisjoint(self.size.inputs)
        return has_end or (self.result is not None and is_ragged)

    @property
    def _is_masked_by_diagonal(self) -> bool:
        reads = self.store.written.reads if self.store.written else ()
        return any(len(lanes_in(x)) > 1 for each in reads for x in each.guard.conjuncts)

    def _is_up_to_caller(self) -> bool:
        """Whether the loop goes by other sizes, and nothing ties this one to any."""
        tensors = self.case.samples.tensors
        others = (
            size for base, x in tensors.items() if base is not self.read.base for size in x.shape
        )
        extents = inputs_of(x for each in self.passes for x in each.variables)
        return bool(extents and self.size.inputs) and self.size.inputs.isdisjoint(
            extents | inputs_of(others)
        )

    def _is_masked_to_its_end(self) -> bool:
        """Then a product is meant to take all of the axis, though it does at no size."""
        first, *others = self.passes
        is_plain = not others and self.read.is_multiplied and self._may_not_repeat(first)
        return is_plain and (first.index, self.size) in masked_ranges(first.guard)

    def _is_only_pass(self) -> bool:
        """Whether one loop, which this axis's size bounds, is all that ever reads the tensor."""
        first, *others = self.passes
        is_alone = not others and self.case.is_accessed_once(self.read.base)
        loops = [x for x in first.index.variables if x.op == "counter"]
        is_bounded = bool(self.size.inputs) and inputs_of(loops) == self.size.inputs
        return is_alone and is_bounded and self._may_not_repeat(first)

    def _report(self, kind: str, instance: Sizes, index: np.intp) -> None:
        samples, (does, fix) = self.case.samples, _KINDS[kind]
        length = samples.at(instance)(self.size)
        message = (
            f"The sum {does.format(index)} of the {length:,} along an axis of {self.read.base}."
        )
        self.case.report(kind, self.read.place, message, samples, instance, fix)

    def _totals(self, instance: Sizes) -> Iterator[NDArray[np.intp]]:
        """How often each index is taken: in all, or for each of a few results."""
        store = self.store
        if all(map(self._is_turned, self.passes)):
            tiles = sorted(store.element_variables & {*self.passes[0].variables})
            grid = every_point(self.case.samples, instance, tiles, TRUE)
            for point in itertools.islice(
                zip(*map(grid.values, tiles), strict=True), _ELEMENTS_TRIED
            ):
                yield self._counts(instance | dict(zip(tiles, map(int, point), strict=True)))
            return
        if self.result is None:
            yield self._counts(instance)
            return
        grid = every_point(self.case.samples, instance, store.variables, store.guard)
        keys = np.zeros(int(grid.is_active.sum()), np.int64)
        for size, index in self.result:
            keys = keys * grid.evaluate(size) + grid.values(index)
        results, parts = np.unique(keys, return_counts=True)
        if not results.size or parts.max() > _MOST_PARTS:
            raise TooLarge
        spread = np.linspace(0, results.size - 1, _ELEMENTS_TRIED).astype(int)
        values = {each: grid.values(each) for each in store.variables}
        for key in results[sorted({*spread, parts.argmax(), parts.argmin()})]:
            points = (
                {x: int(y[at]) for x, y in values.items()} for at in np.flatnonzero(keys == key)
            )
            yield np.sum([self._counts(instance | point) for point in points], axis=0)

    def _counts(self, given: Sizes) -> NDArray[np.intp]:
        samples = self.case.samples
        if (size := samples.at(given)(self.size)) > _LONGEST:
            raise TooLarge
        grids = ((every_point(samples, given, x.variables, x.guard), x.index) for x in self.passes)
        found = np.concatenate([grid.values(index) for grid, index in grids])
        return np.bincount(found[(found >= 0) & (found < size)], minlength=size)
