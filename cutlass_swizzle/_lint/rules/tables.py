"""Sample contents for the tables that a kernel loads its indices from.

A proof only assumes that such indices are in range. To find a fault that involves them, the
launch is examined again with the plainest contents that meet the assumption:

    x[ids[i], :]                            ids = [n - 1, n - 2, ..., 0]
    x[ids[i], :] if ids[i] >= 0             those, and ids = [-1, n - 2, ..., 0]
    x[i, :] if kind[i] != skipped           kind = [skipped, ...]
    x[block[i] * B + j, :], j < B           block = [n // B - 1, ..., 0]
    x[i, t], t < used[i]                    used = [n, n, ...]
    x[page[i, t // P], t % P], t < used[i]  used = [1, 1, ...]
    x[cu[i] + t], t < cu[i + 1] - cu[i]     cu = [0, L, 2L, ...]
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ..host.launch import Launch, table_entry
from ..kernel.trace import Access, Trace
from ..reading.values import DTYPES
from ..symbolic import arithmetic as sym
from ..symbolic.terms import FALSE, ONE, ZERO, Atom, Cond, Node, Term, atom, inputs_of
from .layout import (
    indices,
    is_data,
    is_from_data,
    is_switch,
    masked_ranges,
    natural_size,
    without_data,
)
from .words import prose_of

_INT32, _INT64 = map(DTYPES.index, ("int32", "int64"))
_WIDE = re.compile(r"(?i)\b(int64|i64|long(tensor)?)\b")


class _Use(NamedTuple):
    """An index along an axis of this size, which is `load` and a rest."""

    load: Atom
    rest: Term
    size: Term
    access: Access


class Sampled(NamedTuple):
    launch: Launch
    gathers: bool  # so an operand is not meant to have the output's index
    is_padding: bool = False  # so only what the wrapper allocates is to be written
    is_computed: bool = False  # by the wrapper, so all that is known is that it may name any row


def with_sample_tables(launch: Launch, trace: Trace) -> list[Sampled]:
    """None at all, if no table is understood."""
    found = _sampled(launch, trace, takes_computed=False)
    more = () if found else _sampled(launch, trace, takes_computed=True)[:1]
    return [*found, *(each._replace(is_computed=True) for each in more if not each.is_padding)]


def _sampled(launch: Launch, trace: Trace, takes_computed: bool) -> list[Sampled]:
    tables = _Tables(launch, trace, takes_computed)
    for uses in (understood := tables.uses()):
        if any(each.rest.variables or each.rest != uses[0].rest for each in uses):
            tables.add_starts(uses)
        else:
            tables.add_rows(uses)
    tables.add_lengths()
    marks = tables.marks()
    if not (tables.contents or marks):
        return []
    sampled = replace(launch, tables={x: y + 1 for x, y in marks.items()} | tables.contents).given(
        *tables.facts
    )
    # The sizes that only the data stood for are now the witness's to choose.
    sizes = (x.size for each in understood for x in each if is_from_data(x.size))
    chosen = {x.args[0]: atom("size", name=x.args[0].name, low=1, high=x.high).term for x in sizes}
    chosen |= tables.renamed | _open_types(sampled)

    def holding(contents: dict[Atom, Term], *facts: Cond) -> Launch:
        own = replace(sampled, tables=contents)
        return own.given(*facts, *_within_limits(own)).substituted(chosen)

    found = [Sampled(holding(tables.contents), tables.gathers)] if tables.contents else []
    is_first = sym.equal(table_entry().term, 0)
    if padded := {x: sym.where(is_first, y, sampled.tables[x]) for x, y in marks.items()}:
        is_given = (~launch.is_none.get(x, FALSE) for x in inputs_of(marks.values()))
        found.append(Sampled(holding(sampled.tables | padded, *is_given), True, is_padding=True))
    return found


def _open_types(launch: Launch) -> dict[Atom, Term]:
    """A table of whose type nothing is checked or said may be int32, as well as int64."""
    codes = (launch.tensors[base].dtype.code.atom for base in launch.tables)
    free = (x for x in codes if x and x not in launch.facts.inputs)
    return {
        each: atom("size", name=each.name, low=_INT32, high=_INT64).term
        for each in free
        if each.low <= _INT32 < each.high and not _WIDE.search(prose_of(launch))
    }


def _within_limits(launch: Launch) -> Iterator[Cond]:
    """Sample contents rise or fall, so their first and last entries are the extremes."""
    for base, contents in launch.tables.items():
        for at in (ZERO, launch.tensors[base].numel - 1):
            entry = sym.Substitution({table_entry(): at})(contents)
            yield sym.below(entry, 2**31)  # so a table of either type holds it
            for each in launch.limits_of(base):
                yield sym.at_most(*((entry, each.bound) if each.is_upper else (each.bound, entry)))


class _Tables:
    def __init__(self, launch: Launch, trace: Trace, takes_computed: bool) -> None:
        self.launch, self.trace, self.gathers = launch, trace, False
        self._takes_computed = takes_computed
        self.contents: dict[Atom, Term] = {}
        self.renamed: dict[Atom, Term] = {}
        self.facts: list[Cond] = []
        self._unclear: set[Atom | None] = set()
        self._written = {each.base for each in trace.accesses if each.kind != "load"}

    def _table_of(self, load: Atom) -> Atom | None:
        """If the caller fills it, and no other data say which entry is loaded."""
        base = self.trace.loaded.get(load.name)
        if not base or base in self._written or load.args[0].has("load", "unknown"):
            return None
        storage = (tensor := self.launch.tensors[base]).storage
        is_callers = storage.origin == "given" and storage.name not in self.launch.doubts
        is_narrow = storage.origin == "computed" and tensor.dtype.name == "int32"
        return base if is_callers or (is_narrow and self._takes_computed) else None

    def uses(self) -> list[list[_Use]]:
        """Of each table whose entries are only used as they are, so that any in range will do."""
        found: dict[Atom, list[_Use]] = {}
        for access in (each for each in self.trace.accesses if is_data(each.offset)):
            tensor = self.launch.tensors[access.base]
            places = indices(access.offset, tensor.strides) or ()
            self._unclear |= set() if places else self.trace.tables_in(access.offset)
            for index, size in zip(places, tensor.shape, strict=False):
                rest = without_data(index)
                data, count = _unclamped(index - rest, size), size
                if access.kind == "load":  # several entries may then name one row
                    data, count = _before_division(data, size)
                width = math.gcd(*data.parts.values())
                if width > 1 and 0 <= rest.low <= rest.high < width:
                    data, rest, count = data.divided(Term.of(width))[0], ZERO, sym.div(count, width)
                if (load := _load_in(data)) and (base := self._table_of(load)):
                    found.setdefault(base, []).append(_Use(load, rest, count, access))
                else:
                    self._unclear |= self.trace.tables_in(index)
        return [uses for base, uses in found.items() if base not in self._unclear]

    def marks(self) -> dict[Atom, Term]:
        """For each table, an entry that the kernel tests for: a negative one, or one value."""
        found: dict[Atom, Term] = {}
        indexing = {x for each in self.trace.accesses for x in self.trace.tables_in(each.offset)}
        tests = {x for each in self.trace.accesses for x in each.guard.tests}
        for load, mark in filter(None, map(_mark_in, sorted(tests, key=lambda x: x.serial))):
            base = self._table_of(load)
            if base and (base in self.contents or base not in indexing):
                found.setdefault(base, mark)
        return found

    def add_rows(self, uses: list[_Use]) -> None:
        base = self.trace.loaded[uses[0].load.name]
        tests = (x for each in self.trace.accesses for x in each.guard.conjuncts)
        found = (x for each in tests for x in sym.assuming([uses[0].access.guard], each).tests)
        own = {
            sym.Substitution({y: z.term for y in x.operands if (z := _load_in(y.term))})(x)
            for x in found
            if base in self.trace.tables_in(x) and not (is_switch(x) or _mark_in(x))
        }
        # The kernel's own test of the range may admit one index too many.
        spare = next((x for x in (0, 1) if own <= _tests_of_range(uses, x)), None)
        if spare is None:
            return
        size = functools.reduce(sym.minimum, (each.size for each in uses))
        for each in (x for x in uses if x.access.kind != "load"):  # each row is named once
            if (count := self._count(each.load.args[0], each.access)) is None:
                return
            self.facts += sym.equal(each.size, count), sym.equal(size, count)
        self.gathers = True
        self.contents[base] = size + spare - 1 - sym.mod(table_entry().term, size) - uses[0].rest

    def add_starts(self, uses: list[_Use]) -> None:
        """Sequences of one length that fill the axis. Only a mask says that any length will do."""
        base, entry = self.trace.loaded[uses[0].load.name], table_entry().term
        bounds = (
            (each, bound - without_data(bound))
            for each in uses
            for index, bound in masked_ranges(each.access.guard)
            if index == each.rest and is_data(bound)
        )
        if not (found := next(bounds, None)):
            return
        use, bound = found
        at, is_length = use.load.args[0], use.load not in bound.operands
        start = bound.only(lambda part: any(use.load in each.operands for each in part))
        other, count = _load_in(bound - start), self._count(at - at.offset, use.access)
        if not (other and count and (ends := self._table_of(other))) or at.offset not in (0, -1):
            return
        if other.args[0] - at != (ONE if ends is base else ZERO) or (ends is base and is_length):
            return
        is_list = all(len(part) == c == 1 for part, c in (at - at.offset).parts.items())
        if ends in self._unclear or not is_list:
            return
        length = atom("size", name=f"{base}.length", low=1, high=2**30).term
        self.contents[ends] = length if is_length else (entry + 1) * length
        self.contents[base] = (entry - at.offset) * length
        # With a name of its own, `len(cu) - 1` is seen to be positive in a product.
        if count.offset < 0 and (own := (count - count.offset).atom) and own.op == "size":
            named = atom("size", name=f"{base}.count", low=1, high=own.high + count.offset)
            self.renamed[own] = named.term - count.offset
        for each in uses:
            self.facts += sym.equal(each.size, count * length), *self._reaching(each, length)
            limits = (x for index, x in masked_ranges(each.access.guard) if index == each.rest)
            self.facts += (sym.at_most(length, x) for x in limits if x.is_uniform)

    def add_lengths(self) -> None:
        """Of rows that are padded to one size. They are taken to be full."""
        sizes: dict[Atom | None, set[Term | None]] = {}
        for access in self.trace.accesses:
            tensor = self.launch.tensors[access.base]
            places = indices(access.offset, tensor.strides) or ()
            along = dict(zip(places, tensor.shape, strict=False))
            for index, bound in masked_ranges(access.guard):
                is_clamped = bound.atom and bound.atom.op == "min"
                sides = bound.args[0].args if is_clamped else [bound]
                load = next(filter(None, map(_load_in, map(_without_floor, sides))), None)
                is_plain = load and self._table_of(load) and not is_data(access.offset)
                if not index.has("lane"):
                    continue
                if load and is_data(access.offset) and self._is_paged(access, index):
                    sizes.setdefault(self._table_of(load), set()).add(ONE)
                    continue
                if is_plain and index not in along:
                    continue
                for base in self.trace.tables_in(bound):
                    sizes.setdefault(base, set()).add(along[index] if is_plain else None)
        indexing = {x for each in self.trace.accesses for x in self.trace.tables_in(each.offset)}
        for base, (size, *others) in sizes.items():
            if base and size and not (others or base in indexing or base in self.contents):
                self.contents[base] = size

    def _is_paged(self, access: Access, position: Term) -> bool:
        """Whether the position says which entry of a table gives the row. One of it always fits."""
        pages = (each for each in access.offset.leaves if each.op == "load")
        return any(x.op == "counter" for each in pages for x in each.variables & position.variables)

    def _count(self, at: Term, access: Access) -> Term | None:
        """How many entries are loaded, if they are the first so many."""
        count = natural_size(at, access.guard)
        is_own = count and count.is_uniform and at.inputs <= count.inputs
        return count if is_own and at.offset == 0 and at.variables else None

    def _reaching(self, use: _Use, length: Term) -> list[Cond]:
        """A number such as `max_len` is the length. Any other limit of the launch allows it."""
        extents = {each: each.extent or ONE for each in use.rest.variables}
        if not all(each.is_uniform for each in extents.values()):
            return []
        inputs = sorted(inputs_of(extents.values()))
        if numbers := [each for each in inputs if each.name in self.launch.numbers]:
            return [sym.equal(each.term, length) for each in numbers]
        last = sym.Substitution({each: extent - 1 for each, extent in extents.items()})(use.rest)
        return [sym.at_most(length, last + 1)]


def _mark_in(test: Cond) -> tuple[Atom, Term] | None:
    for side in (test.args[0], -test.args[0] - (test.op == ">=")):
        rest = without_data(side)
        if (
            (load := _load_in(side - rest))
            and rest.is_uniform
            and (test.op == "==" or rest == ZERO)
        ):
            return load, -rest if test.op == "==" else -ONE
    return None


def _tests_of_range(uses: list[_Use], spare: int) -> set[Cond]:
    tests = {sym.below(each.load.term + each.rest, each.size + spare) for each in uses}
    tests |= {sym.at_most(0, each.load.term + each.rest) for each in uses}
    return tests | {~each for each in tests}


def _unclamped(index: Term, size: Term) -> Term:
    """A clamp to the axis changes no index that is in range."""
    own = index.atom
    if own and own.op in ("min", "max"):
        inner = {*own.args} - {size - 1 if own.op == "min" else ZERO}
        return _unclamped(inner.pop(), size) if len(inner) == 1 else index
    return index


def _without_floor(length: Term) -> Term:
    """`max(length, 1)`, of one that is positive."""
    own = length.atom
    inner = {*own.args} - {ZERO, ONE} if own and own.op == "max" else set()
    return inner.pop() if len(inner) == 1 else length


def _before_division(index: Term, size: Term) -> tuple[Term, Term]:
    """`slot // top_k` is below `tokens` where `slot` is below `tokens * top_k`."""
    own = index.atom
    if own and own.op == "div" and own.args[1].is_uniform and own.args[1].low >= 1:
        return own.args[0], size * own.args[1]
    return index, size


def _load_in(data: Term) -> Atom | None:
    """The load that it is, where a mask or a test may put one number in its place."""
    own: Node | None = data.atom
    if isinstance(own, Atom) and own.op == "where":
        sides = [each for each in own.args[1:] if not each.is_uniform]
        own = sides[0].atom if len(sides) == 1 else None
    return own if isinstance(own, Atom) and own.op == "load" else None
