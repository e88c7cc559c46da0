"""Loads that cannot be meant: of another tile, of one place only, or transposed."""

from __future__ import annotations

import itertools

from ..kernel.blocks import Read
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, ZERO, Atom, Term, all_of, any_of, inputs_of
from .bounds import Placed
from .groups import stays_in_first_group
from .layout import (
    indices,
    is_data,
    is_switch,
    lanes_in,
    masked_ranges,
    without_data,
    without_lanes,
)
from .samples import Samples
from .stored import Along, Stored, axes_of
from .witnesses import Point

_OWN_INDEX = "Load with the indices that the store uses."
_RESET = "An earlier tile's product is still in the accumulator. Zero it for each tile."
_OWN_STRIDES = "Multiply each index by the stride of its own axis."


def check_tiles(stored: Stored) -> None:
    for read in (each for each in stored.unplaced if not each.offset.has("unknown")):
        _check_unravelled(stored, read)
    for read in stored.operands:
        for check in (_check_moves, _check_tile, _check_orientation, _check_joined):
            check(stored, read)
        if (
            read.is_multiplied
            and stored.is_joined(read)
            and not stored.case.has_fault_at(read.place)
        ):
            _check_advance(stored, read)


def _check_advance(stored: Stored, read: Read) -> None:
    """An operand that starts at its mask's index along an axis moves on along that axis."""
    case, tensor = stored.case, stored.case.launch.tensors[read.base]
    loops = [each for each in stored.inner(read.offset) if each.op == "counter"]
    if is_data(read.offset) or case.launch.has_assumed_strides(read.base):
        return
    at_first = sym.Substitution(dict.fromkeys(loops, ZERO))
    first = indices(at_first(read.offset), tensor.strides) or ()
    for index, size in masked_ranges(read.guard):
        for start, own, stride in zip(first, tensor.shape, tensor.strides, strict=False):
            if (start, own) != (at_first(index), size) or start == index:
                continue
            wanted = at_first(read.offset) + (index - start) * stride
            fault = read.guard & stored.store.guard & ~sym.equal(read.offset, wanted)
            if found := case.refutation(fault, at_any_size=False):
                samples, (sizes, evaluate) = found
                message = f"For index {evaluate(index):,} of the sum, this loads {read.base} + "
                message += f"{evaluate(read.offset):,} in place of {evaluate(wanted):,}."
                case.report("wrong-operand-tile", read.place, message, samples, sizes, _OWN_STRIDES)
                return


def _check_unravelled(stored: Stored, read: Read) -> None:
    """A wrong stride may keep a load within its tensor, and still take another row or batch."""
    case, store = stored.case, stored.store
    axes, out = case.axes(read.base), case.axes(store.base)
    is_alike = [x.size for x in axes] == [x.size for x in out]
    is_alike &= _moving(read.offset) == _moving(store.offset) and not read.is_summed
    is_shift = axes == out and (read.offset - store.offset).is_uniform
    is_guess = {read.base, store.base} & case.launch.guessed
    if is_guess or is_shift or not (is_alike or read.is_multiplied) or not (axes[1:] and out[1:]):
        return
    (size, stride), (out_size, out_stride) = axes[0], out[0]
    if size != out_size or [x.size for x in axes].count(size) > 1:
        return
    index, wanted = sym.div(read.offset, stride), sym.div(store.offset, out_stride)
    guard = read.guard & store.guard & case.defined(read.offset, store.offset)
    is_outermost = all_of(sym.below(x.stride, y[0].stride) for y in (axes, out) for x in y[1:])
    fault = guard & is_outermost & sym.within(index, size) & sym.below(index + 1, wanted)
    is_outside = any(each.line == read.place.line for each in case.findings)
    if not is_outside and (found := case.refutation(fault, at_any_size=False)):
        _report_tile(stored, read, index, wanted, found)


def _check_joined(stored: Stored, read: Read) -> None:
    """Where only one of a load and its store runs across the rows of its tensor."""
    case, store, out, where = stored.case, stored.store, stored.out, stored.operands[read]
    if _is_permuted(where, out) and not read.is_summed:
        case.leave_open(store.place, f"this store has the axes of {store.base} in another order")
    if stored.inner(read.offset) and _has_other_layout(stored, read):
        case.leave_open(read.place, f"this reads {read.base} with its axes in another order")
    is_joined = len(where.axes) < len(out.axes) and not read.is_summed
    is_alike = case.launch.tensors[read.base].shape == case.launch.tensors[store.base].shape
    is_shift = (read.offset - store.offset).is_uniform
    if is_joined and is_alike and not is_shift and _moving(read.offset) == _moving(store.offset):
        _check_unravelled(stored, read)
        case.leave_open(read.place, f"it is not known which part of {read.base} this loads")


