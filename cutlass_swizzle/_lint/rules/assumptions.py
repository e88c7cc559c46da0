"""Nothing is assumed of the caller that the code itself speaks against.

An unchecked tensor is taken to have the shape that the kernel's addresses need. Wrong addresses
would then only make for an odd assumption, such as an output that is N x M.
"""

from __future__ import annotations

import itertools

from ..host.tensors import Tensor
from ..kernel.trace import Access
from ..symbolic.terms import ONE, Term, inputs_of
from .case import Case
from .layout import (
    indices,
    is_data,
    is_stride,
    lanes_in,
    masked_ranges,
)


def check_assumptions(case: Case) -> None:
    launch = case.launch
    _check_loads_are_used(case)
    _check_signs(case)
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
        if is_resized and _lacks_loaded_index(case, access):
            case.leave_open(access.place, f"{name} may be meant to have an index that is loaded")


def _check_signs(case: Case) -> None:
    """A number that nothing compares is read as positive, as a count is. An offset need not be."""
    sizes = (x for each in case.samples.tensors.values() for x in each.shape)
    counts = inputs_of([*case.launch.grid, *sizes])

    def offsets_in(index: Term) -> list[str]:
        added = (x for x in index.args if (x,) in index.parts and x.op == "size" and x.low == 1)
        return [x.name for x in added if x.name in case.launch.numbers and x not in counts]

    for access in case.trace.accesses:
        for name in (x for index, _ in case.along(access) for x in offsets_in(index)):
            case.assume(f"{name} is positive")
        remainders = (x for x in sorted(access.offset.operands) if x.op == "mod" and x.variables)
        for name in (x for each in remainders for x in offsets_in(each.args[0])):
            case.leave_open(access.place, f"{name} may be negative, and Triton's % keeps the sign")


def _check_loads_are_used(case: Case) -> None:
    """An operand that reaches no store has been dropped, or lost by the reader."""
    accesses = case.trace.accesses
    for base, place in case.trace.bypassed.items():
        if all(each.base is not base for each in accesses):
            case.leave_open(place, f"{base} is used only under a test that no program passes")
    used = {x.base for each in accesses if each.written for x in each.written.reads}
    if None in case.tables:
        return  # an index may have been worked out from any of them
    for each in (x for x in accesses if x.kind == "load" and x.base not in used | case.tables):
        if not (case.launch.tensors[each.base].contents or case.gaps):
            case.leave_open(each.place, f"what is loaded from {each.base} reaches no store")


def _lacks_loaded_index(case: Case, access: Access) -> bool:
    """As `scale[token]` does beside `w[expert]`, which would need as many experts as tokens."""
    loads = (x for x in case.trace.accesses if x.kind == "load" and x.base in case.launch.resized)
    sizes = {size for each in loads for x, size in case.along(each) if x.atom and is_data(x)}
    return any(x.variables and not is_data(x) and size in sizes for x, size in case.along(access))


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
