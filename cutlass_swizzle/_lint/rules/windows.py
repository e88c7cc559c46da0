"""A convolution or a pooling, whose strided windows need not take every element of its input.

input    . . x x x x x x x . .     padded by 2 on each side
windows  - - -   - - -   - - -     3 taps at a stride of 4: a fourth would not fit
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, ZERO, Cond, Term, all_of
from .layout import is_fixed, masked_ranges
from .passes import Pass
from .stored import Along, Stored


class _Windows(NamedTuple):
    first: Term  # the first tap of the first window
    stride: Term
    beyond: Term  # the last tap of the window that would follow the last
    is_tap: Cond  # and no spare lane

    def fill(self, size: Term) -> Cond:
        """Whether they are all that fit, with as much padding after the input as before it."""
        return sym.within(self.beyond - size + self.first, self.stride) & sym.at_most(self.first, 0)


def takes_its_windows(stored: Stored, each: Pass, size: Term) -> bool:
    """Whether the output has a place for each window that fits, and no tap in range is masked."""
    if not (found := _windows(stored, each)):
        return False
    prover, taps = stored.case.prover, stored.inner(each.index)
    mask = all_of(x for x in each.guard.conjuncts if x.variables >= taps)
    given = found.is_tap & stored.store.guard & sym.within(each.index, size)
    return prover.proves(found.fill(size)) and prover.proves(mask, given)


def is_unfolded(stored: Stored, axis: Along) -> bool:
    """Whether the output has a place for each tap of each window that fits, as in `unfold`."""
    options = [_with_taps(stored, axis.index, *each) for each in stored.coordinates]
    # With one tap it only skips, as is meant where the output's size is rounded for that.
    if any(size.has("div") and size.inputs >= axis.size.inputs for _, size in stored.coordinates):
        options.append(_with_taps(stored, axis.index, ZERO, ONE))
    return any(x and stored.case.prover.proves(x.fill(axis.size)) for x in options)


def may_skip(stored: Stored, each: Pass, size: Term) -> bool:
    """Whether what it leaves out may be meant: it lies between windows, or no window is left."""
    if not (found := _windows(stored, each)) or found.stride == ONE:
        return False
    return stored.case.prover.proves(sym.at_most(size, found.beyond) & sym.at_most(found.first, 0))


def _windows(stored: Stored, each: Pass) -> _Windows | None:
    tap, *others = stored.inner(each.index) or [None]
    if others or not tap or not (tap.extent and tap.extent.is_uniform):
        return None
    limits = (bound for index, bound in masked_ranges(each.guard) if index == tap.term)
    return _with_taps(
        stored, each.index, tap.term, functools.reduce(sym.minimum, limits, tap.extent)
    )


def _with_taps(stored: Stored, index: Term, tap: Term, taps: Term) -> _Windows | None:
    dilation = _step(index, tap) if tap.args else ONE
    start = index - dilation * tap
    first = start.only(lambda part: all(map(is_fixed, part)))
    for place, count in stored.coordinates:
        stride = _step(start, place)
        is_linear = stride != ZERO and start == first + stride * place
        if is_linear and all(x.is_uniform and x.low >= 1 for x in (stride, dilation, taps)):
            beyond = first + stride * count + dilation * (taps - 1)
            return _Windows(first, stride, beyond, sym.below(tap, taps))
    return None


def _step(index: Term, place: Term) -> Term:
    """What the index has this place multiplied by."""
    lead = min((x for x in place.parts if x), key=lambda x: abs(place.parts[x]))
    return index.divided(Term({lead: place.parts[lead]}))[0]
