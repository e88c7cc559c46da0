"""Whether some accesses together reach each index of a box, and each only once."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from ..symbolic import arithmetic as sym
from ..symbolic.inverse import Piece, is_single, reached
from ..symbolic.prover import Prover
from ..symbolic.terms import TRUE, Cond, Term, all_of, any_of, atom


def any_index(sizes: Iterable[Term]) -> list[Term]:
    return [
        Term.of(0) if size.constant == 1 else atom("element", name=f"index{at}", extent=size).term
        for at, size in enumerate(sizes)
    ]


def covers(pieces: Sequence[Piece], prover: Prover, given: Cond = TRUE, effort: int = 0) -> bool:
    regions = [*map(reached, pieces)]
    shared = set.intersection(*({*each.conjuncts} for each in regions)) if regions else set()
    # What is proved of the simpler claims is a fact for the harder.
    for claim in _simplest_first(shared):
        if not _follows(claim, given, prover, effort):
            return False
        given &= claim
    rests = [{*each.conjuncts} - shared for each in regions]
    if _follows(any_of(map(all_of, rests)), given, prover, effort):
        return True
    shorter = (_essential(each, given, prover) for each in rests)
    return bool(effort) and prover.proves(any_of(shorter), given, effort)


def _simplest_first(tests: Iterable[Cond]) -> list[Cond]:
    return sorted(tests, key=lambda each: (len(each.operands), each.serial))


def _follows(claim: Cond, given: Cond, prover: Prover, effort: int) -> bool:
    forms = dict.fromkeys([sym.multiplied_out(claim), claim][: 1 + bool(effort)])
    return any(prover.proves(each, given, effort) for each in forms)


def _essential(tests: Iterable[Cond], given: Cond, prover: Prover) -> Cond:
    """Without those that follow from simpler ones. What is left of a region is often linear."""
    kept = TRUE
    for each in _simplest_first(tests):
        kept &= TRUE if _follows(each, given & kept, prover, effort=1) else each
    return kept


def is_once(pieces: Sequence[Piece], prover: Prover, effort: int = 0) -> bool:
    if not all(is_single(each, prover) for each in pieces):
        return False
    pairs = itertools.combinations(map(reached, pieces), 2)
    return all(prover.proves(~b, a, effort) for a, b in pairs)
