"""Stream-K's programs taken together: each k-iteration of their range is in exactly one share."""

from __future__ import annotations

from collections.abc import Iterable

from ..symbolic import arithmetic as sym
from ..symbolic.terms import Atom, Cond, Term, all_of
from .case import Case


def over_all_shares(
    case: Case, guard: Cond, variables: Iterable[Atom], indices: Iterable[Term], is_exact: bool
) -> tuple[Cond, tuple[Atom, ...]]:
    """The guard and the variables without the program's id, where no index depends on it.

    Unless it `is_exact`, it may keep only the program that starts each tile.
    """
    variables, used = tuple(variables), {x for each in indices for x in each.variables}
    for share in (x for x in case.trace.shares if x.tile in variables):
        programs = share.start.variables
        if not share.whole or used & programs:
            continue
        steps = {x for x in used if x.op == "counter" and x.extent == share.depth} - {share.tile}
        at = sum((each.term for each in steps), share.tile.term * share.depth)
        own = all_of(x for x in guard.conjuncts if x.variables & programs)
        rest = all_of(x for x in guard.conjuncts if not x.variables & programs)
        is_mine = sym.at_most(share.start, at) & sym.below(at, share.end)
        claims = [(own, is_mine), (is_mine, own)][: 1 + is_exact]
        if all(case.prover.proves(claim, rest & given) for claim, given in claims):
            first, total = share.whole
            is_shared = sym.at_most(first, at) & sym.below(at, total)
            return rest & is_shared, tuple(x for x in variables if x not in programs)
    return guard, variables
