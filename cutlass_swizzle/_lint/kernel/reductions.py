"""Triton's functions that combine the lanes along an axis: reductions, scans and `dot`."""

from __future__ import annotations

import functools
from dataclasses import replace

from ..reading.values import Place
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ONE, ZERO, Atom, Cond, Term, all_of, any_of, atom, in_order
from .blocks import Block, Leak, Read, has_lanes, lane, unfollowed, with_padding
from .padding import LEAST, UNKNOWN, Fill, is_infinite

_MOST_FOLDED = 8
_SUMS = {"sum", "cumsum", "dot", "xor_sum", "reduce_or"}


def reduced(
    op: str, block: Block, axis: int | None, keeps_axes: bool, name: str, place: Place
) -> Block:
    old = block.shape or ()
    gone = range(len(old)) if axis is None or not old else [axis % len(old)]
    kept = [at for at in range(len(old)) if at not in gone or keeps_axes]
    removed = {at: atom("lane", name=f"{name}.{at}", extent=old[at]) for at in gone}

    def place_of(each: Atom, axis: int) -> Term:
        if (at := len(old) - 1 - axis) in gone:
            return removed[at].term
        return lane(len(kept) - 1 - kept.index(at), each.extent or ONE)

    shape = tuple(ONE if at in gone else old[at] for at in kept)
    moved = _as_float(block).moved(place_of, shape)
    reads = frozenset(each._replace(is_summed=True) for each in moved.reads)
    moved = replace(moved, reads=reads, is_not_negative=block.is_not_negative)
    return _without_lanes(op, block, moved, [*removed.values()], place)


def scanned(op: str, block: Block, axis: int, reverse: bool, name: str, place: Place) -> Block:
    """Padding does harm only where the scan comes to it before a real lane."""
    shape, result = block.shape or (), unfollowed(block)
    own, at = (
        lane((-1 - axis) % len(shape), shape[axis]),
        atom("lane", name=name, extent=shape[axis]),
    )
    if not own.atom:
        return result
    following = at.term + (-1 if reverse else 1)
    here, after = (sym.Substitution({own.atom: each}) for each in (at.term, following))
    padded = [each for each in in_order(block.regions) if each.is_padding]
    is_real = sym.within(following, shape[axis]) & ~any_of(after(each.when) for each in padded)
    leaks = {
        Leak(here(each.when) & is_real, place, op in _SUMS and each.fill != UNKNOWN)
        for each in padded
        if not _is_neutral(op, each.fill, block)
    }
    others = reduced(op, block, axis, True, name, place).reads  # each lane may come from any
    return replace(result, reads=result.reads | others, leaks=result.leaks | leaks)


def is_short_table(block: Block) -> bool:
    """Whether it is a few known integers, such as some groups' tile counts, and then padding."""
    if block.value is None or block.value.has("load", "unknown") or len(block.shape or ()) != 1:
        return False
    (extent,) = block.shape or ()
    if extent.constant is None or extent.constant <= _MOST_FOLDED:
        return (extent.constant or 0) > 1
    value = sym.where(block.value, 1, 0) if isinstance(block.value, Cond) else block.value
    return all(each.op != "lane" for each in _past_folded(extent)(value).variables)


def _past_folded(extent: Term) -> sym.Substitution:
    """Goes to any lane after the first few."""
    later = atom("lane", name="later", extent=extent - _MOST_FOLDED).term + _MOST_FOLDED
    return sym.Substitution({lane(0, extent).args[0]: later})


def folded(name: str, block: Block, value: Term) -> Block:
    """Its sum, its running sum, its least or its largest, exactly."""
    (extent,) = block.shape or ()
    place, count = lane(0, extent), min(extent.offset, _MOST_FOLDED)
    items = [sym.Substitution({place.args[0]: Term.of(at)})(value) for at in range(count)]
    if name == "cumsum":
        items = [sym.where(sym.at_most(at, place), each, 0) for at, each in enumerate(items)]
    if extent.offset > count:
        repeats = {"sum": extent - count, "cumsum": sym.maximum(place + 1 - count, 0)}
        items.append(_past_folded(extent)(value) * repeats.get(name, ONE))
    fold = {"min": sym.minimum, "max": sym.maximum}.get(name, Term.__add__)
    shape = block.shape if name == "cumsum" else ()
    return Block(shape, functools.reduce(fold, items), is_narrow=block.is_narrow)


