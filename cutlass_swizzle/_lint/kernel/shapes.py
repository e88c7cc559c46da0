"""Triton's functions that move a block's lanes: transposes, reshapes, flips and splits."""

from __future__ import annotations

from collections.abc import Sequence

from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, ZERO, Atom, Term, product
from .blocks import Block, Shape, lane, lanes_of


def permuted(block: Block, order: Sequence[int | None]) -> Block:
    """`order` has the old axis of each new one, or None for a new axis of one lane."""
    old = block.shape or ()
    shape = tuple(ONE if at is None else old[at] for at in order)
    return block.moved(
        lambda each, axis: lane(
            len(order) - 1 - order.index(len(old) - 1 - axis), each.extent or ONE
        ),
        shape,
    )


def reshaped(block: Block, shape: Shape) -> Block:
    old, places = block.shape or (), enumerate(lanes_of(shape))
    flat = sum((each * product(shape[at + 1 :]) for at, each in places), ZERO)

    def place_of(each: Atom, axis: int) -> Term:
        at = len(old) - 1 - axis
        whole = sym.div(flat, product(old[at + 1 :]))
        return sym.mod(whole, old[at]) if at else whole

    return block.moved(place_of, shape)


def flipped(block: Block, axis: int) -> Block:
    shape = block.shape or ()
    turned = (-1 - axis) % len(shape)
    return block.moved(lambda x, at: shape[axis] - 1 - x.term if at == turned else x.term, shape)


def gathered(block: Block, index: Term, axis: int, shape: Shape) -> Block:
    along = (-1 - axis) % len(shape)
    return block.moved(lambda each, at: index if at == along else each.term, shape)


def halves(block: Block) -> tuple[Block, ...]:
    """Along its last axis, which has two lanes."""

    def half(at: Term) -> Block:
        shape = block.shape and block.shape[:-1]
        return block.moved(lambda x, axis: lane(axis - 1, x.extent or ONE) if axis else at, shape)

    return half(ZERO), half(ONE)
