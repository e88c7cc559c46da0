"""`Block`: one of Triton's tensors, as its value at any lane."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..reading.values import External, Method, Place, Unreadable, Value
from ..symbolic import arithmetic as sym
from ..symbolic.terms import FALSE, ONE, TRUE, ZERO, Atom, Cond, Term, atom, in_order
from . import padding
from .padding import Region

Shape = tuple[Term, ...]
UINT32 = 33  # as a width, since Triton promotes int32 to it


class Overflow(NamedTuple):
    """Where `when` holds, `value` has to fit in so many bits."""

    value: Term
    bits: int
    when: Cond
    place: Place


class Read(NamedTuple):
    """A load that a value comes from. A lane that a sum has removed is a variable of its own."""

    base: Atom
    offset: Term
    guard: Cond
    place: Place
    is_summed: bool = False
    is_multiplied: bool = False  # by `tl.dot`
    chosen: Cond = TRUE  # the part of `guard` that is of a later `where`, and not of its mask
    is_last: bool = False  # of a loop that overwrites what seems to be an accumulator
    is_addend: bool = False  # of a product's result, as a bias is
    is_scaled: bool = False  # before it was added, perhaps by each part's share
    is_finished: bool = False  # its product has been through a function that is not linear
    kept_by: object = None  # the loop in whose first iteration it was added to an accumulator


class Leak(NamedTuple):
    """Where `when` holds, a reduction takes a lane of padding that may change its result."""

    when: Cond
    place: Place
    is_certain: bool
    is_extreme: bool = False  # of a maximum or a minimum


@dataclass(frozen=True)
class Block:
    """A value is exact, as if no type were too narrow; `overflows` are the conditions for that."""

    shape: Shape | None = ()
    value: Term | Cond | None = None  # None for a float, and for whatever is not followed
    bits: int = 32  # 0 for a constexpr, which takes the other operand's
    is_narrow: Cond = TRUE  # Triton passes a number in 64 bits if it does not fit in 32
    place: Place | None = None  # of the operation that made it
    overflows: frozenset[Overflow] = frozenset()
    reads: frozenset[Read] = frozenset()
    sources: frozenset[Atom] = frozenset()  # the leaves of a value that is not followed
    fill: float | None = None  # of every lane, in a constant
    regions: frozenset[Region] = frozenset()
    leaks: frozenset[Leak] = frozenset()
    is_loaded: bool = False  # from the caller, and at most cast since, so of either sign
    is_not_negative: bool = False  # so that 0 pads it for a maximum
    head: Atom | None = None  # of a sum that is not followed: an argument that may be its pointer
    floor: float = -math.inf  # no lane is below it, as after a `where` with a constant

    @property
    def least(self) -> float:
        number = self.value.constant if isinstance(self.value, Term) else self.fill
        return (
            max(self.floor, 0 if self.is_not_negative else -math.inf) if number is None else number
        )

    @property
    def leaves(self) -> frozenset[Atom]:
        return self.sources if self.value is None else self.value.leaves

    @property
    def base(self) -> Atom | None:
        """Of a pointer."""
        return next((each for each in self.leaves if each.op == "base"), None)

    @property
    def weight(self) -> int:
        """About how much work it is to move its lanes."""
        tests = (*(each.guard for each in self.reads), *(each.when for each in self.leaks))
        nodes = (*tests, *(each.offset for each in self.reads))
        return sum(len(each.operands) for each in nodes) + sum(len(each.tests) for each in tests)

    def parts(self, shape: Shape | None) -> list[Region]:
        """Its regions and the rest, as an operand whose result has this shape."""
        if isinstance(self.value, Cond) and not self.regions:
            return [Region(self.value, 1, False), Region(~self.value, 0, False)]
        number = self.value.constant if isinstance(self.value, Term) else self.fill
        data = padding.OWN if self.shape == shape else padding.DATA
        return padding.parts(self.regions, data if number is None else padding.constant(number))

    def substituted(self, values: Mapping[Atom, Term], shape: Shape | None) -> Block:
        put = sym.Substitution(values)
        return replace(
            self,
            shape=shape,
            value=None if self.value is None else put(self.value),  # type: ignore[type-var]
            overflows=frozenset(
                x._replace(value=put(x.value), when=put(x.when)) for x in in_order(self.overflows)
            ),
            reads=frozenset(
                x._replace(offset=put(x.offset), guard=put(x.guard), chosen=put(x.chosen))
                for x in in_order(self.reads)
            ),
            regions=frozenset(x._replace(when=put(x.when)) for x in in_order(self.regions)),
            leaks=frozenset(x._replace(when=put(x.when)) for x in in_order(self.leaks)),
        )

    def moved(self, place_of: Callable[[Atom, int], Term], shape: Shape | None) -> Block:
        """`place_of` is given each lane with its axis, counted from the last."""
        nodes = [self.value, *(x for each in self.overflows for x in (each.value, each.when))]
        nodes += [x for each in self.reads for x in (each.offset, each.guard)]
        nodes += [*(each.when for each in self.regions), *(each.when for each in self.leaks)]
        found = {each for node in nodes if node is not None for each in node.variables}
        lanes = (each for each in sorted(found) if each.op == "lane" and each.name.isdigit())
        try:
            return self.substituted({each: place_of(each, int(each.name)) for each in lanes}, shape)
        except (IndexError, ValueError):
            raise Unreadable("a block has lanes that its shape lacks") from None

    def only_if(self, test: Cond, other: Block, is_epilogue: bool) -> Block:
        """As one side of a choice. What both sides come from does not depend on it.

        That holds of a product too, if a test such as `ACTIVATION == "relu"` only finishes it.
        """
        reads, leaks = self.reads, self.leaks & other.leaks
        if not test.has("load", "unknown"):
            common = other.reads
            if is_epilogue:
                common |= {x._replace(is_finished=not x.is_finished) for x in common}
            own = {
                each._replace(guard=each.guard & test, chosen=each.chosen & test)
                for each in in_order(reads - common)
            }
            reads = (reads & common) | own
        leaks |= {
            each._replace(when=each.when & test) for each in in_order(self.leaks - other.leaks)
        }
        overflows = frozenset(
            each._replace(when=each.when & test) for each in in_order(self.overflows)
        )
        return replace(self, reads=reads, overflows=overflows, leaks=leaks)

    def needed_exactly(self, when: Cond = TRUE) -> frozenset[Overflow]:
        """Sums and products may wrap round on the way. Any other use needs the value to fit."""
        if not isinstance(self.value, Term) or self.place is None or not self.bits:
            return self.overflows
        if (when := when & self.is_narrow) is FALSE or fits(self.value, self.bits) is TRUE:
            return self.overflows
        return self.overflows | {Overflow(self.value, self.bits, when, self.place)}


@dataclass(frozen=True)
class Window:
    """A block pointer; or a tensor descriptor, which has no offsets."""

    base: Block
    shape: tuple[Block, ...]
    strides: tuple[Block, ...]
    block_shape: Shape
    offsets: tuple[Block, ...] = ()


@dataclass(frozen=True)
class Lost:
    """A variable whose value is not known. Only its use is an error."""

    why: str


@dataclass(frozen=True)
class Either(Lost):
    """Of different kinds under a constexpr. It is known again where a branch settles `test`."""

    test: Cond
    yes: Value
    no: Value


def fits(value: Term, bits: int) -> Cond:
    if bits == UINT32:
        return sym.within(value, 2**32)
    return sym.within(value + 2 ** (bits - 1), 2**bits)


def lane(axis: int, extent: Term) -> Term:
    """Axes count from the last, so that broadcasting changes no term."""
    return ZERO if extent == ONE else atom("lane", name=str(axis), extent=extent).term


def lanes_of(shape: Shape) -> list[Term]:
    return [lane(len(shape) - 1 - at, extent) for at, extent in enumerate(shape)]


def as_block(value: Value) -> Block:
    match value:
        case Block():
            return value
        case bool():
            return Block(value=TRUE if value else FALSE)
        case int() | Term():
            return Block(value=Term.of(value), bits=0, is_narrow=fits(Term.of(value), 32))
        case Cond():
            return Block(value=value)
        case float():
            return Block(fill=value)
        case External() | Method():  # such as a type's largest value
            return Block(sources=frozenset({atom("unknown", name="constant")}))
    raise Unreadable(value.why if isinstance(value, Lost) else "a value is no number or tensor")


def broadcast(shapes: Iterable[Shape | None]) -> Shape | None:
    known = [*shapes]
    if None in known:
        return None
    axes = itertools.zip_longest(*(each[::-1] for each in known if each), fillvalue=ONE)
    return tuple(next((x for x in extents if x != ONE), ONE) for extents in axes)[::-1]


def unfollowed(*operands: Block) -> Block:
    """The result of an elementwise operation on these."""
    return Block(
        broadcast(each.shape for each in operands),
        reads=frozenset[Read]().union(*(each.reads for each in operands)),
        sources=frozenset[Atom]().union(*(each.leaves for each in operands)),
        regions=padding.lost(x for each in operands for x in in_order(each.regions)),
        leaks=frozenset[Leak]().union(*(each.leaks for each in operands)),
    )


def finished(block: Block) -> Block:
    """After a function of which the parts of a sum do not add up to the whole's."""
    reads = (x._replace(is_finished=True) if x.is_multiplied else x for x in block.reads)
    return replace(block, reads=frozenset(reads))


