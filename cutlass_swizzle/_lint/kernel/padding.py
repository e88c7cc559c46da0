"""What a block holds in the lanes that a load's mask leaves out.

x = tl.load(p + i, mask=i < n, other=0.0)       0 there
d = x - mean                                    not 0 there
tl.sum(d * d)                                   so this sum is wrong
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..symbolic.terms import FALSE, Cond, any_of, in_order

DATA = "data"  # depends on what was loaded, so is not 0 in general
OWN = "own"  # data that is not broadcast, so the lane is a real one of that operand
LEAST = "least"  # at most what any real lane is, as `maximum(-inf, m)` is
UNKNOWN = "unknown"
Fill = float | str
_AS_INFINITY = 1e4  # a logit this far below 0 is meant as -inf
_LONGEST_TEST = 40  # operands, past which regions are no longer told apart
_OPERATIONS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "min": min,
    "max": max,
    "abs": abs,
    "exp": math.exp,
    "exp2": lambda x: 2.0**x,
    **{name: getattr(math, name) for name in ("sqrt", "tanh", "erf", "sin", "cos")},
    "log": lambda x: math.log(x) if x else -math.inf,
    "log2": lambda x: math.log2(x) if x else -math.inf,
    "isnan": math.isnan,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "&": lambda a, b: int(a) & int(b),
    "not": operator.not_,
    "rsqrt": lambda x: x**-0.5 if x else math.inf,
    "sigmoid": lambda x: 0.5 + math.tanh(x / 2) / 2,
}


class Region(NamedTuple):
    """Where `when` holds, every lane is `fill`. A block's regions are disjoint.

    One that is no padding is kept only for being 0 or infinite, and so able to hide padding.
    """

    when: Cond
    fill: Fill
    is_padding: bool


def constant(value: float) -> float:
    return -math.inf if value <= -_AS_INFINITY else value


def is_infinite(fill: Fill) -> bool:
    return not isinstance(fill, str) and fill >= _AS_INFINITY


def applied(op: str, fills: list[Fill]) -> Fill:
    """
    >>> applied("*", [0, DATA]), applied("-", [0, DATA]), applied("exp", [-math.inf])
    (0.0, 'data', 0.0)
    """
    if op == "either":
        return fills[0] if fills[0] == fills[1] else UNKNOWN
    if op == "where":  # the last is what is known of the result without the test's padding
        return fills[1] if fills[0] == 1 else fills[2] if fills[0] == 0 else fills[3]
    if op == "cast":
        return fills[0]
    if op not in _OPERATIONS:
        return UNKNOWN
    if not any(isinstance(each, str) for each in fills):
        try:
            result = _OPERATIONS[op](*fills)
        except (ArithmeticError, ValueError, TypeError):
            return UNKNOWN
        return UNKNOWN if math.isnan(result) else float(result)
    if (op in "*&" and 0 in fills) or (op == "/" and fills[0] == 0):
        return 0.0
    # A scale of logits is taken to be positive.
    if (op in "+*" and -math.inf in fills) or (op in "-/" and fills[0] == -math.inf):
        return -math.inf
    is_kept = (op == "max" and -math.inf in fills) or (op == "min" and any(map(is_infinite, fills)))
    if OWN in fills and (is_kept or (op in "+-" and 0 in fills)):
        return UNKNOWN if op == "-" and fills[0] == 0 else OWN
    if op == "max" and {*fills} == {-math.inf, DATA}:
        return LEAST
    if op in (">", ">=", "==") and fills[0] == -math.inf:
        return 0.0
    is_plain = {UNKNOWN, LEAST}.isdisjoint(fills) and (op in "+-*/" or not fills[1:])
    return DATA if is_plain else UNKNOWN


def parts(regions: Iterable[Region], elsewhere: Fill) -> list[Region]:
    """Regions that cover every lane."""
    found = in_order(regions)
    return [*found, Region(~any_of(each.when for each in found), elsewhere, False)]


def combined(op: str, operands: list[list[Region]]) -> frozenset[Region]:
    """`operands` are the `parts` of each."""
    cells = [(each.when, [each.fill], each.is_padding) for each in operands[0]]
    for regions in operands[1:]:
        cells = [
            (when & each.when, [*fills, each.fill], is_padding or each.is_padding)
            for when, fills, is_padding in cells
            for each in regions
        ]
    return tidied(Region(when, applied(op, fills), pads) for when, fills, pads in cells)


def tidied(regions: Iterable[Region]) -> frozenset[Region]:
    alike: dict[tuple[Fill, bool], list[Cond]] = {}
    for when, fill, is_padding in regions:
        if when is not FALSE and fill != OWN and (is_padding or fill in (0, -math.inf)):
            alike.setdefault((fill, is_padding), []).append(when)
    found = [Region(any_of(whens), *key) for key, whens in alike.items()]
    if any(len(each.when.operands) > _LONGEST_TEST for each in found):
        return lost(found)
    return frozenset(found)


def lost(regions: Iterable[Region]) -> frozenset[Region]:
    """After an operation that is not followed."""
    padded = any_of(each.when for each in regions if each.is_padding)
    return frozenset(() if padded is FALSE else [Region(padded, UNKNOWN, True)])
