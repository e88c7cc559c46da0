"""Where several writes make up one result, as in split-K, nothing is in two of them."""

from __future__ import annotations

import contextlib
import itertools

import numpy as np

from ..kernel.blocks import Read
from ..symbolic import arithmetic as sym
from ..symbolic.evaluation import NoValue
from ..symbolic.inverse import Piece, reached, solved
from ..symbolic.terms import TRUE, ZERO, Atom, Cond, Term, all_of, any_of, atom
from .coverage import any_index, covers, is_once
from .layout import is_data, lanes_in, without_data
from .passes import Pass
from .samples import Sizes
from .stored import Stored, axes_of
from .witnesses import UNITS_AN_INSTANCE, TooLarge, every_point, small_instances

_ONCE = "Add it in one part only, as under `if tl.program_id(axis) == 0`."
Result = tuple[tuple[Term, Term], ...]  # the size and index of each axis that tells results apart


def check_parts(stored: Stored, passes: list[Pass], result: Result | None) -> None:
    """`passes` are those of the sums that programs share. `result` is None under data."""
    case, store = stored.case, stored.store
    products = [each for each in passes if each.read.is_multiplied]
    if store.adds:
        _check_programs(stored)
        _check_repeats(stored)
        if any(each.kept_by for each in (*stored.operands, *stored.carried)):
            case.leave_open(store.place, "this adds a running sum in each iteration")
    if result is None and not all(_is_added_once(stored, each) for each in products):
        case.leave_open(store.place, "it is not proved that the parts of this product are apart")
    is_split = case.trace.shares or any(each.index.has("pid") for each in products)
    # Of attention's operands along the keys, only one goes through the softmax.
    finished = [x for x in products if x.read.is_finished and _has_parts(stored, x)]
    if is_split and any(itertools.starmap(_are_two_operands, itertools.combinations(finished, 2))):
        case.leave_open(store.place, "a function that is not linear is applied to each part")
    for read in (each for each in stored.operands if each.is_addend and not each.is_summed):
        if is_split or result is not None or read.chosen.variables:
            _check_addend(stored, read, result)


def _are_two_operands(a: Pass, b: Pass) -> bool:
    return a.read.base is not b.read.base or (a.index == b.index and a.read.offset != b.read.offset)


def _has_parts(stored: Stored, each: Pass) -> bool:
    """Not under a test such as `SPLIT_K == 1`."""
    counts = (x.extent for x in stored.inner(each.index) if x.op == "pid" and x.extent)
    is_alone = all_of(sym.at_most(x, 1) for x in counts)
    return is_alone is TRUE or not stored.case.prover.proves(is_alone, each.read.guard, effort=0)


def check_copies_of_product(stored: Stored) -> None:
    """Each slot of a workspace has a part of its own, and not the whole product."""
    reads = [each for each in stored.operands if each.is_multiplied]
    used = {x for each in stored.operands for x in each.offset.variables}
    used |= {x for each in reads for x in each.guard.variables}
    if reads and any(x.variables and used.isdisjoint(x.variables) for x, _ in axes_of(stored.out)):
        text = f"each place along an axis of {stored.store.base} gets the same product"
        stored.case.leave_open(stored.store.place, text)


def _check_programs(stored: Stored) -> None:
    """An axis of the grid that no address has would repeat the add."""
    case, store = stored.case, stored.store
    reads = [x for x in getattr(store.written, "reads", ()) if x.is_summed or not x.is_addend]
    used = store.offset.atoms.union(*(each.offset.atoms | each.guard.atoms for each in reads))
    for program in (x for x in store.variables if x.op == "pid" and x not in used):
        ends = (ZERO, (program.extent or ZERO) - 1)
        if any(case.prover.proves(sym.equal(program.term, x), store.guard, 0) for x in ends):
            continue
        is_sure = program not in store.guard.atoms and "repeated-reduction" in case.kinds
        is_later = store.guard & sym.at_most(1, program.term)
        if is_sure and (found := case.refutation(is_later, at_any_size=False)):
            message = f"Each {program} adds the same to {store.base} again."
            case.report("repeated-reduction", store.place, message, found[0], found[1].sizes, _ONCE)
        else:
            case.leave_open(store.place, f"several programs may add the same to {store.base}")


