"""Triton's operators on blocks, with its rules for types."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from ..._read.source import quoted
from ..host.inputs import lower_bounds_in_doubt
from ..reading.expressions import COMPARISONS, on_terms
from ..reading.values import DType, External, Opaque, Place, Unreadable, Value
from ..symbolic import arithmetic as sym
from ..symbolic.terms import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Atom,
    Cond,
    Term,
    in_order,
)
from .blocks import (
    Block,
    Either,
    Lost,
    Overflow,
    as_addend,
    as_block,
    finished,
    fits,
    in_doubt,
    lane,
    share_a_product,
    unfollowed,
    with_padding,
)
from .recorder import Recorder
from .trace import Division, Gap

_WRAPPING = {"+", "-", "*", "<<"}
_LONGEST_DATUM = 8  # parts of a term with loads in it; a longer one is hardly an index
_LARGEST_TERM = 120  # atoms, as from a search that is unrolled


class Operators(Recorder):
    def truth(self, value: Value) -> Cond:
        if not isinstance(value, Block | Term | Cond | Lost):
            return TRUE if value else FALSE
        block = as_block(value)
        if isinstance(block.value, Term):
            return ~self.truth(self.on_blocks("==", block, as_block(0)))
        return sym.at_most(1, self.stand_in(block, 0, 1)) if block.value is None else block.value

    def tested(self, value: Value) -> Cond:
        """As a condition that decides what is done."""
        if isinstance(value, Block):
            self.note(value.overflows)
        return sym.assuming([self.guard], self.truth(value))

    def negation(self, value: Value) -> Value:
        if isinstance(value, Block):
            result = value if value.value is None else replace(value, value=~self.truth(value))
            return with_padding("not", result, value)
        return ~self.truth(value)

    def inverse(self, value: Value) -> Value:
        is_boolean = isinstance(as_block(value).value, Cond)
        return self.negation(value) if is_boolean else super().inverse(value)

    def junction(self, is_and: bool, first: Value, rest: Callable[[], Value]) -> Value:
        if not isinstance(first, Block) and (test := self.truth(first)) in (TRUE, FALSE):
            return rest() if (test is TRUE) == is_and else first
        a, b = (self.negation(self.negation(each)) for each in (first, rest()))
        return self.symbolic("&" if is_and else "|", a, b)

    def symbolic(self, op: str, a: Value, b: Value) -> Value:
        if op in ("is", "==") and not all(
            isinstance(x, Block | Term | Cond | int | float | Lost) for x in (a, b)
        ):
            return self._is_same(a, b)
        if op in ("+", "-") and (a is None or b is None):  # a pointer that the launch leaves out
            self.note_fact(FALSE, self.guard.uniform_part)
        is_signed = all(isinstance(x, int | Term) for x in (a, b)) and Term.of(a).low < 0
        if op in ("//", "%") and is_signed and Term.of(b).low >= 1:  # constexprs round down
            quotient = sym.floor_div(Term.of(a), Term.of(b))
            return quotient if op == "//" else a - quotient * b
        result = self.on_blocks("==" if op == "is" else op, as_block(a), as_block(b))
        is_constexpr = (
            not (isinstance(a, Block) or isinstance(b, Block)) and result.value is not None
        )
        return result.value if is_constexpr else result

    def _is_same(self, a: Value, b: Value) -> Value:
        """Where one side is None, a string or a type."""
        value, name = (b, a) if a is None or isinstance(a, str | DType | External) else (a, b)
        if isinstance(value, Either):
            yes, no = (self.truth(self.binary("is", each, name)) for each in (value.yes, value.no))
            return (value.test & yes) | (~value.test & no)
        term = value.value if isinstance(value, Block) else value
        if name is None and not isinstance(value, Lost | Opaque):
            return (
                self.launch.is_none.get(term.atom, FALSE)
                if isinstance(term, Term) and term.atom
                else FALSE
            )
        if isinstance(term, Term) and term.constant is not None:
            return False
        return sym.at_most(1, self.uniform(self.unique("comparison")))

    def on_blocks(self, op: str, a: Block, b: Block) -> Block:
        if op == "+" and share_a_product(a, b):
            self.trace.doubts.append(Gap(self.place, "this adds an accumulator to itself"))
        if op in ("+", "-"):
            a, b = as_addend(a, b), as_addend(b, a)
        result = self._on_blocks(op, a, b)
        if result.base:
            return replace(result, regions=frozenset())
        if op in ("+", "-") and result.value is None and self.launch.undecided:
            result = replace(result, head=self._head(a) or (self._head(b) if op == "+" else None))
        if op in ("min", "max", *COMPARISONS):
            is_clamp = any(not x.leaves and x.fill not in (math.inf, -math.inf) for x in (a, b))
            result = finished(in_doubt(result) if is_clamp else result)
        signs = [each.least >= 0 for each in (a, b)]
        is_square = op == "*" and a is b
        if (
            is_square
            or (op == "max" and any(signs))
            or (op in ("+", "*", "/", "min") and all(signs))
        ):
            result = replace(result, is_not_negative=True)
        if op == "==":
            a, b = _beside_marks(a, b), _beside_marks(b, a)
        # As it does for a sum, 0 then leaves a maximum unchanged.
        is_like_sum = op == "max" and all(x.is_not_negative for x in (a, b) if x.regions)
        return with_padding("+" if is_like_sum and a.fill is b.fill is None else op, result, a, b)

    def _head(self, block: Block) -> Atom | None:
        return self.likely_pointer(block.value) if isinstance(block.value, Term) else block.head

    def likely_pointer(self, address: Term) -> Atom | None:
        """Of its addends, an argument that the wrapper has not shown to be a tensor or a number."""
        undecided = self.launch.undecided
        options = (each for each in undecided if address.parts.get((each,)) == 1)
        return max(options, key=lambda each: "ptr" in undecided[each].name, default=None)

    def _on_blocks(self, op: str, a: Block, b: Block) -> Block:
        is_pointer = bool(a.base or b.base) and op in "+-"
        if op == "/" or ((a.value is None or b.value is None) and not is_pointer):
            is_mask = op in "&|" and any(isinstance(each.value, Cond) for each in (a, b))
            if not is_mask or None in (a.shape, b.shape):
                for each in (x for x in (a, b) if x.shape == ()):
                    self.note_value(each)
                return unfollowed(a, b)
            a, b = (replace(each, value=self.truth(each)) for each in (a, b))
        if isinstance(a.value, Cond) and isinstance(b.value, Cond) and op in "&|*":
            both = a.value | b.value if op == "|" else a.value & b.value
            a, b = (a, b) if op == "|" else _where_other_holds(a, b)
            return self._typed(both, a, b, is_exact=False)
        if op == "&" and any(
            isinstance(x.value, Cond) for x in (a, b)
        ):  # the other is a loaded flag
            return self._typed(self.truth(a) & self.truth(b), a, b, is_exact=False)
        x, y = self.term(a), self.term(b)
        if op in (*COMPARISONS, "min", "max"):
            signs = lower_bounds_in_doubt(op, x, y)
            self.trace.signs.update(each for each in signs if each[0].name in self.launch.numbers)
        is_data = x.has("load", "unknown") or y.has("load", "unknown")
        if is_data and op == "*" and x.has("load", "unknown") and y.has("load", "unknown"):
            return unfollowed(a, b)
        value = self._divided(op, x, y) if op in ("//", "%") and not is_data else on_terms(op, x, y)
        if op == "%" and isinstance(value, Term) and x.offset < 0 and (x - x.offset).atom:
            self.trace.signed |= {value} if is_data else set()
        if isinstance(value, Term) and is_data and not is_pointer:
            loaded = value.only(lambda part: any(each.has("load") for each in part))
            value = value if len(loaded.parts) <= _LONGEST_DATUM else None
        if value is None:
            return unfollowed(a, b)
        picked = (_scales(y, x), _scales(x, y)) if op == "*" else (TRUE, TRUE)
        result = self._typed(value, a, b, op not in _WRAPPING, picked)
        is_first_stride = op == "*" and (_is_first_stride(x, y) or _is_first_stride(y, x))
        return replace(result, place=self.place) if is_first_stride and result.place else result

    def _typed(
        self,
        value: Term | Cond,
        a: Block,
        b: Block,
        is_exact: bool,
        picked: tuple[Cond, Cond] = (TRUE, TRUE),
    ) -> Block:
        """`picked` says where each operand counts, as of a choice."""
        if len(value.operands) > _LARGEST_TERM and not (a.base or b.base):
            return unfollowed(a, b)
        value = self._as_least(self._as_share(value)) if isinstance(value, Term) else value
        bits = max(a.bits, b.bits)
        is_narrow = TRUE if isinstance(value, Cond) else a.is_narrow & b.is_narrow
        needed = (
            each.needed_exactly(own if is_exact or each.bits < bits else own & ~other.is_narrow)
            for each, other, own in zip((a, b), (b, a), picked, strict=True)
        )
        # A comparison or a quotient of values that fit cannot overflow.
        place = None if is_exact else _place_for_cast(a, b, bits) or self.place
        return replace(
            unfollowed(a, b),
            **dict(value=value, bits=bits or 32, is_narrow=is_narrow, place=place),  # type: ignore[arg-type]
            overflows=frozenset[Overflow]().union(*needed),
        )

    def _as_share(self, value: Term) -> Term:
        """`total // n + (rank < total % n)` is how many of them `range(rank, total, n)` has."""
        for extra in (x for x in value.args if x.op == "where" and x.args[1:] == (ONE, ZERO)):
            slack = extra.args[0].args[0] if extra.args[0].op == ">=" else ZERO
            for total, n in (x.args for x in slack.args if x.op == "mod" and x.is_uniform):
                rank = sym.mod(total, n) - 1 - slack
                is_share = value == sym.div(total, n) + extra.term
                if is_share and self.prover.proves(sym.within(rank, n), self.guard, effort=0):
                    return sym.cdiv(total - rank, n)
        return value

    def _as_least(self, value: Term) -> Term:
        """A band's height, `min(n, rows - first)`, where it is written with a test or with `%`."""
        if not (choice := value.atom) or choice.op != "where" or choice.args[0].op != ">=":
            return value
        test, a, b = choice.args
        is_capped = (a.is_uniform or b.is_uniform) and not value.has("load")
        if is_capped and test in (sym.below(a, b), sym.at_most(a, b)):
            return sym.minimum(a, b)
        for is_last, rest, size in ((test, a, b), (~test, b, a)):
            if rest.atom and rest.atom.op == "mod" and rest.atom.args[1] == size:
                for least in (size - 1 - is_last.args[0], size - is_last.args[0]):
                    same = sym.equal(value, sym.minimum(size, least))
                    if self.prover.proves(same, self.guard):
                        return sym.minimum(size, least)
        return value

    def _divided(self, op: str, a: Term, b: Term) -> Term:
        """Triton rounds towards zero."""
        if b.high < 0:
            raise Unreadable(f"{quoted(self.node)} has a negative divisor")
        divide = sym.div if op == "//" else sym.mod
        result = divide(a, b)
        if a.low < 0 and not self.prover.proves(sym.at_most(0, a), self.guard, effort=0):
            result = sym.where(sym.at_most(0, a), result, -divide(-a, b))
        if b.low < 1:
            self.trace.divisions[Division(a, b, result, self.guard, self.place)] = None
        return result

    def subscript(self, owner: Value, index: Value) -> Value:
        parts = index if isinstance(index, tuple) else (index,)
        if not isinstance(owner, Block) or any(each not in (None, slice(None)) for each in parts):
            return super().subscript(owner, index)
        if owner.shape is not None:
            parts += (slice(None),) * (len(owner.shape) - sum(each is not None for each in parts))
        kept = [axis for axis, each in enumerate(parts[::-1]) if each is not None]
        old = iter(owner.shape or ())
        shape = tuple(ONE if each is None else next(old, ONE) for each in parts)
        if owner.shape is None:
            return Block(None, sources=owner.leaves)
        return owner.moved(lambda each, axis: lane(kept[axis], each.extent or ONE), shape)


