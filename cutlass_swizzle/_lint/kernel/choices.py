"""One of two values: after a branch, by `tl.where`, or in a type that a constexpr chooses."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace

from ..reading.values import DType, Value
from ..symbolic import arithmetic as sym
from ..symbolic.terms import (
    FALSE,
    TRUE,
    ZERO,
    Cond,
    Term,
    all_of,
    any_of,
    in_order,
    inputs_of,
)
from .blocks import (
    UINT32,
    Block,
    Either,
    Lost,
    as_block,
    finished,
    fits,
    has_lanes,
    unfollowed,
    with_padding,
    zipped,
)
from .operators import Operators
from .padding import Region, tidied


class Choices(Operators):
    def choice(self, test: Value, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        if (holds := self.tested(test)) is TRUE or holds is FALSE:
            return yes() if holds is TRUE else no()
        return self.merged(holds, self.under(holds, yes), self.under(~holds, no))

    def merged(self, test: Cond, a: Value, b: Value) -> Value:
        """The values of two branches. Under a constexpr each keeps its own type."""

        def either(x: Value, y: Value) -> Value:
            found = x if x is y else self.selected(Block(value=test), x, y)
            if not (isinstance(found, Block) and found.value is not None and test.is_uniform):
                return found
            x, y = as_block(x), as_block(y)
            if x.is_narrow is y.is_narrow:
                return found
            return replace(found, is_narrow=(test & x.is_narrow) | (~test & y.is_narrow))

        if isinstance(a, DType) and isinstance(b, DType) and test.is_uniform:
            return a if a == b else DType(sym.choice(test, a.code, b.code))
        found = zipped(either, a, b)
        is_kept = isinstance(found, Lost) and found is not a and test.is_uniform
        return Either(found.why, test, a, b) if is_kept else found

    def value(self, node: ast.expr) -> Value:
        found = super().value(node)
        while isinstance(found, Either):
            yes, no = ({*x.conjuncts} <= {*self.guard.conjuncts} for x in (found.test, ~found.test))
            if not (yes or no):
                break
            found = found.yes if yes else found.no
        return found

    def selected(self, test: Block, yes: Value, no: Value) -> Value:
        if all(isinstance(each, int | Term) for each in (yes, no)) and self.truth(test).is_uniform:
            return sym.where(self.truth(test), yes, no)
        a, b = as_block(yes), as_block(no)
        result = self._selected(test, a, b)
        if any(each.is_multiplied for each in test.reads):
            result = finished(result)
        if all(x.is_not_negative or x.fill == 0 or x.value == ZERO for x in (a, b)):
            result = replace(result, is_not_negative=True)
        result = replace(result, floor=min(a.least, b.least))
        if not (a.regions or b.regions or test.regions or result.value is None):
            return result
        # Each lane takes either side, as far as data decide.
        tests = test.value.conjuncts if isinstance(test.value, Cond) else ()
        known = all_of(each for each in tests if not _is_lane_data(each))
        first = a if known is test.value else with_padding("either", unfollowed(a, b), a, b)
        regions = (
            each._replace(when=each.when & holds)
            for side, other, holds in ((first, b, known), (b, a, ~known))
            for each in _in_place_of(side, other)
        )
        result = replace(result, regions=frozenset(x for x in tidied(regions) if has_lanes(x.when)))
        return with_padding("where", result, test, a, b, result) if test.regions else result

    def _selected(self, test: Block, a: Block, b: Block) -> Block:
        if test.value is None and (a.value is None or b.value is None):
            return unfollowed(test, a, b)
        holds = self.truth(test)
        # A test of the grid's sizes, as of `SPLIT_K == 1`, says whether the product is whole.
        is_epilogue = holds.is_uniform and holds.inputs.isdisjoint(inputs_of(self.launch.grid))
        a, b = a.only_if(holds, b, is_epilogue), b.only_if(~holds, a, is_epilogue)
        if (a.value is None or b.value is None) and not (a.base or b.base):
            if not (holds & self.guard).has("load", "unknown"):
                self.note_value(test)
            return unfollowed(test, a, b)
        if isinstance(a.value, Cond) and isinstance(b.value, Cond):
            value: Term | Cond = (holds & a.value) | (~holds & b.value)
        else:
            value = sym.where(holds, self.term(a), self.term(b))
        result = self._typed(value, a, b, is_exact=False, picked=(holds, ~holds))
        both = unfollowed(test, result)
        overflows = result.overflows | test.overflows
        return replace(
            result, shape=both.shape, reads=both.reads, leaks=both.leaks, overflows=overflows
        )

    def cast(self, value: Value, dtype: Value) -> Block:
        if isinstance(dtype, DType) and (choice := dtype.code.atom) and choice.op == "where":
            test, *codes = choice.args
            return as_block(self.merged(test, *(self.cast(value, DType(x)) for x in codes)))
        block, name = as_block(value), dtype.name if isinstance(dtype, DType) else None
        if block.value is None or block.base or not (name and "int" in name):
            if block.shape == ():
                self.note_value(block)
            sources = frozenset(each for each in block.leaves if each.op != "base")
            fill = block.value.constant if isinstance(block.value, Term) else block.fill
            result = replace(unfollowed(block), sources=sources, fill=fill)
            return with_padding(
                "cast",
                replace(result, is_not_negative=block.is_not_negative, is_loaded=block.is_loaded),
                block,
            )
        if name == "int1":
            return replace(block, value=self.truth(block))
        term = self.term(block)
        if (
            name.startswith("u")
            and not term.has("load")
            and not (term.low >= 0 and dtype.bits == 64)
        ):
            value = sym.wrapped(term, 0, 2**dtype.bits - 1)
            bits, is_narrow = (UINT32, TRUE) if dtype.bits == 32 else (32, FALSE)
            return replace(block, value=value, bits=bits, is_narrow=is_narrow, place=None)
        overflows = block.needed_exactly() if dtype.bits > block.bits else block.overflows
        is_narrow = TRUE if dtype.bits < 64 else FALSE
        place = self.place if fits(term, dtype.bits) is not TRUE and dtype.bits < 64 else None
        if dtype.bits == block.bits and block.is_narrow is TRUE:
            place = block.place
        bits = min(dtype.bits, 32)
        return replace(
            block, value=term, bits=bits, is_narrow=is_narrow, place=place, overflows=overflows
        )


def _in_place_of(side: Block, other: Block) -> list[Region]:
    """The parts of one side of a `where`. A constant that replaces padding is padding too."""
    parts, padded = (
        side.parts(None),
        any_of(x.when for x in in_order(other.regions) if x.is_padding),
    )
    if side.regions or isinstance(fill := parts[0].fill, str) or parts[1:]:
        return parts
    return [Region(padded, fill, True), Region(~padded, fill, False)]


def _is_lane_data(test: Cond) -> bool:
    loaded = (each for each in test.operands if each.op in ("load", "unknown"))
    return any(x.op == "lane" for each in loaded for x in each.variables)
