"""No load or store is outside its tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..._base.errors import counted
from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, ZERO, Cond, Term, all_of
from .case import Case
from .layout import (
    Axis,
    Index,
    indices_under,
    is_data,
    is_masked_as_flat,
    is_switch,
    lanes_in,
    masked_ranges,
    natural_size,
    span,
    strides_in,
    without_data,
)
from .strides import check_strides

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
    found = [indices_under(guard, offset, axes) for offset, guard in uses]
    if None in found:
        return None
    places = [[*each] for each in found if each]
    for at in reversed(range(len(axes))):
        size, stride = axes[at]
        is_hidden = any(
            _would_hide(x[at - 1], x[at], guard) or _is_wrapped(x[at], size)
            for x, (_, guard) in zip(places, uses, strict=True)
        )
        can_join = at > 0 and axes[at - 1].stride == size * stride and not is_hidden
        is_flat = can_join and all(
            is_masked_as_flat(axes[at - 1], axes[at], x[at - 1 :], guard)
            for x, (_, guard) in zip(places, uses, strict=True)
        )
        if not is_flat and all(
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


def _is_wrapped(index: Term, size: Term) -> bool:
    """Whether it has data modulo the axis's size, and so is meant for any data."""
    return any(x.op == "mod" and x.args[1] == size and is_data(x) for x in index.operands)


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
    if _is_wrapped(index, size) and not case.prover.proves(sym.below(index, size), guard, 0):
        return False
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
    check_strides(case)


def _check(case: Case, access: Access, kind: str) -> None:
    base, uses, axes = access.base, [(access.offset, access.guard)], case.axes(access.base)
    tensor = case.launch.tensors[base]
    if base in case.launch.inferred and case.launch.is_listed(base):
        return None  # only the sample has its length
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


def _masked_lanes(fault: Cond) -> Cond | None:
    """Where a loaded index is its load's `other`, so that no data decide the fault."""
    choices = (x.args for x in sorted(fault.operands) if x.op == "where")
    masks = (~test for test, a, b in choices if is_data(a) and not (is_data(test) or is_data(b)))
    return next((x for x in masks if not is_data(sym.assuming([x], fault))), None)


def _may_have_more_axes(case: Case, access: Access) -> bool:
    """Not if a mask has the last size for the index whose elements are neighbours."""
    tensor, along = case.launch.tensors[access.base], case.along(access)
    is_last = bool(along[1:]) and along[-1] in masked_ranges(access.guard)
    has_more = len(strides_in(access.offset, access.guard)) > len(tensor.shape)
    return tensor.may_have_more_dimensions and has_more and not is_last


def _switched_on(guard: Cond) -> Cond:
    """In the first program, where data only switch it off. Later ones may be meant to be off."""
    switches = [each for each in guard.conjuncts if is_switch(each)]
    firsts = (sym.equal(x.term, 0) for each in switches for x in sorted(each.variables))
    return all_of([*(each for each in guard.conjuncts if each not in switches), *firsts])


def _refuted(case: Case, access: Access, kind: str) -> bool:
    axes, offset = case.axes(access.base), access.offset
    if _may_have_more_axes(case, access) or case.is_up_to_caller(access):
        return False
    guard = _switched_on(access.guard)
    fault = guard & ~sym.within(offset, span(axes)) & case.defined(offset, guard)
    if masked := _masked_lanes(fault):
        fault, offset = sym.assuming([masked], fault) & masked, sym.assuming([masked], offset)
    if not (found := case.refutation(fault)):
        return False
    samples, (sizes, evaluate) = found
    verb = "reads" if access.kind == "load" else "writes"
    extent = counted(evaluate(span(axes)), "element")
    message = f"This {verb} {access.base} + {evaluate(offset):,}, and {access.base} spans {extent}."
    case.report(kind, access.place, message, samples, sizes, _FIX)
    return True
