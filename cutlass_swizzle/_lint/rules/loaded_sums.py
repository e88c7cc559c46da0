"""A sum whose start or length is loaded takes each element up to that length once."""

from __future__ import annotations

from ..symbolic import arithmetic as sym
from ..symbolic.inverse import solved
from ..symbolic.terms import ONE, TRUE, Cond, Term, all_of, atom
from .coverage import covers, is_once
from .layout import is_data, lanes_in, masked_ranges, without_data
from .stored import Stored
from .sums import Pass


def is_loaded(each: Pass) -> bool:
    return any(map(is_data, (each.index, each.guard, *(x.extent or ONE for x in each.variables))))


def check_loaded_sum(stored: Stored, passes: list[Pass]) -> None:
    case, read = stored.case, passes[0].read
    if all(_stops_short(stored, each) for each in passes):
        case.leave_open(read.place, "this loop stops before its mask does")
    elif not all(_reaches_its_length(stored, each, len(passes) == 1) for each in passes):
        case.leave_open(
            read.place, "it is not proved that this sum ends at the length that is loaded"
        )
    else:
        case.assume(f"the data say which parts of {read.base} are summed")


def _stops_short(stored: Stored, each: Pass) -> bool:
    """Whether a mask with a loaded length is never false, as under `length // BLOCK`."""
    tests = [x for x in each.guard.conjuncts if is_data(x) and x.has("counter")]
    of_loop = all_of(x for x in tests if not lanes_in(x))
    of_mask = all_of(x for x in tests if lanes_in(x))
    return TRUE not in (of_loop, of_mask) and stored.case.prover.proves(of_mask, of_loop, 0)


def _reaches_its_length(stored: Stored, each: Pass, is_alone: bool) -> bool:
    """Of a loop over blocks whose count is loaded. The data alone decide any other sum."""
    rest = without_data(each.index)
    loops = [x for x in stored.inner(each.guard) if x.op == "counter" and is_data(x.extent or ONE)]
    lanes = {x for x in stored.inner(rest) if x.op == "lane"}
    if len(loops) != 1 or not lanes or stored.has_diagonal:
        return True
    # Another operand's mask may be the one that ends the sum.
    guard = all_of(x.guard for x in stored.operands if lanes & x.offset.variables)
    ends = [(x, size) for x, size in masked_ranges(guard) if is_data(size) and lanes & x.variables]
    if not ends:
        return loops[0] not in rest.variables or not is_alone
    return any(_is_whole(stored, each, *end, guard) for end in ends)


def _is_whole(stored: Stored, each: Pass, position: Term, length: Term, guard: Cond) -> bool:
    rest, prover = without_data(each.index), stored.case.prover
    if position.variables - stored.inner(position):  # each program has a part
        return True
    if (skipped := (rest - position).constant) and skipped == -length.offset:
        return False
    target = atom("element", name="position", low=0, high=2**31).term
    variables = stored.inner(position)
    tests = (x for x in guard.conjuncts if x.variables & variables and stored.inner(x) <= variables)
    own = all_of(x for x in tests if x in each.guard.conjuncts and not lanes_in(x))
    pieces = solved([(position, target)], own, sorted(variables), prover)
    is_within = sym.below(target, length)
    return (
        bool(pieces)
        and covers(pieces or [], prover, is_within, 1)
        and is_once(pieces or [], prover)
    )
