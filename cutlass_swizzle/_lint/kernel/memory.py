"""Loads, stores and atomics: through pointers, block pointers and tensor descriptors."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from ..._read.source import quoted
from ..host.launch import LARGEST_BLOCK, is_block_size, table_entry
from ..reading.values import DType, Value
from ..symbolic import arithmetic as sym
from ..symbolic.terms import FALSE, TRUE, Atom, Cond, Term, all_of, atom, product
from .blocks import Block, Either, Read, Shape, Window, as_block, has_lanes, lanes_of, unfollowed
from .choices import Choices
from .padding import DATA, UNKNOWN, Region, tidied
from .trace import Access, Gap

_INT64 = DType.named("int64")
_TMA_BITS = 128
_SHORTEST_SIDE, _USUAL_BLOCK = 16, 2**15
_SHORT = {"int8": 8, "uint8": 8, "int16": 16}
_KINDS: dict[str, Literal["load", "store", "atomic"]] = {"load": "load", "store": "store"}


class Memory(Choices):
    def window(
        self, base: Value, shape: Value, strides: Value, block_shape: Value, offsets: Value = ()
    ) -> Window:
        sizes, steps, at = (tuple(map(as_block, self._tuple(x))) for x in (shape, strides, offsets))
        extents = tuple(map(self.term, self._tuple(block_shape)))
        self.compiles_if(all_of(map(is_block_size, extents)))
        at = tuple(self.cast(each, _INT64) for each in at)  # so `tl.advance` adds in 64 bits
        window = Window(as_block(base), sizes, steps, extents, at)
        if not at:
            self._note_alignment(window)
        return window

    def _note_alignment(self, descriptor: Window) -> None:
        """Its strides and its block's rows are multiples of 16 bytes, whatever its type is."""
        base = descriptor.base.base
        bits = self.launch.tensors[base].dtype.bits if base else None
        sizes = *map(self.term, descriptor.strides[:-1]), *descriptor.block_shape[-1:]
        needed, usual = (
            all_of(sym.equal(sym.mod(x, _TMA_BITS // (bits or each)), 0) for x in sizes)
            for each in (32, 8)
        )
        self.compiles_if(needed, usual)

    def _tuple(self, value: Value) -> list[Value]:
        return [*value] if isinstance(value, tuple | list) else [value]

    def advanced(self, window: Window, steps: Value) -> Window:
        pairs = zip(window.offsets, map(as_block, self._tuple(steps)), strict=True)
        return replace(window, offsets=tuple(self.on_blocks("+", *pair) for pair in pairs))

    def pointers(self, window: Window, checked: Value) -> tuple[Block, Block]:
        """And their mask. Triton computes these in 64 bits."""
        shape, pointer, mask = window.block_shape, window.base, as_block(True)
        axes = zip(window.offsets, lanes_of(shape), window.shape, window.strides, strict=True)
        for axis, (offset, place, size, stride) in enumerate(axes):
            index = self.on_blocks(
                "+", self.cast(offset, _INT64), Block(shape, place, is_narrow=FALSE)
            )
            pointer = self.on_blocks("+", pointer, self.on_blocks("*", index, stride))
            if (is_checked := self._checks(checked, axis)) is not FALSE:
                for test in (
                    self.on_blocks(">=", index, as_block(0)),
                    self.on_blocks("<", index, size),
                ):
                    mask = self.on_blocks(
                        "&", mask, self.on_blocks("|", test, as_block(~is_checked))
                    )
        return replace(pointer, shape=shape), mask

    def _checks(self, checked: Value, axis: int) -> Cond:
        """Whether this `boundary_check` has the axis. A constexpr may choose it."""
        if isinstance(checked, Either):
            yes, no = (self._checks(each, axis) for each in (checked.yes, checked.no))
            return (checked.test & yes) | (~checked.test & no)
        return self.truth(self.binary("in", axis, self._tuple(checked or ())))

    def access(
        self, function: str, pointer: Value, mask: Value = None, value: Value = None
    ) -> Block:
        """`value` is what is written, or what a load gives where its mask is false."""
        kind = _KINDS.get(function, "atomic")
        is_computed = isinstance(mask, Block)
        pointer, mask = as_block(pointer), as_block(True if mask is None else mask)
        given = None if value is None else as_block(value)
        shape = unfollowed(pointer, mask).shape
        enabled = self.tested(mask)
        if mask.value is FALSE and is_computed:
            self.trace.gaps.append(Gap(self.place, "this mask is never true"))
        guard, reads = self.guard & enabled, frozenset[Read]()
        self.note(pointer.overflows, enabled)
        if given and kind != "load":
            self.note_value(given, enabled)
        address = sym.assuming([guard], self.term(pointer))
        if pointer.value is None and pointer.head:  # so the kernel is read again
            address += pointer.head.term
        for test, base, offset in self._targets(address, TRUE):
            if (own := sym.assuming([test], guard) & test) is FALSE:
                continue
            lanes = sorted(each for each in (offset.variables | own.variables) if each.op == "lane")
            self.compiles_if(
                sym.at_most(product(shape or ()), LARGEST_BLOCK), is_usual_block(shape)
            )
            is_none = self.launch.is_none.get(base, FALSE)
            if is_none.inputs & self.launch.facts.inputs:  # the wrapper's checks may depend on it
                self.note_fact(~is_none)
            self.compiles_if(~is_none)
            variables, written = (*self.variables, *lanes), None if kind == "load" else given
            self.trace.accesses.append(
                Access(kind, base, offset, own, variables, self.place, written, function)
            )
            reads |= {Read(base, offset, own, self.place)}
        if kind == "atomic":
            return Block(shape, sources=frozenset({atom("load", name=self.unique("atomic"))}))
        offsets = [each.offset for each in sorted(reads, key=lambda each: each.base)] or [address]
        loaded = atom("load", *offsets, name=self.unique("load"), low=-(2**63), high=2**63).term
        is_narrow, bits = FALSE, 32
        if len(reads) == 1:
            (read,) = reads
            self.trace.loaded[loaded.args[0].name] = read.base
            dtype = self.launch.tensors[read.base].dtype
            is_narrow = TRUE if dtype.name in _SHORT else dtype.is_narrow
            bits = _SHORT.get(dtype.name or "", bits)
            if known := self._contents(read):
                loaded, reads = known, frozenset()
        if given and isinstance(given.value, Term) and not given.value.has("load"):
            loaded = sym.where(enabled, loaded, given.value)
        fill = given.parts(shape)[-1].fill if given else 0
        fill = UNKNOWN if fill == DATA else fill  # the wrapper may pass what is neutral
        regions = tidied([Region(~enabled, fill, True)] if has_lanes(enabled) else ())
        block = Block(shape, loaded, bits, is_narrow, reads=reads, regions=regions)
        is_not_negative = bool(reads) and all(self._has_no_sign(each.base) for each in reads)
        origins = {self.launch.tensors[each.base].storage.origin for each in reads}
        is_loaded = origins <= {"given"} and not is_not_negative
        return replace(block, is_loaded=is_loaded, is_not_negative=is_not_negative)

    def _has_no_sign(self, base: Atom) -> bool:
        name, limits = self.launch.tensors[base].dtype.name or "", self.launch.limits_of(base)
        is_checked = any(not each.is_upper and each.bound.low >= 0 for each in limits)
        return is_checked or name.startswith("uint") or name == "int1"

    def _contents(self, read: Read) -> Term | None:
        if sample := self.launch.tables.get(read.base):
            return sym.Substitution({table_entry(): read.offset})(sample)
        tensor = self.launch.tensors[read.base]
        if not tensor.contents or {*tensor.storage.users} != {self.launch.place}:
            return None
        found = tensor.contents[-1]
        for at, each in enumerate(tensor.contents[:-1]):
            found = sym.where(sym.equal(read.offset, at), each, found)
        return found

    def _targets(self, address: Term, test: Cond) -> list[tuple[Cond, Atom, Term]]:
        """Each tensor that it may point into, with the condition for that, and the offset."""
        for each in address.args:
            if each.op == "where" and any(
                x.op == "base" or x in self.launch.undecided
                for side in each.args[1:]
                for x in side.args
                if side.parts.get((x,)) == 1
            ):
                sides = each.args[0], ~each.args[0]
                return [
                    x
                    for side in sides
                    for x in self._targets(sym.assuming([side], address), test & side)
                ]
        alone = [each for each in address.args if address.parts.get((each,)) == 1]
        if len(bases := [each for each in alone if each.op == "base"]) == 1:
            if not (offset := address - bases[0].term).has("base"):
                return [(test, bases[0], offset)]
        elif pointer := self.likely_pointer(address):
            self.trace.pointers.add(pointer)
            return []
        text = f"it is not known which tensor {quoted(self.node)} points into"
        self.trace.gaps.append(Gap(self.place, text))
        return []


def is_usual_block(block: Shape | None) -> Cond:
    """Triton may not compile a tiny or a huge block, here or in an earlier launch."""
    sides = [each for each in block or () if each.high >= _SHORTEST_SIDE]
    tests = [sym.at_most(_SHORTEST_SIDE, each) for each in sides]
    is_fixed = not (size := product(block or ())).args
    return all_of(tests) & (TRUE if is_fixed else sym.at_most(size, _USUAL_BLOCK))
