"""Nothing is assumed of the caller that the code itself speaks against.

An unchecked tensor is taken to have the shape that the kernel's addresses need. Wrong addresses
would then only make for an odd assumption, such as an output that is N x M.
"""

from __future__ import annotations

import itertools

from ..host.tensors import Tensor, row_major
from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, ZERO, Term, all_of
from .case import Case
from .contract import by_tensor
from .following import is_read_whole
from .layout import (
    Axis,
    indices,
    is_data,
    is_from_data,
    is_stride,
    is_switch,
    lanes_in,
    masked_ranges,
    without_data,
)


def check_assumptions(case: Case) -> None:
    launch = case.launch
    _check_tables(case)
    _check_loads_are_used(case)
    _check_room(case)
    for access in case.trace.accesses:
        name, is_inferred = access.base, access.base in launch.inferred
        is_resized = access.base in launch.resized and not is_inferred
        if is_resized and (_is_transposed(case, access) or _is_stored_across(case, access)):
            text = f"the strides of {name} seem swapped, and the wrapper does not check its shape"
            case.leave_open(access.place, text)
        if (is_resized or is_inferred) and _stays_behind_mask(access):
            case.leave_open(access.place, f"this mask moves along {name}, and the address does not")
        if is_inferred and _has_odd_strides(launch.tensors[access.base], access):
            case.leave_open(access.place, f"it is not known that {name} has these strides")
        if is_resized and is_data(access.offset) and launch.tensors[name].shape[0] == ONE:
            case.leave_open(access.place, f"this uses only the first row of {name}")
        if _skips_valid_index(case, access):
            case.leave_open(access.place, f"a test of a loaded index skips a valid one of {name}")


def _check_tables(case: Case) -> None:
    """Loaded indices are taken to be right only if they are loaded from the right entries."""
    for base, accesses in by_tensor(case.trace.accesses).items():
        (size, *others), place = case.launch.tensors[base].shape or [ONE], accesses[0].place
        is_for_each = any((size - x).constant in (0, 1) and x.inputs for x in case.launch.grid)
        if (
            is_for_each
            and not others
            and all(x.kind == "load" and x.offset == ZERO for x in accesses)
        ):
            case.leave_open(place, f"it is not proved that this load moves along {base}")
    offsets = (x for each in case.trace.accesses for x in each.offset.leaves)
    used = {case.trace.loaded.get(each.name) for each in offsets}
    for base, accesses in by_tensor(case.trace.accesses).items():
        tensor = case.launch.tensors[base]
        places = [indices(each.offset, tensor.strides) for each in accesses]
        is_dense = tensor.strides == row_major(tensor.shape) and case.prover.budget.seeks_proof
        if (
            base in case.tables
            and is_dense
            and not is_read_whole(case, base, [Axis(tensor.numel, ONE)], 0)
        ):
            case.leave_open(accesses[0].place, f"this reads only a part of {base}")
        for at, size in enumerate(tensor.shape if base in used and tensor.shape[1:] else ()):
            if (
                size.inputs
                and size in case.launch.grid
                and all(x and x[at] == ZERO for x in places)
            ):
                case.leave_open(
                    accesses[0].place, f"it is not proved that this load moves along {base}"
                )
    for access in case.trace.accesses:
        for _, length in masked_ranges(access.guard):
            loads = {length.parts.get((x,)): x for x in length.args if x.op == "load"}
            tables = {case.trace.loaded.get(each.name) for each in loads.values()}
            if loads.keys() == {1, -1} and len(tables) == 1 and None not in tables:
                step = loads[1].args[0] - loads[-1].args[0]
                if step == ZERO or not step.is_uniform:
                    case.leave_open(access.place, "this length is not of two adjacent offsets")
                    return


def _check_loads_are_used(case: Case) -> None:
    """An operand that reaches no store has been dropped, or lost by the reader."""
    accesses = case.trace.accesses
    used = {x.base for each in accesses if each.written for x in each.written.reads}
    if any(is_data(each.offset) or is_data(each.guard) for each in accesses):
        return  # an index may have been worked out from any of them
    for each in (x for x in accesses if x.kind == "load" and x.base not in used):
        if not (case.launch.tensors[each.base].contents or case.gaps):
            case.leave_open(each.place, f"what is loaded from {each.base} reaches no store")


def _check_room(case: Case) -> None:
    """A loaded index that is in range for an input is so for the wrapper's own tensor too."""
    given: dict[Term, Term] = {}
    for access in sorted(case.trace.accesses, key=lambda each: each.kind != "load"):
        tensor = case.launch.tensors[access.base]
        for index, size in zip(
            indices(access.offset, tensor.strides) or (), tensor.shape, strict=False
        ):
            if is_data(index) and not (
                tensor.storage.is_new or is_from_data(size) or access.base in case.launch.inferred
            ):
                given.setdefault(index, size)
            elif (
                tensor.storage.is_new
                and index in given
                and not case.prover.proves(sym.at_most(given[index], size), effort=0)
            ):
                case.leave_open(access.place, f"{access.base} may have fewer rows than its input")


def _is_transposed(case: Case, access: Access) -> bool:
    """Whether it has two sizes in an order that the checked tensors have only the other way."""
    launch = case.launch
    guessed = launch.resized | launch.inferred
    checked = (x for base, x in launch.tensors.items() if base not in guessed)
    orders = {pair for each in checked for pair in itertools.combinations(each.shape, 2)}
    pairs = itertools.combinations(launch.tensors[access.base].shape, 2)
    return any(
        a.inputs and b.inputs and (b, a) in orders and (a, b) not in orders for a, b in pairs
    )


def _is_stored_across(case: Case, access: Access) -> bool:
    """Whether a block's rows go along a later axis of the tensor than its columns."""
    places = indices(access.offset, case.launch.tensors[access.base].strides) or ()
    axes = [x.name for index in places for x in lanes_in(index) if len(lanes_in(index)) == 1]
    return access.kind != "load" and axes != sorted(axes, reverse=True)


def _has_odd_strides(tensor: Tensor, access: Access) -> bool:
    """One is negative, or some are its own and some another tensor's."""
    strides = (x for each in tensor.strides for x in each.inputs if is_stride(x))
    owners = {each.name.rpartition(".stride(")[0] for each in strides}
    is_mixed = tensor.storage.name in owners and len(owners) > 1
    return is_mixed or (any(x.high < 0 for x in tensor.strides) and not is_data(access.offset))


def _stays_behind_mask(access: Access) -> bool:
    """As in `tl.load(bias + lanes, mask=first + lanes < n)`."""
    return any(
        lanes_in(index) & access.offset.variables and not index.variables <= access.offset.variables
        for index, bound in masked_ranges(access.guard)
        if bound.is_uniform
    )


def _skips_valid_index(case: Case, access: Access) -> bool:
    """`slot < 0` marks padding. `slot <= 0` may as well be a slip that loses row 0."""
    places = indices(access.offset, case.launch.tensors[access.base].strides) or ()
    for index in filter(is_data, places):
        loaded = index - without_data(index)
        own = (x for x in access.guard.conjuncts if is_switch(x) and x.operands == loaded.operands)
        # An upper bound may be the axis's size.
        tests = all_of(
            x for x in own if x.op != ">=" or x.args[0].coefficient(x.args[0].args[0]).low > 0
        )
        is_valid = sym.at_most(0, loaded + min(index.offset, 0))
        if loaded.atom and not case.prover.proves(tests, is_valid, effort=0):
            return True
    return False
