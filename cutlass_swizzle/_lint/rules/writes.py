"""Each element of an output is written exactly once."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator

from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.evaluation import NoValue
from ..symbolic.inverse import Piece, reached, solved
from ..symbolic.terms import (
    ONE,
    TRUE,
    ZERO,
    Atom,
    Cond,
    Node,
    Term,
    all_of,
    any_of,
    atom,
    inputs_of,
)
from .bounds import Placed, placed
from .case import Case
from .contents import check_contents, check_copies, check_masked_indices, check_races
from .contract import by_tensor
from .coverage import any_index, covers, is_once
from .groups import reaches_every_group
from .joined_stores import joined
from .layout import (
    Axis,
    Index,
    is_data,
    is_fixed,
    is_from_data,
    is_setting,
    is_switch,
    lanes_in,
    natural_size,
    without_data,
)
from .shares import over_all_shares
from .slices import check_slices, over_all_turns
from .words import GRID_IS_ENOUGH, spelled
from .write_counts import Hole, Owed, WriteCounts


def check_writes(case: Case) -> None:
    for base, accesses in by_tensor(case.trace.accesses).items():
        if writes := [each for each in accesses if each.kind != "load"]:
            _Output(case, base, writes).check()
            for store in (each for each in writes if each.kind == "store" or _counts(each)):
                check_masked_indices(case, store)
            check_races(case, accesses)
            check_slices(case, base)
            check_copies(case, base)
        check_contents(case, base, accesses)
    _check_all_written(case)


def _counts(write: Access) -> bool:
    """Whether it adds a constant, which no mask of a load makes 0."""
    return write.adds and write.written is not None and not write.written.leaves


def check_owed_writes(case: Case) -> None:
    for base, writes in by_tensor([x for x in case.trace.accesses if x.kind != "load"]).items():
        if case.is_owed(base):
            _Output(case, base, writes).check()


def _check_all_written(case: Case) -> None:
    """Of a tensor that the wrapper allocates and returns, so that all of it is owed."""
    launch = case.launch
    written = {launch.tensors[x.base].storage for x in case.trace.accesses if x.kind != "load"}
    for base in sorted(launch.unwritten):
        tensor = launch.tensors[base]
        if tensor.storage not in written and case.is_owed(base):
            case.leave_open(launch.place, f"nothing is stored to {base}")


class _Output:
    def __init__(self, case: Case, base: Atom, writes: list[Access]) -> None:
        self.case, self.base, self.prover = case, base, case.prover
        self.writes = joined(writes, case.prover)
        self.axes = case.axes(base)
        self.hole: Hole | None = None
        self.window: Owed | None = None
        self.open = {"never-written", "written-twice"} & {*case.kinds}
        if all(each.kind == "atomic" for each in writes):
            self.open.discard("written-twice")

    def check(self) -> None:
        self._prove(effort=0)
        if self.open:
            with contextlib.suppress(NoValue):
                counts = WriteCounts(self.case, self.base, self.writes, self.window)
                if counts.refute(self.open, None if self.window else self.hole):
                    return
            self._prove(effort=2)
        for kind in sorted(self.open):
            claim = (
                "every element of {} is written"
                if kind == "never-written"
                else "no element of {} is written twice"
            )
            self.case.leave_open(
                self.writes[0].place, f"it is not proved that {claim.format(self.base)}"
            )

    def _prove(self, effort: int) -> None:
        uses = [(each.offset, each.guard) for each in self.writes]
        if not self.open or any(offset.has("unknown") for offset, _ in uses):
            return
        if not (where := placed(self.case, self.axes, uses, effort)) or not self._are_apart(
            where.axes
        ):
            return
        if not any(is_data(offset) for offset, _ in uses):
            where = self._window(where)
        if any(is_data(node) for use in uses for node in use):
            if reaches_every_group(self.case):  # so the sample has shown which rows are written
                self.open.clear()
                return None
            return self._prove_with_data(where, effort)
        element = any_index(each.size for each in where.axes)
        found = []
        for each, index in zip(self.writes, where.places, strict=True):
            put, variables = over_all_turns(self.case, each)
            guard, equations = put(each.guard), zip(map(put, index), element, strict=True)
            if all(x.kind == "atomic" for x in self.writes):  # so one writer of each is enough
                guard, variables = over_all_shares(
                    self.case, guard, variables, index, is_exact=False
                )
            found.append(solved(equations, guard, variables, self.prover))
        pieces = [
            (x, each) for own, each in zip(found, self.writes, strict=True) for x in own or ()
        ]
        # An output that only some settings ask for is to be whole when they do.
        is_asked = any_of(
            all_of(x for x in each.guard.conjuncts if is_setting(x)) for each in self.writes
        )
        is_asked = TRUE if self.case.is_owed(self.base) else is_asked
        is_asked &= self._triangle(where, element)
        if None not in found:
            is_left_out = is_asked & ~any_of(reached(piece) for piece, _ in pieces)
            self.hole = Hole(is_left_out, element, where)
        if covers([piece for piece, _ in pieces], self.prover, is_asked, effort):
            self.open.discard("never-written")
        if None not in found and self._is_once(pieces, effort):
            self.open.discard("written-twice")
        return None

    def _triangle(self, where: Placed, element: list[Term]) -> Cond:
        """Of a tensor that the wrapper fills, the side of a diagonal that the mask admits."""
        origin = self.case.launch.tensors[self.base].storage.origin
        if self.writes[1:] or origin not in ("zeros", "filled"):
            return TRUE
        pairs = zip(where.places[0], element, strict=True)
        put = sym.Substitution({x: at - y + x.term for y, at in pairs for x in lanes_in(y)})
        diagonals = (put(x) for x in self.writes[0].guard.conjuncts if len(lanes_in(x)) == 2)
        own = [x for x in diagonals if all(each.op == "element" for each in x.variables)]
        is_triangle = len(own) == 1 and own[0].op == ">=" and len(own[0].variables) == 2
        if not is_triangle or sum(own[0].args[0].parts.get((x,), 0) for x in own[0].variables):
            return TRUE
        self.case.assume(f"{self.base} is to stay as it is filled on one side of a diagonal")
        return own[0]

    def _window(self, where: Placed) -> Placed:
        """Of a caller's tensor, the part that the wrapper checks to fit, as in a cache."""
        launch, (first, *others) = self.case.launch, where.places
        if others or launch.tensors[self.base].storage.origin != "given":
            return where
        axes, index = [*where.axes], [*first]
        for at, (size, stride) in enumerate(where.axes):
            start = index[at].only(lambda part: all(map(is_fixed, part)))
            length = self._checked_length(index[at] - start, size - start)
            if length and self.case.is_spare(size, but=self.base):
                axes[at], index[at] = Axis(length, stride), index[at] - start
                self.case.assume(
                    f"only {spelled(length)} of {spelled(size)} is to be written of {self.base}"
                )
        if axes != where.axes == self.axes:
            self.window = Owed(axes, [a - b for a, b in zip(first, index, strict=True)])
        return Placed(axes, [tuple(index)])

    def _checked_length(self, index: Term, room: Term) -> Term | None:
        """One that the index stays below, and that the wrapper checks to fit in the room."""
        facts, guard = self.case.launch.facts.conjuncts, self.writes[0].guard
        if (length := natural_size(index, guard)) and sym.at_most(length, room) in facts:
            return length
        checks = (x for x in facts if x.op == ">=" and len(room.parts) > 1)
        lengths = (room - x.args[0] for x in checks if room.inputs < x.inputs)
        own = (x for x in lengths if x.atom and x.inputs <= guard.inputs)
        return next((x for x in own if self.prover.proves(sym.within(index, x), guard)), None)

    def _is_once(self, pieces: list[tuple[Piece, Access]], effort: int) -> bool:
        """Atomics may meet each other. One that meets a store may come before it, and be lost."""
        stores = [x for x, each in pieces if each.kind == "store"]
        atomics = [x for x, each in pieces if each.kind == "atomic"]
        return is_once(stores, self.prover, effort) and all(
            self.prover.proves(~a.region, reached(b), effort) for a in atomics for b in stores
        )

    def _are_apart(self, axes: list[Axis]) -> bool:
        """Strides that were inferred from the kernel's own arithmetic may overlap.

        So may those that the wrapper gives to `empty_strided`.
        """
        launch = self.case.launch
        if not (self.base in launch.inferred or launch.tensors[self.base].storage.is_strided):
            return True
        nodes = (x for each in self.writes for x in (each.guard, *each.variables))
        sizes = inputs_of([*nodes, *(each.size for each in axes)])
        computed = [x for x in axes if x.stride.inputs <= sizes and x.size != ONE]
        return all(
            any(
                self.prover.proves(sym.at_most(x.size * x.stride, y.stride), effort=0)
                for x, y in (pair, pair[::-1])
            )
            for pair in itertools.combinations(computed, 2)
            if not any(
                is_from_data(x.size) and x.stride.high <= y.stride.high
                for x, y in (pair, pair[::-1])
            )
        )

    def _prove_with_data(self, where: Placed, effort: int) -> None:
        """Data choose the rows. A row that is written at all is to be written whole, and once."""
        groups: dict[Index, list[tuple[Access, Index]]] = {}
        for each, index in zip(self.writes, where.places, strict=True):
            groups.setdefault(tuple(x - without_data(x) for x in index), []).append((each, index))
        is_whole = is_single = True
        for starts, group in groups.items():
            pieces, element, given = self._pieces_with_data(where.axes, starts, group)
            if pieces is None:
                return
            first = sym.Substitution({x.args[0]: ZERO for x in element if x.args})
            # A test of the length excuses nothing: any row that has elements is owed.
            lengths = {x.name for x in given.leaves if x.op == "load"}
            starting = (first(reached(piece)).conjuncts for piece, _ in pieces)
            is_begun = any_of(
                all_of(x for x in each if lengths.isdisjoint(y.name for y in x.leaves))
                for each in starting
            )
            is_owed = self.case.is_owed(self.base) and not any(map(is_data, starts))
            is_whole &= not (is_owed and lengths)  # what lies past them stays as it was allocated
            if (
                is_owed
                or self._is_switched(group)
                or self.prover.proves(~is_begun, given, effort=0)
            ):
                is_begun = given
            is_whole = is_whole and covers(
                [piece for piece, _ in pieces], self.prover, given & is_begun, effort
            )
            is_single = is_single and self._is_once(pieces, effort)
        self.case.assume(
            f"the data say which parts of {self.base} are written, and name none twice"
        )
        self.open -= {"never-written"} if is_whole else set()
        self.open -= {"written-twice"} if is_single else set()

    def _is_switched(self, group: list[tuple[Access, Index]]) -> bool:
        """Data only switch the stores off, and what they leave out is never initialised."""
        tests = (x for each, _ in group for x in each.guard.conjuncts if is_data(x))
        has_no_data = not any(is_data(each.offset) for each in self.writes)
        return (
            has_no_data and all(map(is_switch, tests)) and self.case.is_fresh(self.base, ever=True)
        )

    def _is_of_shapes(self, capacity: Term) -> bool:
        """Whether it is by other axes of the output, and so by no number such as `max_len`."""
        return frozenset() < capacity.inputs <= inputs_of(each.size for each in self.axes)

    def _pieces_with_data(
        self, axes: list[Axis], starts: Index, group: list[tuple[Access, Index]]
    ) -> tuple[list[tuple[Piece, Access]] | None, list[Term], Cond]:
        pieces, element, given = [], dict[int, Term](), [TRUE]
        for access, index in group:
            units = sorted({x for node in (*starts, access.guard) for x in _addressed_by(node)})
            keys = {
                x: atom(
                    "element",
                    name=f"entry{x.serial}",
                    low=x.low,
                    high=x.high,
                    extent=x.extent if x.extent and x.extent.is_uniform else None,
                )
                for x in units
            }
            put = sym.Substitution({x: key.term for x, key in keys.items()})
            equations = [(x.term, key.term) for x, key in keys.items()]
            for at, (axis, start) in enumerate(zip(axes, starts, strict=True)):
                own = put(index[at] - start)
                length = natural_size(index[at] - start, access.guard)
                is_run = length is not None and is_data(length)
                if not (own.variables - {*keys.values()}) and (start != ZERO or own.variables):
                    continue  # it is settled with the entry
                if start != ZERO and length is None:
                    return None, [], TRUE
                size = axis.size if start == ZERO and not is_run else put(length or ONE)
                element.setdefault(
                    at, atom("element", name=f"index{at}", low=0, high=max(size.high, 1)).term
                )
                given.append(sym.below(element[at], size))
                equations.append((index[at] - start, element[at]))
                capacity = _capacity(index[at] - start) if is_run else None
                if capacity and capacity.inputs and _go_together(capacity, axis.size):
                    given.append(sym.below(element[at], axis.size))  # the grid is meant for all
                elif capacity and not (_is_short(capacity) or self._is_of_shapes(capacity)):
                    given.append(sym.below(element[at], capacity))
                    self.case.assume(GRID_IS_ENOUGH)
            if (
                own_pieces := solved(equations, access.guard, access.variables, self.prover)
            ) is None:
                return None, [], TRUE
            pieces += [(piece, access) for piece in own_pieces]
        return pieces, [*element.values()], all_of(given)


