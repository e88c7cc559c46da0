"""A mask leaves out of an operand nothing that is stored, and what it leaves out does no harm."""

from __future__ import annotations

import itertools

from ..kernel.blocks import Leak, Read
from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, Cond, all_of, any_of, inputs_of
from .case import Case
from .layout import is_data, is_switch, lanes_in
from .stored import Stored, axes_of, is_function_of

_MAY_MASK_TOO_MUCH = "it is not proved that this mask admits all that is stored"
_OWN_MASK = "Mask each index by its own dimension."
_NEUTRAL = "Load with other=-inf for a maximum, and other=inf for a minimum."
_ZERO_IT = "Before the sum, put 0 in those lanes with tl.where."


def check_masks(stored: Stored) -> None:
    for read in (each for each in stored.operands if each.is_multiplied and not each.kept_by):
        _check_rows(stored, read)


def check_admitted(stored: Stored) -> None:
    for read in (each for each in stored.operands if not each.kept_by):
        if not _admits_all(stored, read):
            stored.case.leave_open(read.place, _MAY_MASK_TOO_MUCH)
    _check_fills(stored)


def _check_rows(stored: Stored, read: Read) -> None:
    """No row of a product's operand is masked off where its results are stored."""
    case, store = stored.case, stored.store
    tests = [x for x in read.guard.conjuncts if not (is_data(x) or stored.inner(x))]
    numbers = case.launch.numbers.keys() - {
        x.name for y in case.samples.tensors.values() for x in inputs_of(y.shape)
    }
    mask = all_of(
        x
        for x in tests
        if lanes_in(x) and numbers.isdisjoint(y.name for y in x.args[0].args if x.op == ">=")
    )
    branch = all_of(x for x in tests if not lanes_in(x))
    axes = (
        x for x in axes_of(stored.operands[read]) if not (is_data(x.index) or stored.inner(x.index))
    )
    exists = all_of(sym.within(*each) for each in axes)  # a row that it lacks is padded with zeros
    outcome = case.decide(mask, store.guard & read.chosen & branch & exists)
    # A workspace may hold whole tiles, and `exists` says nothing of an axis that was joined.
    if stored.is_joined(read) and not case.launch.tensors[store.base].storage.is_returned:
        outcome = outcome is True
    if isinstance(outcome, tuple):
        samples, (sizes, _) = outcome
        message = f"This load's mask is false in a row or column that is stored to {store.base}."
        case.report("wrong-operand-tile", read.place, message, samples, sizes, _OWN_MASK)
    elif not outcome:
        case.leave_open(read.place, _MAY_MASK_TOO_MUCH)


def _admits_all(stored: Stored, read: Read) -> bool:
    """Of what is both stored and within its tensor. Another branch may load the rest."""
    siblings = [x for x in stored.siblings(read) if x.is_summed == read.is_summed]
    is_own = all(x in stored.coordinates or x.size == ONE for x in axes_of(stored.operands[read]))
    if not (read.is_summed or is_own) and any(each.offset != read.offset for each in siblings):
        return True  # as in a rotation, where each of them is for a part of the axis
    branches = (
        each for each in (read, *siblings) if each.chosen is not read.chosen or each is read
    )
    of_others = (x for x in stored.operands if (x.place, x.offset) == (read.place, read.offset))
    mask = any_of(_unexplained(stored, each) for each in (*branches, *of_others))
    axes = (x for x in axes_of(stored.operands[read]) if not stored.inner(x.index))
    choice = all_of(x for x in read.chosen.conjuncts if _is_meant(stored, read, x))
    given = stored.store.guard & choice & all_of(sym.within(*each) for each in axes)
    return stored.case.prover.proves(mask, given)


def _unexplained(stored: Stored, read: Read) -> Cond:
    """The tests on the element alone. Those on an index that is summed over are the sum's."""
    tests = (x for x in read.guard.conjuncts if x.variables and not stored.inner(x))
    is_of_a_part = read.is_addend and stored.store.adds  # and then `parts` has checked which
    own = (
        x
        for x in tests
        if x not in stored.store.guard.conjuncts and (lanes_in(x) or not is_of_a_part)
    )
    return all_of(x for x in own if not _is_meant(stored, read, x))


