"""Numbers stay within their limits: the grid within CUDA's, integers within their types."""

from __future__ import annotations

import itertools
import math

from ..._base.errors import listed
from ..._families.records import GRID_LIMITS
from ..host.launch import LARGEST_BLOCK
from ..kernel.blocks import UINT32, fits
from ..kernel.trace import Access
from ..reading.values import Place
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ZERO, Atom, Cond, Term, all_of, product
from .bounds import placed
from .case import Case
from .groups import is_as_large_in_sample
from .layout import Axis, indices, is_data, is_switch, span, without_data
from .samples import Samples, Sizes
from .witnesses import Point

_USUAL_BITS = 16
_INT32 = 2**31
_CAST = "Cast an operand of this operation with .to(tl.int64). A cast of its result is too late."


def check_grid(case: Case) -> None:
    place = case.launch.place
    if case.launch.is_for_amd:
        return case.assume("the grid is within the limits of AMD's GPUs")
    for axis, (side, limit) in enumerate(zip(case.launch.grid, GRID_LIMITS, strict=True)):
        if "grid-limit" not in case.kinds or case.is_reported("grid-limit", place):
            break
        if (
            side.low <= limit < side.high
            and not side.has("size")
            and not case.prover.proves(sym.at_most(side, limit), effort=0)
        ):
            case.assume(f"axis {axis} of the grid is at most {limit:,}")
            continue
        outcome = case.decide(sym.at_most(side, limit), case.has_programs)  # or Triton skips it
        if isinstance(outcome, tuple):
            samples, (sizes, evaluate) = outcome
            message = f"Axis {axis} of the grid is {evaluate(side):,}, and CUDA allows {limit:,}."
            fix = "Put the count that can be large on axis 0, or assert a bound on it."
            case.report("grid-limit", place, message, samples, sizes, fix)
        elif not (
            outcome or case.prover.proves(sym.at_most(side, limit), all_of(case.trace.compiles))
        ):
            case.leave_open(
                place, f"it is not proved that axis {axis} of the grid is at most {limit:,}"
            )
    return None


def check_divisions(case: Case) -> None:
    """The other rules take the divisors in an address to be positive."""
    nodes = (x for each in case.trace.accesses for x in (each.offset, each.guard, *each.variables))
    used = frozenset[Atom]().union(*(each.atoms for each in nodes))
    for dividend, divisor, result, guard, place in case.trace.divisions:
        own = result.operands - divisor.operands - result.leaves
        if (own and used.isdisjoint(own)) or case.prover.proves(
            sym.at_most(1, divisor), guard & case.has_programs, effort=2
        ):
            continue
        is_zero = guard & sym.equal(divisor, 0)
        if case.samples.may_choose(dividend):  # Triton does not compile a constant 0 // 0
            is_zero &= ~sym.equal(dividend, 0)
        if "division-by-zero" in case.kinds and (found := case.refutation(is_zero)):
            fix = "Launch no more programs than there are tiles, or return before this."
            case.report(
                "division-by-zero", place, "The divisor is 0.", found[0], found[1].sizes, fix
            )
        else:
            case.leave_open(place, "it is not proved that this divisor is positive")


def check_overflows(case: Case) -> None:
    reported: dict[Place, tuple[Term, int]] = {}
    is_sought = "overflow" in case.kinds
    # A project that rules out tensors of gigabytes has not ruled out a cast to 8 or 16 bits.
    for value, bits, when, place in (x for x in case.trace.overflows if is_sought or x.bits < 32):
        if place in reported or case.is_reported("overflow", place):
            continue
        name = "uint32" if bits == UINT32 else f"int{bits}"
        when = all_of(each for each in when.conjuncts if not is_switch(each))
        # What is worked out from a value that has wrapped round is no finding of its own.
        earlier = (x for x in reported.values() if any(x[0] in y.args for y in value.operands))
        when &= all_of(itertools.starmap(fits, earlier))
        if is_data(value) or is_data(when) or (value.atom and is_data(value.atom.extent or ZERO)):
            outcome: bool | tuple[Samples, Point] = _fits_with_data(case, value, bits, when)
        else:
            claim = fits(value, bits)
            outcome = (
                case.prover.proves(claim, when, effort=0)
                or _is_in_small_tensor(case, value, bits, when)
                or case.decide(claim, when & _can_launch(case))
            )
        if isinstance(outcome, tuple) and is_sought:
            samples, (sizes, evaluate) = outcome
            message = f"Arithmetic from here reaches {evaluate(value):,}, which overflows {name}"
            message += f", {_largest(samples, sizes)}."
            codes = {x.name: case.launch.tensors[x].dtype.code.atom for x in case.launch.tables}
            if narrowed := [table for table, code in codes.items() if code in when.inputs]:
                message += f" The wrapper lets {listed(narrowed)} be int32."
            case.report("overflow", place, message, samples, sizes, _CAST)
            reported[place] = value, bits
        elif outcome is not True:
            case.leave_open(place, f"it is not proved that this fits in {name}")
    if is_sought and not reported:
        _check_other_overflows(case)


