"""How large a product of sizes and tile counts can be, where products of the sizes are limited.

`cdiv(m, 64)` is 1, or else at most `2 * m / 65`. So under `b * m * n <= 2**36`, with no size past
`2**30`, `b * cdiv(m, 64) * cdiv(n, 64)` is just below `2**31`. A solver is slow to see that.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction

from .arithmetic import at_most
from .terms import Atom, Cond, Monomial, Term, remembered

Limits = tuple[tuple[Monomial, int], ...]
Bound = tuple[Fraction, Monomial]  # so many times this product
_MOST_FACTORS = 5


def bounds_on_products(claim: Cond, facts: Iterable[Cond]) -> Iterator[Cond]:
    """Of the products that the claim, or the extent of one of its variables, has."""
    slacks = (each.args[0] for each in facts if each.op == ">=" and each.is_uniform)
    limits = tuple(
        (part, x.offset // -c)
        for x in slacks
        for part, c in x.parts.items()
        if len(x.parts) == 2 and part[1:] and c < 0 < x.offset and all(y.low >= 1 for y in part)
    )
    terms = (x for each in sorted(claim.atoms) for x in (*each.args, each.extent))
    found = [*(x for x in terms if isinstance(x, Term)), *(x.args[0] for x in claim.conjuncts)]
    for part in sorted({x for each in found if isinstance(each, Term) for x in each.parts}):
        is_of_sizes = all(each.is_uniform and each.low >= 0 for each in part)
        if limits and is_of_sizes and 1 < len(part) <= _MOST_FACTORS:
            yield at_most(Term({part: 1}), _largest(part, limits))


@remembered
def _largest(part: Monomial, limits: Limits) -> int:
    cases = (
        math.prod(x for x, _ in case) * _limited(Counter(y for _, x in case for y in x), limits)
        for case in itertools.product(*map(_bounds_of, part))
    )
    return math.floor(max(cases))


def _bounds_of(each: Atom) -> list[Bound]:
    """At least one of them holds."""
    if each.op == "div" and (unit := each.args[1].constant):
        whole, extra = each.args[0] - each.args[0].offset, each.args[0].offset
        (part, c), *others = whole.parts.items()
        if not others and c > 0 and 0 <= extra < unit and all(x.low >= 0 for x in part):
            # It is q only from `q * unit - extra` on. Past 1, their ratio is largest at 2.
            return [(Fraction(1), ()), (Fraction(2 * c, 2 * unit - extra), part)]
    return [(Fraction(1), (each,))]


def _limited(factors: Counter[Atom], limits: Limits) -> int:
    def highest(own: Counter[Atom]) -> int:
        return math.prod(each.high for each in own.elements())

    return min([highest(factors), *(most * highest(factors - Counter(x)) for x, most in limits)])
