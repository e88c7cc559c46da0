"""A tile order that is a permutation, replaced by the row-major one.

If the programs take each place i below rows * cols once, and use i only to work out their tile,
then every permutation makes the same accesses. The prover of tile orders shows that an order is
one, and the other rules then see `i // cols` and `i % cols`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ..host.launch import Launch
from ..kernel.blocks import Block
from ..kernel.trace import Access, Trace
from ..symbolic import arithmetic as sym
from ..symbolic.inverse import solved
from ..symbolic.permutations import Side, is_permutation
from ..symbolic.prover import Prover
from ..symbolic.terms import Atom, Cond, Term, all_of, atom
from .coverage import any_index, covers, is_once
from .layout import indices, lanes_in, without_lanes

_MOST_PLACES = 5


class _Order(NamedTuple):
    row: Side
    col: Side
    place: Term  # i, of a program's id and perhaps a loop's counter
    test: Cond  # under which a program takes it

    def replaced_by(self, row: Term, col: Term) -> dict[Atom, Term] | None:
        """Of each index, one atom that the other lacks stands for the whole."""
        values = {}
        for own, other, new in ((self.row, self.col, row), (self.col, self.row, col)):
            parts = own.at.parts
            alone = (x for x in own.at.args if abs(parts.get((x,), 0)) == 1 and not x.name)
            atoms = [x for x in alone if x.variables and x not in other.at.args]
            if not atoms:
                return None
            last = max(atoms)  # which no other of them contains
            values[last] = last.term + (new - own.at) * parts[last,]
        return values


def in_row_major(launch: Launch, trace: Trace, prover: Prover) -> Trace:
    """The trace itself, unless it has such an order."""
    store = next((each for each in trace.accesses if each.kind != "load"), None)
    if not store or trace.gaps or trace.shares:
        return trace
    for order in _orders(launch, store):
        if (reordered := _reordered(trace, order)) and _is_right(order, prover):
            return reordered
    return trace


def _orders(launch: Launch, store: Access) -> Iterator[_Order]:
    tensor, sides = launch.tensors[store.base], []
    for index, size in zip(indices(store.offset, tensor.strides) or (), tensor.shape, strict=False):
        start = without_lanes(index)
        if lanes_in(index) and start.variables and not start.has("load", "unknown"):
            width = math.gcd(*(c for part, c in start.parts.items() if part))
            sides.append(Side(start.divided(Term.of(width))[0], sym.cdiv(size, width)))
    if len(sides) != 2 or sides[0].at.variables != sides[1].at.variables:
        return
    (row, col), variables = sides, sides[0].at.variables
    own = (x for x in store.guard.conjuncts if x.variables and x.variables <= variables)
    moving = {x for each in sides for x in each.at.args if x.variables and not x.name}
    test = all_of(x for x in own if x.operands.isdisjoint(moving))
    divided = (x.args[0] for x in sorted(row.at.operands) if x.op in ("div", "mod"))
    sums = (x.only(lambda part: any(y.variables for y in part)) for x in divided)
    places = [*dict.fromkeys([*(each.term for each in sorted(variables)), *sums])][:_MOST_PLACES]
    for place in (each for each in places if each.variables == variables):
        if (row.at, col.at) in (_by_rows(place, col.tiles), _by_rows(place, row.tiles)[::-1]):
            return  # by rows or by columns, it needs no help
        yield _Order(row, col, place, test)


def _by_rows(place: Term, cols: Term) -> tuple[Term, Term]:
    return sym.div(place, cols), sym.mod(place, cols)


def _is_right(order: _Order, prover: Prover) -> bool:
    """Whether the programs take each place once, and the places each tile."""
    row, col, place, test = order
    (target,) = any_index([row.tiles * col.tiles])
    pieces = solved([(place, target)], test, sorted(place.variables), prover) or []
    return (
        prover.proves(sym.within(place, row.tiles * col.tiles), test)
        and covers(pieces, prover, effort=1)
        and is_once(pieces, prover)
        and is_permutation(row, col, place, prover)
    )


def _reordered(trace: Trace, order: _Order) -> Trace | None:
    """None if the place has any other use."""
    marked = order.replaced_by(*(atom("element", name=name).term for name in ("row", "col")))
    values = order.replaced_by(*_by_rows(order.place, order.col.tiles))
    if not (marked and values):
        return None
    hide, put, variables = sym.Substitution(marked), sym.Substitution(values), order.place.variables

    def is_by_tile(guard: Cond, terms: list[Term], tests: Iterable[Cond] = ()) -> bool:
        parts = (x for each in (guard, *tests) for x in each.conjuncts)
        nodes: list[Any] = [*terms, *(x for x in parts if x not in order.test.conjuncts)]
        if {*order.test.conjuncts} <= {*guard.conjuncts}:
            nodes = [*map(hide, nodes)]
        return all(variables.isdisjoint(each.atoms) for each in nodes)

    accesses = []
    for each in trace.accesses:
        block = each.written or Block()
        if any(variables & x.atoms for x in each.variables if x not in variables):
            return None  # a loop's length depends on the tile, and cannot be replaced
        terms = [each.offset, *(x.offset for x in block.reads)]
        tests = [*(x.guard for x in block.reads), *(x.when for x in block.leaks)]
        if not is_by_tile(each.guard, terms, tests):
            return None
        written = each.written and block.substituted(values, block.shape)
        accesses.append(
            replace(each, offset=put(each.offset), guard=put(each.guard), written=written)
        )
    overflows = (
        x._replace(value=put(x.value), when=put(x.when)) if is_by_tile(x.when, [x.value]) else x
        for x in trace.overflows
    )
    return replace(trace, accesses=accesses, overflows=dict.fromkeys(overflows))
