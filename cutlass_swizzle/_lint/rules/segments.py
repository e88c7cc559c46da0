"""A table of offsets gives each group the rows from one entry up to the next, and no others."""

from __future__ import annotations

from collections.abc import Iterator

from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.terms import Atom, Term
from .case import Case
from .layout import is_data, lanes_in, masked_ranges, without_data


def check_segments(case: Case) -> None:
    for entry, end in _segments(case):
        addresses = (x for each in case.trace.accesses for x in sorted(each.offset.leaves))
        starts = (x for x in addresses if case.trace.loaded.get(x.name) is entry.base)
        if not (start := next((x for x in starts if x.args == (entry.offset,)), None)):
            case.leave_open(entry.place, f"this start from {entry.base} is in no address")
            continue
        accesses = case.trace.accesses
        loops = {
            x for each in accesses for x in each.variables if x.extent and end in x.extent.leaves
        }
        if not loops <= {x for each in accesses for x in each.offset.variables}:
            case.leave_open(entry.place, f"no address moves through the rows of {entry.base}")
        for access in accesses:
            if not all(_keeps_to(case, access, x, start, end) for x, _ in case.along(access)):
                text = f"it is not proved that this takes the rows that {entry.base} gives"
                case.leave_open(access.place, text)
    for access in (each for each in case.trace.accesses if _has_foreign_stride(case, each)):
        case.leave_open(access.place, f"a loaded index has a stride that {access.base} lacks")
    for access in filter(_takes_lengths_as_equal, case.trace.accesses):
        case.leave_open(access.place, "this start is right only if all lengths are equal")
    _check_lengths(case)
    _check_starts(case)


def _takes_lengths_as_equal(access: Access) -> bool:
    """As `seq * length[seq]` does, which no sample of one length shows."""
    parts = access.offset.parts
    return any(x.op == "load" and not x.variables.isdisjoint(part) for part in parts for x in part)


def _check_starts(case: Case) -> None:
    """Rows below a loaded length that one access takes from a start, all along that axis do."""
    uses: dict[tuple[Term, Term], list[tuple[Access, bool]]] = {}
    for access in case.trace.accesses:
        lengths = {x: length for x, length in masked_ranges(access.guard) if is_data(length)}
        for index, size in case.along(access):
            if length := lengths.get(without_data(index)):
                uses.setdefault((size, length), []).append((access, is_data(index)))
    for own in (each for each in uses.values() if any(has_start for _, has_start in each)):
        for access in (x for x, has_start in own if not has_start):
            case.leave_open(access.place, f"this lacks the loaded start along {access.base}")


def _check_lengths(case: Case) -> None:
    """Rows from a loaded start that one access keeps below a loaded length, all accesses do."""
    uses: dict[Term, list[Access]] = {}
    for access in case.trace.accesses:
        for index, _ in case.along(access):
            if is_data(index) and lanes_in(without_data(index)):
                uses.setdefault(index, []).append(access)
    for index, accesses in uses.items():
        ends = [
            {
                size
                for x, size in masked_ranges(each.guard)
                if x == without_data(index) and is_data(size)
            }
            for each in accesses
        ]
        for access, own in zip(accesses, ends, strict=True):
            bounds = (sym.below(without_data(index), x) for each in ends for x in each)
            if any(ends) and not (own or any(case.prover.proves(x, access.guard) for x in bounds)):
                case.leave_open(access.place, "this may go past the length that is loaded")


def _segments(case: Case) -> Iterator[tuple[Access, Atom]]:
    """The load of an entry, with the value of the next entry, which bounds something that moves."""
    accesses, loaded = case.trace.accesses, case.trace.loaded
    tests = (x.args[0] for each in accesses for x in each.guard.conjuncts if x.op == ">=")
    limits = (x for x in tests if without_data(x).variables)
    for end in sorted(
        {x for y in limits for x in y.args if x.name in loaded and y.parts.get((x,)) == 1}
    ):
        entries = (x for x in accesses if x.base is loaded[end.name] and x.kind == "load")
        if entry := next((x for x in entries if (x.offset + 1,) == end.args), None):
            yield entry, end


def _keeps_to(case: Case, access: Access, index: Term, start: Atom, end: Atom) -> bool:
    rest, starts = without_data(index), index.parts.get((start,))  # 2 if the counter has it too
    if not (rest.variables and (starts in (1, 2) or index - rest == end.term)):
        return True
    is_inside = sym.below(index, end.term)
    gaps = (x.args[0] - (end.term - 1 - index) for x in access.guard.conjuncts if x.op == ">=")
    is_short = any((each.constant or 0) < 0 for each in gaps)
    is_short |= rest.low > 0 and not lanes_in(rest)
    is_short |= (
        not lanes_in(rest) and len(rest.args) == 1 and rest.coefficient(rest.args[0]).low > 1
    )
    is_whole = not (is_short and case.is_accessed_once(access.base))
    return is_whole and case.prover.proves(is_inside, access.guard)


def _has_foreign_stride(case: Case, access: Access) -> bool:
    """As `a + start * N` has, where a has K columns."""
    if access.base in case.launch.inferred:
        return False
    return any(
        is_data(x) and any(".shape[" in y.name for y in index.coefficient(x).inputs - size.inputs)
        for index, size in case.along(access)[1:]
        for x in index.args
    )