def _check_repeats(stored: Stored) -> None:
    """No other add has the same value, and none comes back to an element with it."""
    case, store, out = stored.case, stored.store, axes_of(stored.out)
    others = (x for x in case.trace.accesses if x.adds and x is not store)
    twins = (x for x in others if (x.offset, x.written) == (store.offset, store.written))
    is_repeated = not all(case.prover.proves(~x.guard, store.guard) for x in twins)
    is_elementwise = all(axes_of(x) == out and not y.is_summed for y, x in stored.operands.items())
    if is_elementwise and stored.operands and not is_data(store.offset):
        pieces = _pieces(stored, [x for x, _ in out], store.guard)
        is_repeated |= pieces is None or not is_once(pieces, case.prover, effort=1)
    if is_repeated:
        case.leave_open(store.place, f"the same may be added to {store.base} twice")


def _pieces(stored: Stored, indices: list[Term], guard: Cond, *inner: Atom) -> list[Piece] | None:
    """For any values of these indices, as far as no data decide."""
    targets = (_target(at).term for at in range(len(indices)))
    tests = all_of(x for x in guard.conjuncts if not is_data(x))
    variables = dict.fromkeys([*stored.store.variables, *inner])
    return solved(zip(indices, targets, strict=True), tests, variables, stored.case.prover)


def _target(at: int) -> Atom:
    return atom("element", name=f"index{at}")


def _is_added_once(stored: Stored, each: Pass) -> bool:
    """To each element, where data say which that is: they are told apart by the table's entry."""
    if is_data(each.index) or is_data(each.guard):
        return True  # then the data say what is summed
    loads = (x for x in sorted(stored.store.offset.leaves) if x.op == "load")
    entries = [x for load in loads for x in load.args if not is_data(x)]
    operand = stored.operands[each.read]
    places = (without_data(x) for y in (stored.out, operand) for x, _ in axes_of(y))
    indices = [x for x in dict.fromkeys([*entries, *places]) if x.variables]
    pieces = _pieces(stored, indices, stored.store.guard & each.guard, *each.variables)
    if pieces is None or not is_once(pieces, prover := stored.case.prover, effort=1):
        return False
    if not (each.index.has("pid") and each.index in indices):
        return True
    # An element that gets the first part gets them all.
    k, depth = (
        _target(indices.index(each.index)),
        next(size for x, size in axes_of(operand) if x == each.index),
    )
    is_begun = sym.Substitution({k: ZERO})(any_of(map(reached, pieces)))
    return covers(pieces, prover, is_begun & sym.within(k.term, depth), effort=1)


def _check_addend(stored: Stored, read: Read, result: Result | None) -> None:
    """Exactly one part of each result has it."""
    case, store = stored.case, stored.store
    own = all_of(x for x in read.guard.conjuncts if x.variables and not lanes_in(x))
    for is_first in (sym.equal(each.skipped, 0) for each in case.trace.shares):
        if case.prover.proves((own & is_first) | (~own & ~is_first), store.guard):
            return
    if result is not None:
        equations = zip((x for _, x in result), any_index(size for size, _ in result), strict=True)
        pieces = solved(equations, store.guard & own, store.variables, case.prover)
        if pieces and is_once(pieces, case.prover, 1) and covers(pieces, case.prover, effort=1):
            return
    elif (ids := {x for x in own.variables if x.op == "pid"} - store.offset.variables) and all(
        case.prover.proves(sym.equal(each.term, 0), own, effort=0) for each in ids
    ):
        return
    is_sure = result is not None and not read.is_scaled and "repeated-reduction" in case.kinds
    is_sure &= read.offset.variables <= store.offset.variables  # or else each adds another
    if is_sure and store.adds and (sizes := _with_two_parts(stored, store.guard & own)):
        message = f"Each part of the product adds {read.base} to {store.base} again."
        case.report("repeated-reduction", read.place, message, case.samples, sizes, _ONCE)
    else:
        case.leave_open(
            read.place, f"it is not proved that one part of the product adds {read.base}"
        )


def _with_two_parts(stored: Stored, guard: Cond) -> Sizes | None:
    case, store = stored.case, stored.store
    if not case.samples.may_choose(guard, store.offset, *store.variables):
        return None
    with contextlib.suppress(NoValue, TooLarge):
        for sizes in small_instances(case.samples, store.variables, []):
            case.prover.budget.spend(UNITS_AN_INSTANCE)
            offsets = every_point(case.samples, sizes, store.variables, guard).values(store.offset)
            if len(np.unique(offsets)) < len(offsets):
                return sizes
    return None
