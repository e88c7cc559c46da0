"""A sum whose start or length is loaded takes each element up to that length once."""

from __future__ import annotations

from ..symbolic import arithmetic as sym
from ..symbolic.inverse import solved
from ..symbolic.terms import ONE, Atom, Cond, Term, all_of, atom
from .coverage import covers, is_once
from .layout import is_data, lanes_in, masked_ranges, without_data
from .passes import Pass
from .stored import Stored, axes_of
from .words import GRID_IS_ENOUGH

_MAY_NOT_END = "it is not proved that this sum ends at the length that is loaded"


def is_loaded(each: Pass) -> bool:
    return any(map(is_data, (each.index, each.guard, *(x.extent or ONE for x in each.variables))))


def check_loaded_sum(stored: Stored, passes: list[Pass]) -> None:
    case, read = stored.case, passes[0].read
    if not all(_reaches_its_length(stored, each, len(passes) == 1) for each in passes):
        case.leave_open(read.place, _MAY_NOT_END)
    else:
        case.assume(f"the data say which parts of {read.base} are summed")


def check_blocks(stored: Stored, passes: list[Pass]) -> None:
    """Of an axis that no loaded length masks, such as a page's, in a loop that one bounds."""
    if not all(_reaches_its_length(stored, each, len(passes) == 1) for each in passes):
        stored.case.leave_open(passes[0].read.place, _MAY_NOT_END)


def _reaches_its_length(stored: Stored, each: Pass, is_alone: bool) -> bool:
    """Of a loop over blocks whose count is loaded. The data alone decide any other sum."""
    rest = without_data(each.index)
    loops = [
        x for x in stored.inner(each.read.guard) if x.op == "counter" and is_data(x.extent or ONE)
    ]
    lanes = {x for x in stored.inner(rest) if x.op == "lane"}
    if len(loops) != 1 or not lanes or stored.has_diagonal:
        return True
    (loop,) = loops
    # Another operand's mask may be the one that ends the sum.
    guard = all_of(x.guard for x in stored.operands if lanes & x.offset.variables)
    ends = [(x, size) for x, size in masked_ranges(guard) if is_data(size) and lanes & x.variables]
    if loop not in each.read.offset.variables:  # as a query's, which no length should mask
        return not (ends or any(is_data(x) and lanes & x.variables for x in guard.conjuncts))
    if not ends:  # whole blocks are meant only where their count is not rounded up
        blocks = {x.args[1] for x in (loop.extent or ONE).operands if x.op == "div"}
        has_mask = any(
            lanes & x.variables and loop not in x.variables for x, _ in masked_ranges(guard)
        )
        return has_mask or not is_alone or blocks.isdisjoint(each.extent for each in lanes)
    ends = [(x, size) for x, size in ends if loop in x.variables]
    if split := [(x, size) for x, size in ends if _parts_in(stored, x)]:
        return any(_is_split_whole(stored, each, *end) for end in split)
    return any(_is_whole(stored, each, *end) for end in ends)


def _is_whole(stored: Stored, each: Pass, position: Term, length: Term) -> bool:
    prover, variables = stored.case.prover, stored.inner(position)
    if position.variables - variables:  # each program has a window
        return True
    if without_data(length).low < 0 and without_data(each.index) != position:  # it starts late
        return False
    tests = (x for x in each.read.guard.conjuncts if x.variables & variables and not lanes_in(x))
    target = atom("element", name="position", low=0, high=2**31).term
    pieces = solved([(position, target)], all_of(tests), sorted(variables), prover) or []
    return covers(pieces, prover, sym.below(target, length), 1) and is_once(pieces, prover)


def _parts_in(stored: Stored, position: Term) -> list[Atom]:
    """The ids that move nothing else. One that picks a query may move a window."""
    inner = stored.inner(position)
    others = (x.offset.variables for x in stored.operands if not inner & x.offset.variables)
    return sorted({each for each in position.args if each.op == "pid"}.difference(inner, *others))


def _is_split_whole(stored: Stored, each: Pass, position: Term, end: Term) -> bool:
    """Whether the programs' parts make up the loaded length."""
    parts, inner = _parts_in(stored, position), sorted(stored.inner(position))
    guard = all_of(x.guard for x in stored.operands if x.offset.variables >= {*inner})
    if not all(_are_apart(stored, position, part, guard) for part in parts):
        return False
    ends = end.atom.args if end.atom and end.atom.op == "min" else (end,)
    length = next((x for x in ends if isinstance(x, Term) and x.variables.isdisjoint(parts)), None)
    if length is None:  # so each part has an end of its own in a table
        return True
    own, prover = {*parts, *inner}, stored.case.prover
    tests = all_of(x for x in guard.conjuncts if x.variables & own and lanes_in(x) <= own)
    target = atom("element", name="position", low=0, high=2**31).term
    pieces = solved([(position, target)], tests, [*parts, *inner], prover) or []
    limits = [size for index, size in axes_of(stored.operands[each.read]) if index == position]
    step = position.coefficient(parts[0])
    if not limits and step.is_uniform:
        limits = [step * (parts[0].extent or ONE)]
        stored.case.assume(GRID_IS_ENOUGH)
    return covers(pieces, prover, all_of(sym.below(target, x) for x in (length, *limits)), effort=2)


def _are_apart(stored: Stored, position: Term, part: Atom, guard: Cond) -> bool:
    """Whether two programs never take the same position."""
    inner, values = sorted(stored.inner(position)), dict[Atom, Term]()
    for each in (part, *inner):
        extent = sym.Substitution(values)(each.extent or ONE)
        values[each] = atom(each.op, name=f"other {each.name}", extent=extent).term
    put = sym.Substitution(values)
    given = guard & put(guard) & sym.below(part.term, values[part])
    return stored.case.prover.proves(~sym.equal(position, put(position)), given, effort=2)