def _has_other_layout(stored: Stored, read: Read) -> bool:
    """Whether the output's lanes go through a workspace by no stride of its."""
    tensor = stored.case.launch.tensors[read.base]
    is_joined = stored.is_joined(read) and tensor.storage.is_new
    lanes = lanes_in(stored.store.offset) & {*read.offset.args}
    return is_joined and any(read.offset.coefficient(x) not in tensor.strides for x in lanes)


def _is_permuted(where: Placed, out: Placed) -> bool:
    """Whether the store joins two axes of the operand, with the outer one inside."""
    pairs = itertools.pairwise(zip(where.axes, where.places[0], strict=True))
    return any(
        axis.size == rows.size * cols.size and place == j * rows.size + i != i * cols.size + j
        for (rows, i), (cols, j) in pairs
        for axis, place in zip(out.axes, out.places[0], strict=True)
    )


def _moving(offset: Term) -> set[Atom]:
    return {each for each in offset.args if each.variables}


def _report_tile(
    stored: Stored, read: Read, index: Term, wanted: Term, found: tuple[Samples, Point]
) -> None:
    samples, (sizes, evaluate) = found
    message = f"For index {evaluate(wanted):,} of {stored.store.base}, "
    message += f"this loads index {evaluate(index):,} of {read.base}."
    fix = _RESET if read.kept_by else _OWN_INDEX
    stored.case.report("wrong-operand-tile", read.place, message, samples, sizes, fix)


def _check_moves(stored: Stored, read: Read) -> None:
    """An axis that the output or another operand goes along is not read at one place only."""
    case, store, out, operands = stored.case, stored.store, stored.out, stored.operands
    where, doubt = operands[read], f"it is not proved that this load moves along {read.base}"
    others = [out, *(each for other, each in operands.items() if other.base is not read.base)]
    uses = {pair: None for x in others for pair in zip(x.axes, x.places[0], strict=True)}
    pids = (x for x in sorted(store.offset.variables) if x.op == "pid")
    in_grid = {x.extent for x in pids}  # where the output has no such axis, as under a table
    in_mask = {
        x for index, x in masked_ranges(read.guard) if not index.variables <= read.offset.variables
    }
    tensor = case.launch.tensors[read.base]
    rows = zip(tensor.shape, indices(read.offset, tensor.strides) or (), strict=False)
    is_joined = stored.is_joined(read) and read.offset.has("pid")
    counted = in_grid | {bound for _, bound in masked_ranges(read.guard)}
    if is_joined and any(index == ZERO and size.atom and size in counted for size, index in rows):
        case.leave_open(read.place, doubt)
    masks = (x for x in read.guard.conjuncts if x not in read.chosen.conjuncts and not is_data(x))
    lost = lanes_in(all_of(masks)) & store.element_variables - read.offset.variables
    if lost and read.is_multiplied and not lanes_in(read.offset) & store.element_variables:
        case.leave_open(read.place, doubt)
    has_siblings = stored.siblings(read)
    for (size, stride), index in zip(where.axes, where.places[0], strict=True):
        moving = [x for axis, x in uses if axis.size == size and x.variables and not is_data(x)]
        is_of_groups = read.is_multiplied and stays_in_first_group(case, read.base, size)
        if not (size.inputs or is_of_groups) or stride == ZERO or index in moving or is_data(index):
            continue
        has_partner = moving or is_of_groups or (index == ZERO and size in in_grid | in_mask)
        if not has_partner:  # but another axis may be a multiple of it: heads that share, or scales
            is_shared = size.atom and any(size.inputs < x.size.inputs for x in out.axes)
            is_shared = is_shared or any(
                size.inputs == x.size.inputs and at.variables for x, at in uses
            )
            if index == ZERO and is_shared and not has_siblings:
                case.leave_open(read.place, doubt)
            continue
        is_other_id = index.atom and index.atom.op == "pid" and size.inputs.isdisjoint(index.inputs)
        lacks_loop = is_other_id and all(x.has("counter") for x in moving)
        is_stuck = index == ZERO and not case.prover.proves(sym.at_most(size, 1), effort=0)
        lacks_lanes = index.variables and not lanes_in(index) and all(map(lanes_in, moving))
        tests = (x for x in (store.guard & read.guard).conjuncts if not is_switch(x))
        fault = all_of(tests) & sym.at_most(2, size)
        is_sure = is_stuck and not has_siblings and not _is_computed(stored, read)
        # One that is passed twice may only stand in for an optional tensor.
        is_sure &= sum(x.storage is tensor.storage for x in case.launch.tensors.values()) == 1
        if is_sure and (found := case.refutation(fault, at_any_size=False)):
            samples, (sizes, evaluate) = found
            message = (
                f"This loads only index 0 of the {evaluate(size):,} along an axis of {read.base}."
            )
            case.report("wrong-operand-tile", read.place, message, samples, sizes, _OWN_INDEX)
        elif is_stuck or lacks_loop or (read.is_multiplied and lacks_lanes):
            case.leave_open(read.place, doubt)


