"""What is stored comes from the right places: an operand follows the tile, and a sum is whole."""

from __future__ import annotations

from .assumptions import check_assumptions
from .bounds import placed
from .case import Case
from .following import check_following
from .loaded_indices import check_loaded_indices
from .masks import check_admitted, check_masks, check_padding
from .pages import check_pages
from .segments import check_segments
from .stored import Stored
from .sum_axes import check_sums
from .table_entries import check_table_entries
from .wrong_tiles import check_tiles


def check_operands(case: Case) -> None:
    for doubt in case.trace.doubts:
        case.leave_open(*doubt)
    done: set[object] = set()
    placed_stores = []
    for store in (x for x in case.trace.accesses if x.written and x.written.reads):
        if not (out := placed(case, case.axes(store.base), [(store.offset, store.guard)], 2)):
            if not case.has_fault_at(store.place):
                case.leave_open(store.place, f"it is not known which part of {store.base} this is")
            continue
        stored = Stored(case, store, out)
        if "wrong-operand-tile" in case.kinds:
            check_tiles(stored)
            check_masks(stored)
        check_sums(stored, done)
        if "padding-in-sum" in case.kinds:
            check_padding(case, store)
        for read in (each for each in stored.unplaced if not case.has_fault_at(each.place)):
            case.leave_open(read.place, f"it is not known which part of {read.base} this loads")
        placed_stores.append(stored)
    if case.prover.budget.seeks_proof:  # the rest finds no faults
        check_assumptions(case)
        check_table_entries(case)
        check_loaded_indices(case)
        check_segments(case)
        check_pages(case)
        for stored in placed_stores:
            check_following(stored)
            check_admitted(stored)
