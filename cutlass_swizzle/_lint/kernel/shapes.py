"""Triton's functions that move or remove a block's axes: transposes, reshapes, sums and `dot`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, ZERO, Atom, Term, atom, product
from .blocks import Block, Shape, lane, lanes_of, unfollowed


def shapeless(*blocks: Block) -> Block:
    """What an operation gives whose lanes are not followed."""
    return Block(None, sources=unfollowed(*blocks).sources)


def permuted(block: Block, order: Sequence[int | None]) -> Block:
    """`order` has the old axis of each new one, or None for a new axis of one lane."""
    if (old := block.shape) is None:
        return shapeless(block)
    shape = tuple(ONE if at is None else old[at] for at in order)
    return block.moved(
        lambda each, axis: lane(
            len(order) - 1 - order.index(len(old) - 1 - axis), each.extent or ONE
        ),
        shape,
    )


def reshaped(block: Block, shape: Shape) -> Block:
    if (old := block.shape) is None:
        return replace(shapeless(block), shape=shape)
    places = enumerate(lanes_of(shape))
    flat = sum((each * product(shape[at + 1 :]) for at, each in places), ZERO)

    def place_of(each: Atom, axis: int) -> Term:
        at = len(old) - 1 - axis
        whole = sym.div(flat, product(old[at + 1 :]))
        return sym.mod(whole, old[at]) if at else whole

    return block.moved(place_of, shape)


def reduced(block: Block, axis: int | None, keeps_axes: bool, name: str) -> Block:
    if (old := block.shape) is None:
        return replace(shapeless(block), shape=() if axis is None and not keeps_axes else None)
    gone = range(len(old)) if axis is None else [axis % len(old)]
    kept = [at for at in range(len(old)) if at not in gone or keeps_axes]

    def place_of(each: Atom, axis: int) -> Term:
        if (at := len(old) - 1 - axis) in gone:
            return atom("lane", name=f"{name}.{at}", extent=each.extent).term
        return lane(len(kept) - 1 - kept.index(at), each.extent or ONE)

    shape = tuple(ONE if at in gone else old[at] for at in kept)
    moved = unfollowed(block).moved(place_of, shape)
    return replace(moved, reads=frozenset(each._replace(is_summed=True) for each in moved.reads))


def multiplied(a: Block, b: Block, name: str) -> Block:
    if not (a.shape and b.shape and len(a.shape) > 1 and len(b.shape) > 1):
        return shapeless(a, b)
    shape, depth = (*a.shape[:-1], b.shape[-1]), atom("lane", name=name, extent=a.shape[-1]).term
    left, right = (
        unfollowed(operand).moved(lambda each, axis, k=k: depth if axis == k else each.term, shape)  # type: ignore[misc]
        for operand, k in ((a, 0), (b, 1))
    )
    # What was summed before, such as a row's norm, is no operand of this product.
    reads = (
        each._replace(is_summed=True, is_multiplied=each.is_multiplied or not each.is_summed)
        for each in left.reads | right.reads
    )
    return replace(unfollowed(left, right), reads=frozenset(reads))
