"""Stream-K's loop, read as a loop over all tiles of which a program takes those in its share.

while at < end:                                   for tile in range(tiles):
    stop = min((at // depth + 1) * depth, end)        at = max(start, tile * depth)
    BODY                                              if at < min((tile + 1) * depth, end):
    at = stop                                             BODY
"""

from __future__ import annotations

import itertools
from dataclasses import replace

from ..symbolic import arithmetic as sym
from ..symbolic.prover import Prover
from ..symbolic.terms import ONE, ZERO, Atom, Cond, Term, all_of, atom
from .trace import Access, Share


def tile_depth(at: Atom, after: Term, end: Term, guard: Cond, prover: Prover) -> Term | None:
    """If an iteration that starts `at` goes on to the next multiple of it, or to the end."""
    divisions = (x for x in sorted(after.operands) if x.op in ("div", "mod"))
    divisors: list[Term] = [each.args[1] for each in divisions if each.args[0] == at.term]
    for depth in divisors:
        boundary = (sym.div(at.term, depth) + 1) * depth
        is_next = sym.equal(sym.minimum(after, end), sym.minimum(boundary, end))
        if depth.is_uniform and depth.low >= 1 and prover.proves(is_next, guard, effort=0):
            return depth
    return None


def share_of(start: Term, end: Term, depth: Term, name: str, prover: Prover) -> Share:
    whole = _partitioned(start, end, prover)
    tiles = sym.cdiv(whole[1] if whole else end, depth)
    return Share(start, end, depth, atom("counter", name=name, extent=tiles), whole)


def _partitioned(start: Term, end: Term, prover: Prover) -> tuple[Term, Term] | None:
    """From the first program's start to the last one's end, if each ends where the next starts."""
    program, *others = start.variables | end.variables
    if others or program.op != "pid":
        return None

    def of(number: Term, value: Term) -> Term:
        return sym.Substitution({program: number})(value)

    last, following = of((program.extent or ONE) - 1, end), of(program.term + 1, start)
    parts = (x for each in sorted(end.operands) if each.op in ("min", "div") for x in each.args)
    totals = (x for x in parts if x.is_uniform and prover.proves(sym.equal(x, last), effort=0))
    total = next(totals, last)
    claims = sym.at_most(start, following), sym.equal(end, sym.minimum(following, total))
    return (of(ZERO, start), total) if all(map(prover.proves, claims)) else None


def as_one_add(writes: list[Access], share: Share, prover: Prover) -> Access | None:
    """`if whole tile: store, else: atomic_add`, on a tensor of zeros, as an add in either case."""
    for store, add in itertools.permutations(writes) if len(writes) == 2 and share.whole else ():
        common = all_of(x for x in store.guard.conjuncts if x in add.guard.conjuncts)
        first = share.tile.term * share.depth
        is_whole = sym.at_most(share.start, first) & sym.at_most(first + share.depth, share.end)
        is_either = (store.guard & is_whole & ~add.guard) | (add.guard & ~store.guard)
        is_pair = store.kind == "store" and add.adds and store.offset == add.offset
        is_alone = {*store.variables} <= store.offset.variables | share.start.variables
        is_pair = is_pair and is_alone and store.written == add.written
        if is_pair and prover.proves(is_either, common):
            return replace(add, guard=common)
    return None
