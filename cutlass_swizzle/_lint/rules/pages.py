"""In a paged cache, the table's entry and the place in the page are both of one position."""

from __future__ import annotations

from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, Atom, all_of
from .case import Case
from .layout import indices, is_data, lanes_in, masked_ranges, without_data, without_lanes
from .stored import is_function_of


def check_pages(case: Case) -> None:
    for access in case.trace.accesses:
        if access.base in case.tables and _may_pass_length(case, access):
            case.leave_open(access.place, f"this may read {access.base} past a loaded length")
        loads = (x for x in sorted(access.offset.operands) if x.name in case.trace.loaded)
        if not all(_finds_position(case, access, x) for x in loads if x.name.startswith("load#")):
            case.leave_open(access.place, "this may not be the position that its mask tests")
        if _drops_remainder(case, access):
            case.leave_open(access.place, "this has a loaded slot's page, and not its place in it")
        if _may_wrap_below_zero(case, access):
            case.leave_open(access.place, "this remainder is negative if 0 is loaded")


def _may_wrap_below_zero(case: Case, access: Access) -> bool:
    """As `(head - 1) % n` does in a ring. With its quotient for a page, it is of a length."""
    paged = {x.args for y in case.trace.accesses for x in y.offset.operands if x.op == "div"}
    rings = (x for x in sorted(access.offset.operands) if x.term in case.trace.signed)
    wholes = (each.args[0] for each in rings if each.args not in paged)
    return not all(case.prover.proves(sym.at_most(0, x), access.guard, effort=0) for x in wholes)


def _may_pass_length(case: Case, entry: Access) -> bool:
    """In an iteration that the length masks off whole. A table need have no page for that."""
    loops = {x for x in entry.offset.variables if x.op == "counter" and is_data(x.extent or ONE)}
    paged = (
        x for x in case.trace.accesses if loops and entry.base in case.trace.tables_in(x.offset)
    )
    for position, length in (x for each in paged for x in masked_ranges(each.guard)):
        if is_data(length) and lanes_in(position) and loops & position.variables:
            is_begun = sym.below(without_lanes(position), length)
            if not case.prover.proves(is_begun, entry.guard & sym.at_most(1, length)):
                return True
    return False


def _finds_position(case: Case, paged: Access, load: Atom) -> bool:
    """The table's entry and the place in the page make up the position that a length masks."""
    table = case.launch.tensors[case.trace.loaded[load.name]]
    entry = [*zip(indices(load.args[0], table.strides) or (), table.shape, strict=False)]
    exists = all_of(sym.within(x, size) for x, size in entry if not is_data(x))
    masks = (x.args[0] for x in paged.offset.operands if x.op == "where" and x.args[1] == load.term)
    is_loaded = all_of(each for each in masks if lanes_in(each))
    for position, length in masked_ranges(paged.guard):
        pages, places = (
            [(x, size) for x, size in each if without_data(x).variables & position.variables]
            for each in (entry, case.along(paged))
        )
        is_position = is_data(length) and lanes_in(position) and not position.has("load")
        if not (is_position and len(pages) == 1) or places[1:]:
            continue
        page, claim = without_data(pages[0][0]), is_loaded
        for place, size in places:
            width = next((place.coefficient(x) for x in place.args if is_data(x)), size)
            claim &= sym.equal(sym.recombined(page * width + without_data(place)), position)
        is_own = places or is_function_of(page, [position])
        if not (is_own and case.prover.proves(claim, paged.guard & exists)):
            return False
    return True


def _drops_remainder(case: Case, access: Access) -> bool:
    """As `cache[slot // n, token % n]` does."""
    along = case.along(access)
    pages = (x.atom for x, _ in along if x.atom and x.atom.op == "div" and is_data(x))
    sizes = {each.args[1] for each in pages}
    return any(size in sizes and x.has("mod") and not is_data(x) for x, size in along)