def in_doubt(block: Block) -> Block:
    """After a function that may hide what padding did to a maximum."""
    leaks = (x._replace(is_certain=False) if x.is_extreme else x for x in block.leaks)
    return replace(block, leaks=frozenset(leaks))


def as_addend(block: Block, other: Block) -> Block:
    """`block`, as it is added to `other`."""
    own = {each for each in block.reads if not each.kept_by}  # an accumulator's are its start's
    summed = {each.base for each in other.reads if each.is_summed}
    rest = {each.base for each in own | other.reads if not each.is_summed}
    # A GEMV has no `tl.dot`. A norm has sums too, but of the very tensor that it scales.
    is_product = any(x.is_multiplied for x in other.reads) or (
        len(summed) > 1 and not summed & rest
    )
    if any(x.is_summed for x in own) or not is_product:
        return block
    is_scaled = not block.is_loaded and own == block.reads
    reads = {each._replace(is_addend=True, is_scaled=is_scaled) for each in own}
    return replace(block, reads=block.reads - own | reads)


def share_a_product(a: Block, b: Block) -> bool:
    """Whether both hold what one accumulator has so far, as in `acc += tl.dot(a, b, acc)`."""
    return any(x.kept_by and x.is_multiplied and not x.is_finished for x in a.reads & b.reads)


def with_padding(op: str, result: Block, *operands: Block) -> Block:
    """`result`, with what this operation makes of its operands' padding."""
    if not (any(each.regions for each in operands) or op == "cast"):
        return result
    regions = padding.combined(op, [each.parts(result.shape) for each in operands])
    return replace(result, regions=frozenset(each for each in regions if has_lanes(each.when)))


def has_lanes(test: Cond) -> bool:
    return any(each.op == "lane" for each in test.variables)


def zipped(merge: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    """Merges two values of one structure, number by number."""
    if isinstance(a, tuple | list) and isinstance(b, tuple | list) and len(a) == len(b):
        return tuple(zipped(merge, x, y) for x, y in zip(a, b, strict=True))
    if isinstance(a, Window) and isinstance(b, Window) and a.block_shape == b.block_shape:
        names = "base", "shape", "strides", "offsets"
        return replace(a, **{x: zipped(merge, getattr(a, x), getattr(b, x)) for x in names})
    if all(isinstance(each, Block | int | float | Term | Cond) for each in (a, b)):
        return merge(a, b)
    return a if a == b else Lost("a variable is of different kinds on different paths")
