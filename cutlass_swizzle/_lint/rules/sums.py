"""A sum takes each element along its axis once."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator

from ..symbolic import arithmetic as sym
from ..symbolic.evaluation import NoValue
from ..symbolic.inverse import Piece, reached, solved
from ..symbolic.terms import ONE, TRUE, ZERO, Cond, Term, all_of, any_of, atom
from .coverage import any_index, covers, is_once
from .layout import is_setting, lanes_in
from .passes import Pass, loops_of
from .shares import over_all_shares
from .sum_counts import MISCOUNTED, CountedSum

_TO_MASK = "Round the loop's ends outwards, to take in every index that the mask admits."


class Sum(CountedSum):
    def check(self, may_refute: bool) -> None:
        case, base = self.case, self.read.base
        if {*MISCOUNTED}.isdisjoint(case.kinds):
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
            if may_refute and self.refuted():
                return
        if not (all(map(self._takes_its_band, self.passes)) or self._is_whole(effort=2)):
            text = f"it is not proved that the sum takes each element of {base} once"
            case.leave_open(self.read.place, text)

    def _overruns(self, each: Pass) -> bool:
        """Whether the last block of one program's range may reach into the next one's."""
        outer = self.store.element_variables
        if self.has_diagonal or lanes_in(each.index) & outer or not each.index.variables & outer:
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

    def _is_causal_unmasked(self, each: Pass) -> bool:
        """Whether a product's loop has one end fixed and one that moves, with no diagonal."""
        outer, is_masked = self.store.element_variables, self.is_masked_by_diagonal
        counts = (x.extent or ONE for x in loops_of(each) - outer)
        moves = any(x.variables & outer for x in counts)
        return moves and each.read.is_multiplied and not is_masked and not self._is_a_part(each)

    def _is_a_part(self, each: Pass) -> bool:
        """Whether its start and its end both move with the tile, as a chunk's do."""
        (loop, *_), outer = (
            loops_of(each) - self.store.element_variables,
            self.store.element_variables,
        )
        ends = (
            x.args[0] + each.index
            for x in each.guard.conjuncts
            if x.op == ">=" and loop in x.variables and not lanes_in(x)
        )
        last = sym.Substitution({loop: loop.extent or ONE})(each.index)  # a loop may count chunks
        is_moved = all(x.variables & outer for x in (each.index, last))
        return is_moved and any(x.variables & outer for x in ends)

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
        is_window = lanes_in(index) & outer
        if len(loops) != 1 or is_window or any(each.index != index for each in self.passes):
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
        if not self.may_not_repeat(self.passes[0]):
            return True
        if self.read.is_multiplied:
            return is_once(parts, self.case.prover, effort)
        pairs = itertools.combinations(partial, 2)
        stages = ((a, b) for a, b in pairs if loops_of(a) != loops_of(b))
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
        if len(starts) != 1 or self.result is not None or not self.has_diagonal:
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
        elif each.index.variables.isdisjoint(store.variables) and not self.may_not_repeat(each):
            # Its length depends on the tile, as in a causal product: no element is left out by all.
            own = [x for x in variables if x not in store.element_variables]
            in_one_tile = solved(equations, guard, own, prover)
            if in_one_tile is None or not is_once(in_one_tile, prover, effort):
                return None
        elif not self.may_not_repeat(each) and not lanes_in(each.index) & store.element_variables:
            # Each tile may start elsewhere, and wrap round.
            own = [x for x in variables if x not in store.element_variables]
            turned = solved(equations, guard, own, prover)
            if turned and covers(turned, prover, self.asked) and is_once(turned, prover, effort):
                return turned
            if self.is_turned(each):
                return None
        pieces = solved(equations, guard, dict.fromkeys(variables), prover)
        if not self.may_not_repeat(each):
            return pieces or self._at_ends(each, target)
        if pieces is None:
            return None
        # A variable that only the guard has belongs to another axis of the sum.
        others = {x.name for x in variables if x not in telling}
        if store.adds and store.written:  # if some operand moves with it
            others &= {x.name for each in store.written.reads for x in each.offset.atoms}
        fixed = [x._replace(free=tuple(y for y in x.free if y.name not in others)) for x in pieces]
        return pieces if is_once(fixed, prover, effort) else None

    def _at_ends(self, each: Pass, target: Term) -> list[Piece] | None:
        """What its first and its last place take; or, of a causal sum, the first and last tile."""
        inner = each.index.variables - self.store.element_variables
        is_window = lanes_in(each.index) - inner
        if not is_window and self.has_diagonal:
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