def multiplied(a: Block, b: Block, name: str, place: Place) -> Block:
    assert a.shape and b.shape
    shape, depth = (*a.shape[:-1], b.shape[-1]), atom("lane", name=name, extent=a.shape[-1])
    left = _as_float(a).moved(lambda each, axis: (depth if axis == 0 else each).term, shape)
    packed = atom("lane", name=name, extent=b.shape[-2])  # the same, unless one side has 4 bits
    right = _as_float(b).moved(lambda each, axis: (packed if axis == 1 else each).term, shape)
    left, right = _cut_by(left, right, depth), _cut_by(right, left, depth)
    # What was summed before, such as a row's norm, is no operand of this product.
    reads = (
        each._replace(is_summed=True, is_multiplied=each.is_multiplied or not each.is_summed)
        for each in left.reads | right.reads
    )
    products = replace(unfollowed(left, right), reads=frozenset(reads))
    products = with_padding("*", products, left, right)
    return _without_lanes("dot", products, products, [depth, packed], place)


def _cut_by(operand: Block, other: Block, depth: Atom) -> Block:
    """A load that is clamped or wrapped, and not masked, counts only where the other is not 0."""
    zeros = (x.when for x in in_order(other.regions) if x.fill == 0)
    tests = (x for when in zeros for x in (~when).conjuncts)
    counted = all_of(x for x in tests if {y for y in x.variables if y.op == "lane"} == {depth})

    def cut(read: Read) -> Read:
        is_folded = any(depth in x.operands for x in read.offset.args if not x.name)
        return read._replace(guard=read.guard & counted) if is_folded else read

    return replace(operand, reads=frozenset(map(cut, in_order(operand.reads))))


def _as_float(block: Block) -> Block:
    return with_padding("cast", unfollowed(block), block)


def _is_neutral(op: str, fill: Fill, block: Block) -> bool:
    """Whether such lanes leave the result as it is. Of a custom function, none are known to."""
    choice = block.value.atom if isinstance(block.value, Term) else None
    is_position = (
        choice and choice.op == "where" and not any(x.has("load") for x in choice.args[1:])
    )
    if op in ("max", "min") and is_position and fill != UNKNOWN:
        return True  # as in `min(where(x == top, lanes, n))`
    if op in ("max", "argmax"):
        return fill == LEAST if isinstance(fill, str) else fill <= block.least
    if op in ("min", "argmin"):
        return is_infinite(fill)
    return (op in _SUMS and fill == 0) or (op == "cumprod" and fill == 1)


def _without_lanes(op: str, operand: Block, block: Block, lanes: list[Atom], place: Place) -> Block:
    """Padding in all of these lanes is of another axis, and stays. The rest is at either end."""
    at_first = sym.Substitution(dict.fromkeys(lanes, ZERO))
    padded = [each for each in in_order(block.regions) if each.is_padding]
    is_real = ~any_of(at_first(each.when) for each in padded)
    is_later_real = ~any_of(each.when for each in padded)
    is_extreme = op in ("max", "min", "argmax", "argmin")
    is_sure = op in _SUMS or (is_extreme and operand.is_loaded)
    leaks = {
        Leak(when, place, is_sure and each.fill != UNKNOWN, is_extreme)
        for each in padded
        if each.when.variables & {*lanes} and not _is_neutral(op, each.fill, operand)
        for when in (each.when & is_real, at_first(each.when) & is_later_real)
    }
    staying = (each._replace(when=at_first(each.when)) for each in padded)
    regions = frozenset(each for each in staying if has_lanes(each.when))
    return replace(block, regions=regions, leaks=block.leaks | leaks)