def _is_meant(stored: Stored, read: Read, test: Cond) -> bool:
    """Whether it is part of what is computed: of data, a diagonal, or a choice of elements."""
    if is_data(test) and lanes_in(test) and not is_switch(test):  # unless the store has its length
        loads = {x for x in test.args[0].args if x.op == "load"} if test.op == ">=" else set()
        return not (
            loads and loads <= stored.store.guard.operands and not any(map(lanes_in, loads))
        )
    if is_data(test) or len(lanes_in(test)) > 1 or not test.variables or _is_diagonal(stored, test):
        return True
    if stored.is_from_known_table(test) and not stored.store.guard.has("where"):
        return True  # a length that the output does not go by
    sizes = inputs_of(x for each in stored.case.samples.tensors.values() for x in each.shape)
    if test not in read.chosen.conjuncts:
        return not test.inputs - stored.store.offset.operands <= sizes  # less blocks and steps
    is_of_elements = is_function_of(test, [each.index for each in stored.coordinates])
    return bool(is_of_elements or lanes_in(test) or stored.has_diagonal)


def _is_diagonal(stored: Stored, test: Cond) -> bool:
    """As `key <= query`, where a program takes one query."""
    pairs = itertools.permutations((each.index for each in axes_of(stored.out)), 2)
    return test.op == ">=" and any(
        a.variables and b.variables and (test.args[0] - a + b).is_uniform for a, b in pairs
    )


def _check_fills(stored: Stored) -> None:
    """A branch that stores a constant takes no element that a `where` here would compute."""
    case, store = stored.case, stored.store
    reads = store.written.reads if store.written else ()
    tests = [{*each.chosen.conjuncts} for each in reads]
    chosen = all_of(x for x in set.intersection(*tests) if len(lanes_in(x)) > 1)
    if not (chosen.variables and chosen.variables <= store.element_variables):
        return
    for fill in case.trace.accesses:
        is_fill = fill.written and not fill.written.leaves and not is_data(fill.guard)
        is_twin = is_fill and (fill.base, fill.offset) == (store.base, store.offset)
        if is_twin and not case.prover.proves(~chosen, fill.guard):
            case.leave_open(fill.place, "this may fill elements that are to be computed")


def check_all_padding(case: Case) -> None:
    for store in case.trace.accesses if "padding-in-sum" in case.kinds else ():
        check_padding(case, store)


def check_padding(case: Case, store: Access) -> None:
    """A lane that its load's mask leaves out changes no sum, and no maximum."""
    leaks = store.written.leaks if store.written else ()
    for leak in sorted(leaks, key=lambda each: (each.place.line, each.when.serial)):
        if case.prover.proves(~leak.when, store.guard, effort=0):
            continue
        fault = store.guard & leak.when & case.defined(store.guard, leak.when)
        is_certain = leak.is_certain and not (leak.is_extreme and _may_cancel(case, leak))
        if is_certain and (found := case.refutation(fault, at_any_size=False)):
            samples, (sizes, _) = found
            message = "Lanes that a load's mask leaves out are not 0 here, and are summed."
            fix = _ZERO_IT
            if leak.is_extreme:
                message, fix = (
                    "A lane that a load's mask leaves out may be the result here.",
                    _NEUTRAL,
                )
            case.report("padding-in-sum", leak.place, message, samples, sizes, fix)
        elif not case.prover.proves(~leak.when, store.guard, effort=1):
            case.leave_open(
                leak.place, "it is not proved that masked lanes leave this result unchanged"
            )


def _may_cancel(case: Case, leak: Leak) -> bool:
    """A maximum that goes through `exp` or a clamp may be wrong, and the results still right."""
    leaks = (x for each in case.trace.accesses if each.written for x in each.written.leaks)
    return any(each.place == leak.place and not each.is_certain for each in leaks)
