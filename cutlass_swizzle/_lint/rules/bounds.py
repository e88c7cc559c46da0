"""No load or store is outside its tensor."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..._base.errors import counted
from ..._read.source import last_name
from ..kernel.trace import Access, Gap
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, ZERO, Cond, Term, all_of
from .case import Case
from .contract import by_tensor
from .layout import (
    Axis,
    Index,
    indices,
    is_data,
    lanes_in,
    natural_size,
    span,
    strides_in,
    without_data,
)

_DENSE = "Call .contiguous() on it, assert that it is contiguous, or pass its strides."
_OWN_STRIDES = "Address each tensor by its own strides, or assert that they are the same."
_MAY_COPY = re.compile("contiguous|guard")  # a decorator that makes the arguments contiguous
_FIX = "Mask each index by its own dimension, or launch no more programs than there are tiles."


class Placed(NamedTuple):
    """Offsets as indices that are within these axes, or that data decide."""

    axes: list[Axis]
    places: list[Index]


def placed(
    case: Case, axes: list[Axis], uses: Sequence[tuple[Term, Cond]], effort: int = 0
) -> Placed | None:
    """Axes that lie one within the other are joined where an offset runs across them."""
    used = {x for offset, _ in uses for x in offset.operands}
    axes = [x for x in axes if x.size != ONE or x.stride.atom in used] or [Axis(ONE, ONE)]
    found = [indices(offset, [each.stride for each in axes]) for offset, _ in uses]
    if None in found:
        return None
    places = [[*each] for each in found if each]
    for at in reversed(range(len(axes))):
        size, stride = axes[at]
        is_hidden = any(
            _would_hide(x[at - 1], x[at], guard) for x, (_, guard) in zip(places, uses, strict=True)
        )
        can_join = at > 0 and axes[at - 1].stride == size * stride and not is_hidden
        if all(
            _is_within(case, index[at], size, guard, 0 if can_join else effort)
            for index, (_, guard) in zip(places, uses, strict=True)
        ):
            continue
        if not can_join:
            return None
        axes[at - 1 : at + 1] = [Axis(axes[at - 1].size * size, stride)]
        for index in places:
            index[at - 1 : at + 1] = [sym.recombined(index[at - 1] * size + index[at])]
    return Placed(axes, [*map(tuple, places)])


def _would_hide(outer: Term, inner: Term, guard: Cond) -> bool:
    """Data excuse an index along their own axis only. A loaded index may run across several."""
    return not is_data(inner) and any(_is_up_to_data(each, guard) for each in (outer, inner))


def _is_up_to_data(index: Term, guard: Cond) -> bool:
    """Whether it is loaded, or goes up to a length that is."""
    return is_data(index) or (is_data(guard) and is_data(natural_size(index, guard) or ONE))


def _is_off_its_row(index: Term, size: Term, guard: Cond) -> bool:
    """Whether it has a part of another axis's index in it, as a wrong stride leaves."""
    spare = without_data(natural_size(index, guard) or ONE)
    return len(lanes_in(index)) > 1 or not spare.inputs <= size.inputs


def _is_within(case: Case, index: Term, size: Term, guard: Cond, effort: int) -> bool:
    if index.has("unknown"):
        return case.prover.proves(sym.within(index, size), guard, 0)
    if is_data(index):  # then only the rest of it can be checked: that it stops at some length
        rest = without_data(index)
        if all(c < 0 for c in index.parts.values()):
            return False
        return rest == ZERO or natural_size(rest, guard) is not None
    if _is_up_to_data(index, guard) and not _is_off_its_row(index, size, guard):
        return case.prover.proves(sym.at_most(0, index), guard, 0)
    return case.prover.proves(sym.within(index, size), guard, effort)


def check_bounds(case: Case) -> None:
    for access in case.trace.accesses:
        kind = "load-out-of-bounds" if access.kind == "load" else "store-out-of-bounds"
        if kind in case.kinds:
            _check(case, access, kind)
    if "not-contiguous" in case.kinds and case.is_whole and not _may_copy(case):
        _check_contiguity(case)
        _check_strides(case)
        _check_assumed_strides(case)


def _may_copy(case: Case) -> bool:
    decorators = (x for each in case.launch.place.source.definitions for x in each.decorator_list)
    return any(_MAY_COPY.search(last_name(getattr(each, "func", each))) for each in decorators)