def _check_other_overflows(case: Case) -> None:
    """None is reported, since a hash or a seed may be meant to wrap round."""
    for value, bits, when, place in case.trace.other_overflows:
        if not case.prover.proves(fits(value, bits), when & _can_launch(case), effort=2):
            return case.leave_open(place, "it is not proved that this integer fits in its type")
    return None


def _can_launch(case: Case) -> Cond:
    """Nothing overflows in a launch that CUDA refuses, or with a block that Triton does."""
    tests = [sym.at_most(*pair) for pair in zip(case.launch.grid, GRID_LIMITS, strict=True)]
    for access in case.trace.accesses:
        block = product(x.extent for x in access.variables if x.op == "lane" and x.extent)
        is_compiled = access.guard.uniform_part
        tests.append(~is_compiled | sym.at_most(block, LARGEST_BLOCK))
    return all_of(each for each in tests if case.samples.may_choose(each))


def _is_in_small_tensor(case: Case, value: Term, bits: int, when: Cond) -> bool:
    """Whether it is an offset within a tensor that the wrapper has found to be small enough."""
    bases = dict.fromkeys(x.base for x in case.trace.accesses if x.offset == value)
    return not value.has("unknown") and any(
        case.prover.proves(fits(span(axes) - 1, bits), when.uniform_part, effort=0)
        and placed(case, axes, [(value, when)])
        for axes in map(case.axes, bases)
    )


def _fits_with_data(case: Case, value: Term, bits: int, when: Cond) -> bool:
    """A loaded index is taken to be in range. That bounds it, but not its product with a stride."""
    lengths = (x.term for x in sorted(when.operands - value.operands) if x.op == "load")
    when &= all_of(sym.within(each, _INT32 // 2 + 1) for each in lengths)
    if case.prover.proves(fits(value, bits), when, effort=0):
        return True
    if bits < 32:  # a byte times a constexpr is still a byte
        return False
    if case.launch.most_elements > _INT32 and not is_as_large_in_sample(case, value):
        for access in case.trace.accesses:
            if _is_scaled_in(case, value, access):
                return False
    case.assume("the indices and lengths that are loaded do not overflow")
    return True


def _is_scaled_in(case: Case, value: Term, access: Access) -> bool:
    """Whether it is a part of this offset that may be as large as the tensor."""
    axes, offset, loaded = case.axes(access.base), access.offset, value - without_data(value)
    if loaded == ZERO:
        is_scaled = value.variables <= offset.variables
    else:
        places = zip(indices(offset, [each.stride for each in axes]) or (), axes, strict=False)
        is_index = all(len(part) == 1 and abs(c) == 1 for part, c in loaded.parts.items()) or any(
            index - without_data(index) == loaded and axis.size.high <= _INT32
            for index, axis in places
        )
        is_scaled = not is_index and any(map(is_data, value.operands & offset.operands))
    return is_scaled and not case.prover.proves(sym.at_most(span(axes), _INT32), effort=0)


def _largest(samples: Samples, sizes: Sizes) -> str:
    evaluate = samples.at(sizes)
    counts = {base: math.prod(map(evaluate, each.shape)) for base, each in samples.tensors.items()}
    if not counts:
        return "at these sizes"
    spans = {
        base: evaluate(span(map(Axis, x.shape, x.strides))) for base, x in samples.tensors.items()
    }
    verb, counts = (
        ("spans", spans) if max(spans.values()) > max(counts.values()) else ("has", counts)
    )
    base = max(counts, key=lambda each: counts[each])
    if counts[base] < LARGEST_BLOCK:  # so numbers cause it, or a tensor of unknown shape
        return "at these sizes"
    bits = samples.tensors[base].dtype.bits
    size = f"{counts[base] * (bits or _USUAL_BITS) / 8e9:.3g} GB"
    size += "" if bits else f" in {_USUAL_BITS} bits"
    return f"once {base} {verb} {counts[base]:,} elements ({size})"