def _is_computed(stored: Stored, read: Read) -> bool:
    """Whether its offset has a part that was not followed, as after `row * n + tl.argmax(x)`."""
    loads = (each for each in read.offset.leaves if each.op == "load")
    return any(each.name not in stored.case.trace.loaded for each in loads)


def _check_tile(stored: Stored, read: Read) -> None:
    """An axis that the operand shares with the output has the output's index."""
    if _is_computed(stored, read):
        return None
    case, out = stored.case, axes_of(stored.out)
    where, guard = stored.operands[read], stored.store.guard & read.guard
    siblings = [stored.operands[each] for each in stored.siblings(read)]
    for at, (index, size) in enumerate(axes_of(where)):
        alike = [x.index for x in out if x.size == size and not is_data(x.index)]
        partners = [each for each in alike if lanes_in(each) == lanes_in(index)]
        partners = partners or [each for each in alike if lanes_in(each) & lanes_in(index)]
        if is_data(index) or stored.inner(index) or index in partners:
            continue
        if index.is_uniform and (index.args or all(each.is_uniform for each in partners)):
            continue  # as the last row, or the two parts of a complex number
        if stored.is_within_chunk(Along(index, size)):
            continue
        if not partners:  # the block may be transposed, or broadcast along the wrong axis
            across = (x for x in alike if lanes_in(x) and without_lanes(x) == without_lanes(index))
            other = next(across, None) if lanes_in(index) else None
            if other and (
                found := case.refutation(guard & ~sym.equal(index, other), at_any_size=False)
            ):
                return _report_tile(stored, read, index, other, found)
            continue
        is_by_number = any(
            x.name in case.launch.numbers for x in index.inputs - inputs_of(partners)
        )
        if is_by_number or size - 1 - index in partners:  # it is rolled or flipped
            continue
        is_shift = any((index - each).is_uniform for each in partners)
        has_others = any(x.axes != where.axes or x.places[0][at] != index for x in siblings)
        if not read.is_multiplied and (is_shift or has_others or not size.inputs):
            continue
        starts = (without_lanes(x) for x, _ in out if x not in alike and lanes_in(x))
        is_telling = read.is_multiplied or index.variables < partners[0].variables
        is_telling |= without_lanes(index) in starts  # it has the tile of another axis
        if not is_telling or any(case.prover.proves(sym.equal(index, x), guard) for x in partners):
            continue
        follows = any_of(sym.equal(index, each) for each in partners)
        extent = next((each.extent for each in lanes_in(index) if each.extent), ONE)
        is_other_tile = sym.equal(sym.mod(index - partners[0], extent), 0)
        if found := case.refutation(
            guard & ~follows & is_other_tile & case.defined(guard, follows)
        ):
            return _report_tile(stored, read, index, partners[0], found)
    return None


def _check_orientation(stored: Stored, read: Read) -> None:
    """An operand of a product is not transposed, in its block or in memory."""
    case, store, where = stored.case, stored.store, stored.operands[read]
    if not read.is_multiplied or read.kept_by:
        return
    doubt = f"it is not proved that this load has the axes of {read.base} the right way round"
    for index in map(without_data, where.places[0]):
        inner = index.variables - store.element_variables
        for lane in lanes_in(index) & store.element_variables:
            step = index.coefficient(lane) * (lane.extent or ONE)
            if any(x.op == "counter" and index.coefficient(x) == step for x in inner):
                return case.leave_open(read.place, doubt)  # it adds up different tiles
    axes = case.axes(read.base)
    if stored.is_joined(read) and len(axes) > 1 and read.base not in case.launch.inferred:
        (rows, _), (cols, _) = axes[-2:]
        steps = {where.places[0][-1].coefficient(each) for each in lanes_in(read.offset)}
        if rows != cols and rows.inputs and steps == {ONE, rows}:
            is_dense = not case.launch.has_assumed_strides(read.base)
            fault = read.guard & store.guard & sym.at_most(2, rows) & sym.below(rows, cols)
            if is_dense and (found := case.refutation(fault, at_any_size=False)):
                message = f"This reads {read.base} with the strides of its transpose."
                samples, (sizes, _) = found
                return case.report(
                    "wrong-operand-tile", read.place, message, samples, sizes, _OWN_STRIDES
                )
            case.leave_open(read.place, doubt)
    return None
