"""Refuting a kernel's writes, by counting those to each element at small sizes."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ..host.inputs import SMS
from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.terms import FALSE, ONE, ZERO, Atom, Cond, Term, all_of, inputs_of
from .bounds import Placed
from .case import Case
from .layout import Axis, is_rounded, is_setting, is_stride, lanes_in, masked_ranges
from .samples import Sizes
from .witnesses import UNITS_AN_INSTANCE, Point, TooLarge, every_point, small_instances

_MASKING = {"tril", "triu", "tril_", "triu_"}  # what they drop need not be written
_MISSING = (
    "Check the grid against the block sizes, the order of the tiles, early returns and masks."
)
_TWICE = "Give each element one program. To add parts, use tl.atomic_add on a zeroed tensor."
_APART = "Give each store its own part of the tensor."
_STEP = "Step the loop by the width of the block that it stores."
_MOST_ELEMENTS = 4_000_000


class _Hits(NamedTuple):
    access: Access
    offsets: Any
    programs: Any  # equal where the values written are sure to be


class Hole(NamedTuple):
    """Where `when` holds, the solved equations say that no store reaches `element`."""

    when: Cond
    element: list[Term]
    stores: Placed


class Owed(NamedTuple):
    """The part of a caller's tensor that is to be written."""

    axes: list[Axis]
    starts: list[Term]