def _where_other_holds(a: Block, b: Block) -> tuple[Block, Block]:
    """Of `a & b`. The simpler has to be exact, and the other only where that holds."""
    if not (a.overflows or b.overflows):
        return a, b
    simpler, other = sorted((a, b), key=lambda x: (bool(x.overflows), len(x.leaves)))
    if not isinstance(test := simpler.value, Cond) or test.has("load", "unknown"):
        return a, b
    overflows = (x._replace(when=x.when & test) for x in in_order(other.overflows))
    other = replace(other, overflows=frozenset(overflows))
    return (a, other) if simpler is a else (other, b)


def _scales(index: Term, stride: Term) -> Cond:
    """Where a stride counts. One that has wrapped round does no harm at index 0."""
    is_plain = stride.is_uniform and index.low == 0 and not index.has("load", "unknown")
    return sym.at_most(1, index) if is_plain and stride.args and not stride.atom else TRUE


def _is_first_stride(index: Term, stride: Term) -> bool:
    """Such a product overflows long before its index does, and so is the place for a cast."""
    is_plain = all(len(part) < 2 for part in index.parts)
    return is_plain and bool(index.variables and stride.args) and stride.is_uniform


def _place_for_cast(a: Block, b: Block, bits: int) -> Place | None:
    """Of an earlier operation that may overflow already, since a cast here would be too late."""
    for each in (a, b):
        is_narrow = each.place and each.bits == bits and each.is_narrow is not FALSE
        if is_narrow and isinstance(each.value, Term) and fits(each.value, bits) is not TRUE:
            return each.place
    return None


def _beside_marks(index: Block, other: Block) -> Block:
    """Padding such as -1 equals no index, so the least of them may stand for all."""
    fills = [each.fill for each in other.regions]
    if not isinstance(index.value, Term) or index.regions or not fills:
        return index
    is_below = all(not isinstance(x, str) and x < index.value.low for x in fills)
    return replace(index, value=Term.of(index.value.low)) if is_below else index
