"""The padding of a variable that a loop carries: what it holds at the start of any iteration."""

from __future__ import annotations

import math
from dataclasses import replace

from ..reading.values import Place, Value
from ..symbolic.arithmetic import Substitution
from ..symbolic.prover import Prover
from ..symbolic.terms import ZERO, Atom, Cond, Term, all_of, any_of, in_order
from .blocks import Block, Leak, as_block, zipped
from .padding import UNKNOWN, Region, constant, tidied


def padded_like(block: Block, model: Block) -> Block:
    regions = frozenset(each for each in model.regions if each.is_padding)
    return replace(block, regions=regions, floor=model.least if regions else -math.inf)


def weakened(
    entering: dict[str, Value], leaving: dict[str, Value], prover: Prover
) -> dict[str, Value]:
    """`entering`, without what one iteration does not keep true of its padding."""

    def is_kept(region: Region, new: Block) -> bool:
        others = any_of(each.when for each in in_order(new.regions) if each.fill != region.fill)
        return region.fill == UNKNOWN or prover.proves(~others, region.when, effort=0)

    def weaker(old: Value, new: Value) -> Value:
        if not (isinstance(old, Block) and old.regions):
            return old
        new = as_block(new)
        regions = (
            x if is_kept(x, new) else x._replace(fill=UNKNOWN) for x in in_order(old.regions)
        )
        return replace(old, regions=tidied(regions), floor=min(old.floor, new.least))

    return {
        name: zipped(weaker, each, leaving[name]) if _is_padded(each) else each
        for name, each in entering.items()
    }


def _is_padded(value: Value) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_padded, value))
    return isinstance(value, Block) and bool(value.regions)


def with_idle_lanes(block: Block, start: Value, new: Block, marks: set[Atom]) -> Block:
    """An accumulator's lanes that a mask leaves out in every iteration hold what it starts as."""
    if not isinstance(start, Block) or start.regions or start.leaves or block.base:
        return block
    fill = start.value.constant if isinstance(start.value, Term) else start.fill

    def is_steady(test: Cond) -> bool:
        lanes = [each.name for each in test.variables if each.op == "lane"]
        return bool(lanes) and all(map(str.isdigit, lanes)) and marks.isdisjoint(test.atoms)

    masks = (
        (x for x in y.guard.conjuncts if x not in y.chosen.conjuncts) for y in in_order(new.reads)
    )
    idle = ~all_of(x for mask in masks for x in mask if is_steady(x))
    if fill is None:
        return block
    return replace(block, regions=tidied([Region(idle, constant(fill), True)]))


def with_late_padding(total: Block, counter: Atom, place: Place) -> Block:
    """A loop reduces too. Padding that only its later iterations have goes into real lanes."""
    padded = [x for x in in_order(total.regions) if x.is_padding]
    is_real = ~Substitution({counter: ZERO})(any_of(each.when for each in padded))
    late = (x for x in padded if counter in x.when.variables and x.fill not in (0, -math.inf))
    return replace(total, leaks=total.leaks | {Leak(x.when & is_real, place, False) for x in late})