class WriteCounts:
    def __init__(self, case: Case, base: Atom, writes: list[Access], window: Owed | None) -> None:
        self.case, self.base, self.writes = case, base, writes
        self.samples, self.is_window = case.samples, bool(window)
        self.axes, self.starts = window or (case.axes(base), [ZERO] * len(case.axes(base)))
        self.nodes = [x for each in writes for x in (each.offset, each.guard, *each.variables)]
        self.is_loaded = any(x.base is base and x.kind == "load" for x in case.trace.accesses)

    def refute(self, kinds: Collection[str], hole: Hole | None) -> bool:
        case, samples, sizes = self.case, self.samples, [each.size for each in self.axes]
        may_choose = samples.may_choose(*self.nodes, *itertools.chain(*self.axes))
        is_strided = any(map(is_stride, inputs_of(each.stride for each in self.axes)))
        is_guess = self.base in case.launch.inferred and is_strided and len(self.axes) > 3
        if is_guess or not may_choose or any(map(case.is_up_to_caller, self.writes)):
            return False
        variables = max((each.variables for each in self.writes), key=len)
        lead = hole and hole.when is not FALSE and case.refutation(hole.when, in_a_program=False)
        leads = [lead[1].sizes] if lead else []
        is_meant_whole = case.is_fresh(self.base, ever=True) or self._is_out_argument()
        first_missing = None
        if hole and lead and not self._hits(leads[0]) and (index := self._unreached(hole, lead[1])):
            first_missing = leads[0], index
        for instance in itertools.chain(leads, small_instances(samples, variables, sizes)):
            case.prover.budget.spend(UNITS_AN_INSTANCE)
            if not (hits := self._hits(instance)):
                continue
            if "written-twice" in kinds and self._report_twice(instance, hits):
                return True
            if "written-twice" in kinds and self._report_overlap(instance):
                return True
            if "never-written" not in kinds or not self._may_be_whole():
                continue
            if missing := self._missing(instance, hits):
                first_missing = first_missing or (instance, missing)
            elif missing is not None:
                is_meant_whole |= all(samples.at(instance)(x) > 1 or x.constant for x in sizes)
            if first_missing and is_meant_whole and not self._may_be_unused(first_missing[1]):
                (instance, index), place = first_missing, self.writes[-1].place
                message = f"{self.base}{list(index)} is never written."
                case.report("never-written", place, message, samples, instance, _MISSING)
                return True
        return False

    def _may_be_unused(self, index: tuple[int, ...]) -> bool:
        """By what follows the launch: `tril`, or a kernel that reads a workspace's first slots.

        Or it lies along an axis of a workspace that may be padded.
        """
        storage = self.case.launch.tensors[self.base].storage
        is_workspace = storage.origin == "empty" and storage.users[1:] and not storage.is_returned
        axes = zip(self.case.along(self.writes[0]), index, strict=False)
        later = [each for (each, _), at in axes if at]
        is_slot = len(later) == 1 and later[0].atom and later[0].atom.op == "pid"
        is_slot = is_slot and self._is_count_of_slots(index)
        sizes = [x.size for x, at in zip(self.axes, index, strict=True) if at]
        is_scratch = storage.is_new and not storage.is_returned
        if is_scratch and any(is_rounded(x) or x.constant for x in sizes):
            return True
        return bool((is_workspace and is_slot) or self.case.used_later & _MASKING)

    def _is_count_of_slots(self, index: tuple[int, ...]) -> bool:
        """Whether no input has the size of the axis along which this index lies."""
        inputs = (x for x in self.samples.tensors.values() if not x.storage.is_new)
        sizes = {size for each in inputs for size in each.shape}
        return all(x.size not in sizes for x, at in zip(self.axes, index, strict=True) if at)

    def _unreached(self, hole: Hole, point: Point) -> tuple[int, ...] | None:
        """The hole's index, if no program writes it. This is for sizes too large to count at."""
        wanted = [*map(point.evaluate, hole.element)]
        for each, places in zip(self.writes, hole.stores.places, strict=True):
            pairs = [*zip(places, wanted, strict=True)]
            test = each.guard & all_of(sym.equal(*pair) for pair in pairs)
            variables = [*each.variables]
            for index, at in pairs:  # only one lane of a program can be at an index
                for lane in (x for x in lanes_in(index) if x in variables and x.extent):
                    own = lane.term - index + at
                    if not lanes_in(own):
                        test = sym.Substitution({lane: own})(test) & sym.within(
                            own, lane.extent or ONE
                        )
                        variables.remove(lane)
            try:
                grid = every_point(self.samples, point.sizes, variables, test)
            except TooLarge:
                return None
            if grid.is_active.any():
                return None
        offset = sum(
            at * point.evaluate(x.stride) for at, x in zip(wanted, hole.stores.axes, strict=True)
        )
        sides = ([*map(point.evaluate, axis)] for axis in self.axes)
        is_apart = len(wanted) == len(self.axes)
        return tuple(wanted if is_apart else (offset // max(y, 1) % x for x, y in sides))

    def _is_out_argument(self) -> bool:
        """Whether the wrapper checks the shape of a caller's tensor that is only stored to."""
        launch, tensor = self.case.launch, self.case.launch.tensors[self.base]
        is_checked = not (launch.inferred or launch.resized or tensor.may_have_more_dimensions)
        is_alone = tensor.storage.users == [launch.place] and self.case.is_accessed_once(self.base)
        is_stored = self.writes[0].kind == "store" and not launch.tables
        return tensor.storage.origin == "given" and is_checked and is_alone and is_stored

    def _may_be_whole(self) -> bool:
        """Not if a number that is no size of a tensor says how much of it is to be written."""
        launch = self.case.launch
        tensor = launch.tensors[self.base]
        sizes = inputs_of(size for each in self.samples.tensors.values() for size in each.shape)
        sizes |= inputs_of(launch.tables.values())
        tests = [x for each in self.writes for x in each.guard.conjuncts]
        limits = inputs_of(x for x in tests if len(lanes_in(x)) < 2)  # a diagonal is no length
        blocks = {x.extent.atom for each in tests for x in lanes_in(each) if x.extent}
        limits -= blocks  # nor is a block's size
        is_sized = {x for x in limits if x.name != SMS and x.high > 1} <= sizes
        is_shared = tensor.storage.users.count(launch.place) > 1 or not self.axes
        is_buffer = tensor.storage.origin != "empty" and not inputs_of(tensor.shape)
        if not (tensor.storage.is_new or self.is_window):
            used = inputs_of(self.nodes)
            is_buffer |= any(
                self.case.is_spare(x) or self.case.has_room(x, used) for x in tensor.shape
            )
        extras = {x.name for x in inputs_of(tensor.shape) - inputs_of(self.nodes)} & {
            *launch.numbers
        }
        is_buffer |= bool(extras) and (
            tensor.storage.origin == "zeros" or self.base in launch.written
        )
        along = self.case.along(self.writes[0])
        is_guess = self.base in launch.inferred and (len(self.axes) > 2 or self.is_loaded)
        is_buffer |= self.is_loaded and any(itertools.starmap(_is_row_end, along))
        is_spared = is_shared or is_buffer or is_guess or self._is_padded()
        return self.case.is_whole and is_sized and not is_spared

    def _is_padded(self) -> bool:
        """Whether a margin is masked off that is filled or not returned.

        Or a triangle of tiles that is filled, or that a flag leaves out.
        """
        tensor, guard = self.case.launch.tensors[self.base], self.writes[0].guard
        is_filled = tensor.storage.origin in ("zeros", "filled")
        optional = (x for x in guard.conjuncts if x.op == "not" and any(map(is_setting, x.tests)))
        tests = [*guard.conjuncts * is_filled, *(x for each in optional for x in each.tests)]
        if any(_compares_tiles(x.args[0]) for x in tests if x.op == ">="):
            return True
        ends, returned = dict(masked_ranges(guard)), tensor.storage.returned
        margins = [y for x, y in self.case.along(self.writes[0]) if ends.get(x, y) != y]
        is_cut = bool(returned) and not any(each.is_whole for each in returned)
        return any(is_cut or (is_filled and is_rounded(each)) for each in margins)

    def _hits(self, instance: Sizes) -> list[_Hits]:
        """None at all, if these sizes are too large or make a divisor 0."""
        found = []
        for each in self.writes:
            try:
                grid = every_point(self.samples, instance, each.variables, each.guard)
            except TooLarge:
                return []
            if not grid.values(self.case.defined(each.offset, each.guard)).all():
                return []
            programs: Any = 0
            for pid in _programs_in_value(each):
                programs = programs * 65_537 + grid.values(pid)
            offsets = grid.values(each.offset)
            found.append(_Hits(each, offsets, np.broadcast_to(programs, offsets.shape)))
        return found

    def _report_twice(self, instance: Sizes, hits: list[_Hits]) -> bool:
        """Only by two programs or two stores, whose values may differ."""
        for access, offsets, programs in (each for each in hits if each.access.kind == "store"):
            if (offset := _clash(offsets, programs)) is not None:
                text = f"Two programs write {self.base} + {offset:,}."
                self.case.report(
                    "written-twice", access.place, text, self.samples, instance, _TWICE
                )
                return True
        for first, second in itertools.combinations(hits, 2):
            if self._is_lost(first.access, second.access):
                shared = first.offsets[np.isin(first.offsets, second.offsets)]
                if shared.size:
                    text = f"This and line {first.access.place.line} both write "
                    text += f"{self.base} + {shared.min():,}."
                    place = second.access.place
                    self.case.report("written-twice", place, text, self.samples, instance, _APART)
                    return True
        for store, atomic in itertools.permutations(hits, 2):
            if (store.access.kind, atomic.access.kind) == ("store", "atomic") and self._is_race(
                store, atomic
            ):
                text = f"One program stores to {self.base} while another adds to the same element."
                self.case.report(
                    "written-twice", store.access.place, text, self.samples, instance, _TWICE
                )
                return True
        return False

    def _report_overlap(self, instance: Sizes) -> bool:
        """Of the blocks that one program stores in a loop, each at a fixed step from the last."""
        if self.is_loaded:
            return False  # it may add each block to what is there
        for store in (each for each in self.writes if each.kind == "store"):
            loops = {x for x in store.variables if x.op == "counter"}
            if not loops or not loops <= {*store.offset.args} or not lanes_in(store.offset):
                continue
            first = all_of(sym.equal(x.term, 0) for x in store.variables if x.op == "pid")
            grid = every_point(self.samples, instance, store.variables, store.guard & first)
            turns = sum(grid.values(x) * 65_537**at for at, x in enumerate(sorted(loops)[:3]))
            if (offset := _clash(grid.values(store.offset), turns)) is not None:
                text = f"Two iterations write {self.base} + {offset:,}."
                self.case.report("written-twice", store.place, text, self.samples, instance, _STEP)
                return True
        return False

    def _is_lost(self, first: Access, second: Access) -> bool:
        """Whether each stores a result of its own, and nothing loads the first between them."""
        accesses = self.case.trace.accesses
        if not all(x in accesses and x.kind == "store" and x.written for x in (first, second)):
            return False
        loops = {each for each in first.variables if each.op == "counter"} - first.offset.variables
        at = accesses.index(first)
        later = [*accesses[at:], *(x for x in accesses[:at] if loops & {*x.variables})]
        is_loaded = any(each.kind == "load" and each.base is self.base for each in later)
        is_patch = first.variables != second.variables and not lanes_in(second.offset)
        are_results = all(x.written and x.written.reads for x in (first, second))
        is_mirror = self.case.along(first)[-2:] == self.case.along(second)[:-3:-1] != []
        return (
            are_results and first.place != second.place and not (is_loaded or is_patch or is_mirror)
        )

    def _is_race(self, store: _Hits, atomic: _Hits) -> bool:
        """No program does both, and no lock orders them."""
        tests = (x for each in (store, atomic) for x in each.access.guard.conjuncts)
        tiles = {each.tile for each in self.case.trace.shares}
        own = (x for x in tests if all(y.op == "pid" or y in tiles for y in x.variables))
        is_either = self.case.prover.proves(FALSE, all_of(own), effort=0)
        has_lock = any(
            x.kind == "atomic" and x.base is not self.base for x in self.case.trace.accesses
        )
        return is_either and not has_lock and bool(np.isin(store.offsets, atomic.offsets).any())

    def _missing(self, instance: Sizes, hits: list[_Hits]) -> tuple[int, ...] | None:
        """The first such index; () if there is none, and None if that is not known."""
        evaluate = self.samples.at(instance)
        shape = [evaluate(each.size) for each in self.axes]
        settings = (filter(is_setting, each.guard.conjuncts) for each in self.writes)
        is_asked = any(all(map(evaluate, each)) for each in settings)
        if not (is_asked and 0 < np.prod(shape, dtype=float) <= _MOST_ELEMENTS):
            return None
        starts = [*map(evaluate, self.starts)]
        places = zip(np.indices(shape, sparse=True), starts, self.axes, strict=True)
        offsets = sum((start + index) * evaluate(axis.stride) for index, start, axis in places)
        is_written = np.isin(offsets, np.concatenate([each.offsets for each in hits]))
        first = np.unravel_index(is_written.argmin(), shape)
        return () if is_written.all() else tuple(map(int, np.add(first, starts)))


def _is_row_end(index: Term, size: Term) -> bool:
    """As `size - n + arange(n)` is, which a partial RoPE updates."""
    return any(index == size - (x.extent or size) + x.term != x.term for x in lanes_in(index))


def _compares_tiles(slack: Term) -> bool:
    """As `pid_n <= pid_m` does."""
    return not lanes_in(slack) and len(slack.args) == 2 and all(x.variables for x in slack.args)


def _clash(offsets: Any, writers: Any) -> int | None:
    """The least offset that has two writers."""
    if not (np.any(writers != writers[:1]) and (np.diff(np.sort(offsets)) == 0).any()):
        return None  # the usual case, and several times quicker to see
    order = np.argsort(offsets)
    offsets, writers = offsets[order], writers[order]
    clashes = np.flatnonzero((np.diff(offsets) == 0) & (np.diff(writers) != 0))
    return int(offsets[clashes[0]]) if len(clashes) else None


def _programs_in_value(write: Access) -> list[Atom]:
    """The ids on which the value that is written may depend."""
    if not (value := write.written):
        return []
    sources = value.leaves.union(*(each.guard.variables for each in value.reads))
    return [x for x in write.variables if x.op == "pid" and any(x in y.atoms for y in sources)]