def _addressed_by(node: Node) -> Iterator[Atom]:
    """The parts of the addresses from which it is loaded."""
    for load in (each for each in node.operands if each.op == "load"):
        for address in load.args:
            yield from (x for x in address.args if x.variables and not is_data(x))


def _go_together(a: Term, b: Term) -> bool:
    return bool(b.inputs) and (a.inputs <= b.inputs or b.inputs <= a.inputs)


def _is_short(capacity: Term) -> bool:
    """As `max_len // BLOCK` programs are, and those that are counted by a larger block."""
    for each in (x for x in capacity.args if x.op == "div"):
        (length, unit), block = each.args, capacity.coefficient(each)
        is_rounded_down = block == unit and length.atom
        if capacity == each.term * block and (is_rounded_down or (block - unit).high < 0):
            return True
    return False


def _capacity(index: Term) -> Term | None:
    """How far the grid lets it go, where that is no loop's doing and is rounded up."""
    extents = {x: x.extent for x in index.args if not x.is_uniform}
    tops = {x: extent - 1 for x, extent in extents.items() if extent and extent.is_uniform}
    has_programs = any(each.op == "pid" for each in tops)
    return (
        sym.Substitution(tops)(index) + 1
        if has_programs and tops.keys() == extents.keys()
        else None
    )
