"""Numbers stay within their limits: the grid within CUDA's, integers within their types."""

from __future__ import annotations

import math

from ..kernel.blocks import fits
from ..symbolic import arithmetic as sym
from ..symbolic.terms import Atom
from .case import Case
from .layout import is_data
from .samples import Samples, Sizes

_GRID_LIMITS = (2**31 - 1, 65_535, 65_535)
_USUAL_BITS = 16
_CAST = "Cast an operand of this operation with .to(tl.int64). A cast of its result is too late."


def check_grid(case: Case) -> None:
    place = case.launch.place
    for axis, (side, limit) in enumerate(zip(case.launch.grid, _GRID_LIMITS, strict=True)):
        if "grid-limit" not in case.kinds:
            return
        if (
            side.high > limit
            and side.has("opaque")
            and not case.prover.proves(sym.at_most(side, limit), effort=0)
        ):
            case.assume(f"axis {axis} of the grid is at most {limit:,}")
            continue
        outcome = case.decide(sym.at_most(side, limit))
        if isinstance(outcome, tuple):
            samples, (sizes, evaluate) = outcome
            message = f"Axis {axis} of the grid is {evaluate(side):,}, and CUDA allows {limit:,}."
            fix = "Put the count that can be large on axis 0, or assert a bound on it."
            case.report("grid-limit", place, message, samples, sizes, fix)
        elif not outcome:
            case.leave_open(
                place, f"it is not proved that axis {axis} of the grid is at most {limit:,}"
            )


def check_divisions(case: Case) -> None:
    """The other rules take the divisors in an address to be positive."""
    nodes = (x for each in case.trace.accesses for x in (each.offset, each.guard, *each.variables))
    used = frozenset[Atom]().union(*(each.atoms for each in nodes))
    for divisor, result, guard, place in case.trace.divisions:
        own = result.operands - divisor.operands - result.leaves
        if (own and used.isdisjoint(own)) or case.prover.proves(
            sym.at_most(1, divisor), guard, effort=2
        ):
            continue
        is_zero = guard & sym.equal(divisor, 0)
        if "division-by-zero" in case.kinds and (found := case.refutation(is_zero)):
            fix = "Launch no more programs than there are tiles, or return before this."
            case.report(
                "division-by-zero", place, "The divisor is 0.", found[0], found[1].sizes, fix
            )
        else:
            case.leave_open(place, "it is not proved that this divisor is positive")


def check_overflows(case: Case) -> None:
    reported = set()
    for value, bits, when, place in case.trace.overflows if "overflow" in case.kinds else ():
        if place in reported:
            continue
        if is_data(value) or (is_data(when) and not case.prover.proves(fits(value, bits), when, 0)):
            case.assume("offsets that depend on loaded values do not overflow")
            continue
        outcome = case.decide(fits(value, bits), when)
        if isinstance(outcome, tuple):
            samples, (sizes, evaluate) = outcome
            message = f"Arithmetic from here reaches {evaluate(value):,}, which overflows int{bits}"
            message += f", {_largest(samples, sizes)}."
            case.report("overflow", place, message, samples, sizes, _CAST)
        elif not outcome:
            case.leave_open(place, f"it is not proved that this fits in int{bits}")
        if outcome is not True:
            reported.add(place)


def _largest(samples: Samples, sizes: Sizes) -> str:
    evaluate = samples.at(sizes)
    counts = {base: math.prod(map(evaluate, each.shape)) for base, each in samples.tensors.items()}
    if not counts:
        return "at these sizes"
    base = max(counts, key=lambda each: counts[each])
    bits = samples.tensors[base].dtype.bits
    size = f"{counts[base] * (bits or _USUAL_BITS) / 8e9:.3g} GB"
    size += "" if bits else f" in {_USUAL_BITS} bits"
    return f"once {base} has {counts[base]:,} elements ({size})"
