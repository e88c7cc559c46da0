"""Loaded indices are taken to be right only if they are loaded from the right entries."""

from __future__ import annotations

from ..host.tensors import row_major
from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, TRUE, ZERO, Atom, Term, all_of
from .case import Case
from .contract import by_tensor
from .following import is_read_whole
from .groups import leaves_no_gap
from .layout import Axis, indices, is_data, lanes_in, masked_ranges, without_data, without_lanes

_LEAST_BLOCK = 16


def check_table_entries(case: Case) -> None:
    for base, accesses in by_tensor(case.trace.accesses).items():
        place = accesses[0].place
        if _stays_at_first_entry(case, base, accesses) or _stays_in_first_row(case, base, accesses):
            case.leave_open(place, f"it is not proved that this load moves along {base}")
        if base in case.tables and any(_is_padded_for_others(case, each) for each in accesses):
            case.leave_open(place, f"{base} may have been made for blocks of another size")
        if all(_stops_short(case, each) for each in accesses):
            case.leave_open(place, "this stops before its mask does")
        is_table = base in case.tables and not _has_only_starts(case, base, accesses)
        if is_table and all(_is_at_tile_start(case, each) for each in accesses):
            case.assume(f"{base} is the same throughout the rows of a tile")
        elif is_table and (_is_read_in_part(case, base) or _is_cut_by_cap(case, base)):
            case.leave_open(place, f"this reads only a part of {base}")
    _check_lengths(case)
    for access in (x for x in case.trace.accesses if x.base in case.tables):
        if case.launch.is_listed(access.base) and not leaves_no_gap(access):
            case.leave_open(access.place, f"the programs may skip entries of {access.base}")
        if _ends_at_other_block(case, access):
            case.leave_open(access.place, f"this may not end at the last block of {access.base}")


def _ends_at_other_block(case: Case, entries: Access) -> bool:
    """A loaded count of entries lets through each block that starts below it, and no other."""
    start = without_lanes(entries.offset)
    is_in_blocks = lanes_in(entries.offset) and not is_data(start) and not lanes_in(entries.guard)
    for index, count in masked_ranges(entries.guard) if is_in_blocks else ():
        loads = [each for each in count.args if each.op == "load" and not each.variables]
        if index.variables == start.variables and len(loads) == len(count.args) == 1:
            is_begun = sym.within(start, loads[0].term)
            is_late = index == start and count.offset > 0
            if is_late or not case.prover.proves(sym.below(index, count), is_begun):
                return True
    return False


def _is_padded_for_others(case: Case, entry: Access) -> bool:
    """Whether it is read in whole blocks, and its helper was given another block's size."""
    numbers = case.launch.made_with[entry.base]
    blocks = [x for x in numbers if isinstance(x, int) and x >= _LEAST_BLOCK and x.bit_count() == 1]
    widths = {each.extent for each in lanes_in(entry.offset)}
    is_unmasked = entry.offset.has("pid") and not lanes_in(entry.guard)
    is_unsized = entry.base in case.launch.guessed
    return (
        bool(blocks and widths)
        and is_unmasked
        and is_unsized
        and widths.isdisjoint(map(Term.of, numbers))
    )


def _stops_short(case: Case, access: Access) -> bool:
    """Whether a mask with a loaded length is never false, as under `length // BLOCK`."""
    moving = (
        x for x in access.guard.conjuncts if x.op == ">=" and without_data(x.args[0]).variables
    )
    tests = [*filter(is_data, moving)]
    of_block, of_mask = all_of(x for x in tests if not lanes_in(x)), all_of(filter(lanes_in, tests))
    return TRUE not in (of_block, of_mask) and case.prover.proves(of_mask, of_block, 0)


def _stays_at_first_entry(case: Case, base: Atom, accesses: list[Access]) -> bool:
    """Of a vector that has an entry for each program."""
    size, *others = case.launch.tensors[base].shape or [ONE]
    is_for_each = any((size - x).constant in (0, 1) and x.inputs for x in case.launch.grid)
    is_first = all(each.kind == "load" and each.offset == ZERO for each in accesses)
    return is_for_each and not others and is_first


def _stays_in_first_row(case: Case, base: Atom, accesses: list[Access]) -> bool:
    """Of a table of indices that has a row for each program."""
    tensor = case.launch.tensors[base]
    leaves = (x for each in case.trace.accesses for x in each.offset.leaves)
    if not tensor.shape[1:] or not any(case.trace.loaded.get(x.name) is base for x in leaves):
        return False
    places = [indices(each.offset, tensor.strides) for each in accesses]
    return any(
        size.inputs and size in case.launch.grid and all(x and x[at] == ZERO for x in places)
        for at, size in enumerate(tensor.shape)
    )


def _has_only_starts(case: Case, base: Atom, accesses: list[Access]) -> bool:
    """Whether it has n + 1 offsets, and is read where a table of n lengths is."""
    tensors, offsets = case.launch.tensors, {each.offset for each in accesses}
    others = (x for x in case.trace.accesses if x.base in case.tables and {x.offset} == offsets)
    return any(tensors[each.base].numel + 1 == tensors[base].numel for each in others)


def _is_at_tile_start(case: Case, entry: Access) -> bool:
    """Of a table with an entry for each row of the output, such as the row's group."""
    rows = (x for each in case.trace.accesses if each.written for x in case.along(each))
    starts = {(without_lanes(index), size) for index, size in rows if lanes_in(index)}
    return bool(entry.offset.variables) and case.along(entry) in ([each] for each in starts)


def _is_read_in_part(case: Case, base: Atom) -> bool:
    tensor = case.launch.tensors[base]
    is_known = base not in case.launch.guessed
    is_dense = is_known and tensor.strides == row_major(tensor.shape)
    return is_dense and not is_read_whole(case, base, [Axis(tensor.numel, ONE)], 0)


def _is_cut_by_cap(case: Case, base: Atom) -> bool:
    """Whether its length is taken from a grid such as `min(blocks, SMs)`, with no loop."""
    sizes = case.launch.tensors[base].shape
    capped = (x for x in case.launch.grid if x.atom and x.atom.op == "min")
    is_unsized = base in case.launch.guessed
    return is_unsized and any(x.atom in size.args for x in capped for size in sizes)


def _check_lengths(case: Case) -> None:
    """A group's length is the difference of two adjacent offsets."""
    for access in case.trace.accesses:
        for _, length in masked_ranges(access.guard):
            loads = {length.parts.get((x,)): x for x in length.args if x.op == "load"}
            table, *others = {case.trace.loaded.get(x.name) for x in loads.values()} or {None}
            if loads.keys() != {1, -1} or others or table is None:
                continue
            start, end = loads[-1].args[0], loads[1].args[0]
            if start == end or not (end - start).is_uniform:
                return case.leave_open(access.place, "this length is not of two adjacent offsets")
            if not start.args and table in case.launch.guessed:
                return case.leave_open(access.place, f"this takes only one group of {table}")
    return None
