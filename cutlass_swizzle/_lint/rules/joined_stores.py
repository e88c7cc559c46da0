"""Several stores to one tensor as one store, where that writes the same elements as often."""

from __future__ import annotations

import itertools
from dataclasses import replace

from ..kernel.trace import Access
from ..symbolic import arithmetic as sym
from ..symbolic.prover import Prover
from ..symbolic.terms import Atom, Cond, Term, all_of, any_of, atom
from .layout import is_data


def joined(writes: list[Access], prover: Prover) -> list[Access]:
    alike: dict[object, list[Access]] = {}
    for each in writes:
        alike.setdefault((each.kind, each.offset, each.variables), []).append(each)
    return _side_by_side([x for group in alike.values() for x in _either_way(group, prover)])


def _either_way(stores: list[Access], prover: Prover) -> list[Access]:
    """Stores of one tile, of which the data choose exactly one, as a result or zeros."""
    guards = [each.guard for each in stores]
    if not (stores[1:] and any(map(is_data, guards))):
        return stores
    common = all_of(x for x in guards[0].conjuncts if all(x in y.conjuncts for y in guards))
    is_one = any_of(guards) & all_of(~(a & b) for a, b in itertools.combinations(guards, 2))
    if not prover.proves(is_one, common, effort=0):
        return stores
    computed = max(stores, key=lambda each: len(each.written.leaves) if each.written else 0)
    return [replace(computed, guard=common)]


def _side_by_side(writes: list[Access]) -> list[Access]:
    """Stores of a tile's parts, side by side, as one store of the tile."""
    first = writes[0]
    if not writes[1:] or any(
        (x.kind, x.variables) != (first.kind, first.variables) for x in writes
    ):
        return writes

    def moved(lane: Atom, place: Term) -> tuple[Term, Cond]:
        put = sym.Substitution({lane: place})
        return put(first.offset), put(first.guard)

    for lane, width in ((x, x.extent) for x in first.variables if x.op == "lane" and x.extent):
        parts = enumerate(writes)
        if all(moved(lane, lane.term + width * at) == (x.offset, x.guard) for at, x in parts):
            wide = atom("lane", name="joined", extent=width * len(writes))
            offset, guard = moved(lane, wide.term)
            variables = tuple(wide if each is lane else each for each in first.variables)
            return [replace(first, offset=offset, guard=guard, variables=variables)]
    return writes