def _check_strides(case: Case) -> None:
    accesses = by_tensor(case.trace.accesses)
    for base, owner, axis in case.launch.misaddressed:
        if owner not in accesses or base in case.launch.unchecked:
            continue
        access, (size, stride) = accesses[base][0], case.axes(base)[axis]
        index = sym.mod(sym.div(access.offset, stride), size)  # of a flat offset too
        if found := case.refutation(access.guard & sym.at_most(1, index)):
            samples, (sizes, evaluate) = found
            wider = enumerate(case.launch.tensors[owner].strides)
            message = f"This does not use the stride of {base} along axis {axis}, "
            message += f"so it goes wrong if {owner} is a slice of a wider tensor."
            case.report("not-contiguous", access.place, message, samples, sizes, _OWN_STRIDES)
            case.findings[-1].witness["strides"] = {
                owner.name: [evaluate(x) * (2 if at <= axis else 1) for at, x in wider]
            }


def _check_contiguity(case: Case) -> None:
    """Only where the wrapper sees to another input's strides, and so seems to have missed these."""
    launch, accesses = case.launch, by_tensor(case.trace.accesses)
    others = (
        launch.tensors[x]
        for x in accesses
        if not any(y.startswith(f"{x} ") for y in launch.assumed)
    )
    if not any(each.storage.origin == "given" and each.shape[1:] for each in others):
        return
    for base in launch.unchecked:
        access, shape = accesses[base][0], launch.tensors[base].shape
        is_wide = all_of(sym.at_most(2, size) for size in shape[-2:])
        if found := case.refutation(is_wide & access.guard, at_any_size=False):
            message = f"This ignores the strides of {base}, so a transposed one is misread."
            case.report("not-contiguous", access.place, message, found[0], found[1].sizes, _DENSE)


def _check_assumed_strides(case: Case) -> None:
    """Not of a whole input, nor as the one thing that a wrapper leaves to its caller."""
    launch, tables = case.launch, case.tables
    bases = {x for x in launch.restrided if launch.tensors[x].storage.origin == "given"} - tables
    is_only_one = len(bases) == 1 and not (launch.inferred | launch.resized) - tables
    for base in sorted(x for x in bases if launch.tensors[x].storage.name.isidentifier()):
        rank = launch.tensors[base].rank
        is_whole = base in launch.unchecked or (rank and any(x.is_flattened for x in rank.alike))
        is_shaped = rank and any(each.is_known for each in rank.alike)
        if ((is_only_one and is_shaped) or is_whole) and not any(
            x.kind == "not-contiguous" for x in case.findings
        ):
            text = f"it ignores a stride of {base}, which the wrapper does not check"
            case.gaps.append(Gap(launch.place, text))


def _check(case: Case, access: Access, kind: str) -> None:
    base, uses, axes = access.base, [(access.offset, access.guard)], case.axes(access.base)
    tensor = case.launch.tensors[base]
    if base in case.launch.inferred and not tensor.is_whole and not axes:
        return case.leave_open(
            access.place, f"neither the wrapper nor a mask gives the size of {base}"
        )
    found = placed(case, axes, uses)
    if not found and _refuted(case, access, kind):
        return None
    if not (found := found or placed(case, axes, uses, effort=2)):
        return case.leave_open(
            access.place, f"this {access.kind} is not proved to lie within {base}"
        )
    if is_data(access.offset) or not all(
        not is_data(access.guard)
        or case.prover.proves(sym.within(index, axis.size), access.guard, 0)
        for index, axis in zip(found.places[0], found.axes, strict=True)
    ):
        case.assume(f"the indices and lengths that are loaded keep addresses within {base}")
    return None


def _refuted(case: Case, access: Access, kind: str) -> bool:
    axes, offset = case.axes(access.base), access.offset
    is_loose = case.launch.tensors[access.base].may_have_more_dimensions
    if is_loose and len(strides_in(offset, access.guard)) > len(axes):
        return False
    if case.is_up_to_caller(access):
        return False
    fault = access.guard & ~sym.within(offset, span(axes)) & case.defined(offset, access.guard)
    if not (found := case.refutation(fault)):
        return False
    samples, (sizes, evaluate) = found
    verb = "reads" if access.kind == "load" else "writes"
    extent = counted(evaluate(span(axes)), "element")
    message = f"This {verb} {access.base} + {evaluate(offset):,}, and {access.base} spans {extent}."
    case.report(kind, access.place, message, samples, sizes, _FIX)
    return True
