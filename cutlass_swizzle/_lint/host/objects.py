"""What a wrapper's attributes and subscripts give, on tensors and on unknown values."""

from __future__ import annotations

import ast
import contextlib
import math
import re
from collections import ChainMap
from dataclasses import replace

from ..._read.source import Source, quoted
from ..reading.expressions import MOST_ITEMS, Expressions
from ..reading.values import (
    DType,
    External,
    Method,
    Opaque,
    Range,
    Real,
    Record,
    Rejected,
    Unreadable,
    Value,
    is_constant,
    plain,
)
from ..symbolic import arithmetic as sym
from ..symbolic.budget import Budget
from ..symbolic.terms import FALSE, TRUE, Cond, Term, all_of
from .inputs import SMS, Inputs
from .tensors import MOST_DIMENSIONS, Rest, Sizes, Tensor, Tensors
from .torch_calls import OF_THE_DEVICE, TENSOR_ATTRIBUTES, sliced, tensor_attribute

SM_COUNT = re.compile(
    r"(?i)multi_?processor_count|num_sms?$|sm_count$|num_compute_units$|core_count$"
)
SAMPLE_LENGTH = 3  # at 2, a group's offset is also the size of the one before
_MOST_KEYS = 12


class Objects(Expressions):
    def __init__(self, source: Source, inputs: Inputs, budget: Budget) -> None:
        self.source, self.scope, self.node = source, ChainMap(), source.tree
        self.inputs, self.tensors, self.budget = inputs, Tensors(inputs), budget
        self.target = "tensor"
        self.attributes: dict[tuple[Opaque, str], Value] = {}  # those that the wrapper has set
        self.lists: list[Opaque] = []  # arguments that are read at one length, so not proved
        self.made_with: dict[str, tuple[int | Term, ...]] = {}  # a helper's result: its numbers
        self.totals: dict[str, bool] = {}  # tables that may be, by whether they hold offsets
        self.sequences: dict[Opaque, Cond] = {}  # where each is a list or a tuple, so no tensor
        self.classes: dict[Opaque, set[str]] = {}  # that an annotation or a call gives each
        self._indexed: set[Opaque] = set()  # while they were taken for lists
        self._names: dict[Opaque, dict[str, Cond]] = {}  # the strings that each is compared with
        self.lost: dict[int, tuple[Value, Value]] = {}  # what has changed and to what, by its id
        self.settings: dict[ast.AST, Value] = {}  # what each query of the platform has given
        self._absent: dict[Opaque, Cond] = {}  # where each is None
        self.left_empty: list[Cond] = []  # where it uses a tensor that nothing has written

    def note_used(self, value: Value) -> None:
        """It is returned, or PyTorch computes something from it."""
        for each in value if isinstance(value, tuple | list) else ():
            self.note_used(each)
        if self.is_tensor(value):
            tensor = self.tensor(value)
            tensor.storage.returned.append(tensor)
            if tensor.storage.is_unwritten:
                facts = (*self.inputs.facts, *(sym.at_most(1, size) for size in tensor.shape))
                self.left_empty.append(all_of(facts))

    def note_read(self, *values: Value) -> None:
        self.note_used(
            [x for x in values if isinstance(x, Tensor) and x.is_whole and x.storage.is_new]
        )

    def tensor(self, value: Value) -> Tensor:
        if isinstance(value, Tensor):
            return value
        if not isinstance(value, Opaque):
            raise Unreadable(f"{quoted(self.node)} is not known to be a tensor")
        if value in self._indexed:  # so its items are tied to it in ways that were not followed
            self.inputs.doubts |= value.sources
        return self.tensors.of(value)

    def is_tensor(self, value: Value) -> bool:
        return isinstance(value, Tensor) or (
            isinstance(value, Opaque) and value in self.tensors.given
        )

    def integer(self, value: Value) -> Term:
        if isinstance(value, Cond):
            return sym.where(value, 1, 0)
        if not isinstance(value, int | Term | Opaque) or self.is_tensor(value):
            raise Unreadable(f"{quoted(self.node)} is not known to be a whole number")
        return self.inputs.integer(value) if isinstance(value, Opaque) else Term.of(value)

    def is_number(self, value: Opaque) -> bool:
        return self.classes.get(value) == {"int"} or value.name in self.inputs.numbers

    def is_sequence(self, value: Opaque) -> bool:
        is_list = value in self.sequences and self.inputs.known(self.sequences[value]) is TRUE
        return is_list and not self.is_tensor(value)

    def length(self, sequence: Opaque) -> Term:
        return self.inputs.size(_part(sequence, ""), ".length", 0, self.inputs.bounds.dimension)

    def small(self, value: Value) -> Value:
        """Each value of a number that has few, such as `dim % x.ndim`, gets a path."""
        if isinstance(value, slice):
            return slice(*map(self.small, (value.start, value.stop, value.step)))
        is_number = isinstance(value, Opaque) and value.name in self.inputs.numbers
        if not (isinstance(value, Term) or (is_number and not self.is_tensor(value))):
            return value
        low, high = self.inputs.span(number := self.integer(value))
        if high - low >= 2 * MOST_DIMENSIONS:
            return value
        found = next((x for x in range(low, high) if self.holds(sym.equal(number, x))), high)
        self.inputs.require(sym.equal(number, found))
        return found

    def text(self) -> Value:
        return self.result()

    def result(self, *of: Value) -> Opaque:
        """A value that is not followed, and that may depend on these."""
        return Opaque(self.inputs.unique(self.target), sources=self.sources_of(of))

    def sources_of(self, value: Value) -> frozenset[str]:
        match value:
            case Opaque() | Real():
                return value.sources
            case Term() | Cond():
                return self.inputs.sources_of(value)
            case Tensor():
                return self.sources_of((*value.shape, *value.strides, *value.contents))
            case Sizes():
                return self.sources_of(value.tensor)
            case dict():
                return self.sources_of([*value.values()])
            case tuple() | list():
                return frozenset[str]().union(*map(self.sources_of, value))
        return frozenset()

    def attribute(self, owner: Value, name: str) -> Value:
        if SM_COUNT.match(name):
            fields = owner.fields if isinstance(owner, Record) else {}
            is_set = isinstance(owner, Opaque) and (owner, name) in self.attributes
            return number_or_sms(self.attributes[owner, name] if is_set else fields.get(name))
        match owner:
            case External(name="math") if isinstance(getattr(math, name, None), float):
                return getattr(math, name)
            case External(name="typing") if name == "TYPE_CHECKING":
                return False
            case External(name="torch" | "triton.language") if dtype := DType.named(name):
                return dtype
            case External():
                return External(f"{owner.name}.{name}")
            case Record() if name in owner.fields:
                return owner.fields[name]
            case DType() if name == "itemsize":
                return self.tensors.itemsize(owner)
            case int() | Term() if name == "value":  # of a constexpr
                return owner
            case Opaque() if (owner, name) in self.attributes:
                return self.attributes[owner, name]
            case Opaque() if name in OF_THE_DEVICE:  # which says nothing of its sizes
                return _part(replace(owner, sources=frozenset()), f".{name}")
            case Opaque() if not (
                name in TENSOR_ATTRIBUTES
                or self.is_tensor(owner)
                or owner.name in self.inputs.sampled_tables
            ):
                return _part(owner, f".{name}")
            case Opaque() | Tensor():
                self._note_present(owner)
                found = tensor_attribute(self, self.tensor(owner), name)
                if not isinstance(found, Method) or name in TENSOR_ATTRIBUTES or self._is_callee():
                    return found
                # Such as `x.grad`; or the owner has a `dtype`, and yet is no tensor.
                return _part(owner, f".{name}") if isinstance(owner, Opaque) else self.result(owner)
            case None:
                raise Rejected
        return Method(owner, name)

    def _note_present(self, value: Value) -> None:
        """Its attribute is taken, so it is not None."""
        if isinstance(value, Opaque) and value in self._absent:
            self.inputs.require(~self.inputs.known(self._absent[value]))
        elif isinstance(value, Opaque) and self.inputs.under is TRUE:
            self._absent[value] = FALSE

    def subscript(self, owner: Value, index: Value) -> Value:
        is_slicing = isinstance(index, tuple | slice)
        if isinstance(owner, Opaque) and self.classes.get(owner) == {"Tensor"}:
            self.tensor(owner)
        if isinstance(owner, Sizes | list | tuple):
            index = self.small(index)
        if isinstance(owner, Sizes) and not owner.tensor.may_have_more_dimensions:
            index = self._axes(index, len(owner.terms))
        if isinstance(owner, Sizes) and isinstance(index, int | slice):
            if isinstance(index, int) or is_constant([index.start, index.stop, index.step]):
                return self.tensors.some_of(owner, index)
        elif isinstance(owner, Opaque) and is_slicing and self.is_sequence(owner):
            self.sequences[part := self.result(owner)] = TRUE
            return part
        elif isinstance(owner, Opaque) and _is_global_table(owner, index) and not self._is_callee():
            self.inputs.doubts |= self.sources_of(index)  # some sizes may have no entry
            return self.result(owner, index)
        elif self.is_tensor(owner) or (isinstance(owner, Opaque) and is_slicing):
            found = sliced(self, self.tensor(owner), index)
            return self.result(owner) if found is NotImplemented else found
        elif isinstance(owner, Opaque) and isinstance(index, int | str):
            self._indexed.add(owner)
            return Opaque(SMS) if SM_COUNT.match(str(index)) else _part(owner, f"[{index!r}]")
        elif isinstance(owner, Opaque) and not self._is_callee():  # which may be a launch
            return self.result(owner, index)
        elif isinstance(owner, dict) and isinstance(index, DType) and _is_of_types(owner, index):
            return self.tensors.any_dtype(None)
        elif isinstance(owner, dict | list | tuple) and (
            is_unsettled(index) or isinstance(index, Cond | Opaque)
        ):
            if (key := self.key_in(owner, index)) is None:
                raise Rejected
            return owner[key]
        return super().subscript(owner, index)

    def _is_callee(self) -> bool:
        return getattr(self.source.parents.get(self.node), "func", None) is self.node

    def _axes(self, index: Value, rank: int) -> Value:
        """Each axis that a number such as `dim % x.ndim` may name gets a path."""
        if isinstance(index, slice):
            return slice(self._axes(index.start, rank), self._axes(index.stop, rank), index.step)
        if isinstance(index, Opaque) and index.name in self.inputs.numbers:
            index = self.integer(index)
        if not isinstance(index, Term):
            return index
        first, last = self.inputs.span(index)
        if first < -rank:
            return index
        last = min(last, rank)  # any later one gives the same slice, or an error
        return next((x for x in range(first, last) if self.holds(sym.equal(index, x))), last)

    def key_in(self, table: Value, key: Value) -> Value:
        """Each entry that it may select gets a path. None if it selects none."""
        keys = [*table] if isinstance(table, dict) else range(len(table))
        is_named = isinstance(key, Opaque | DType) and all(isinstance(x, str | DType) for x in keys)
        is_named |= isinstance(key, tuple) and all(isinstance(each, tuple) for each in keys)
        is_numbered = isinstance(key, Term | Cond) and all(isinstance(each, int) for each in keys)
        is_plain = is_named or (is_numbered and self.integer(key).low >= 0)
        keys = [x for x in keys if not is_plain or self.binary("==", key, x) is not False]
        if is_plain and len(keys) <= _MOST_KEYS:
            with contextlib.suppress(Unreadable):
                return next((x for x in keys if self.holds(self.binary("==", key, x))), None)
        self.inputs.doubts |= self.sources_of(key)  # some sizes may have no entry
        raise Unreadable(f"{quoted(self.node)} is not followed")

    def items(self, value: Value, count: int | None = None) -> list[Value]:
        if isinstance(value, Sizes):
            return [*map(plain, self.tensors.all_of(value, count))]
        if count is not None:
            self.tensors.expect(value, count)
        if isinstance(value, Range):
            start, stop = self.small(value.start), self.small(value.stop)
            value = Range(start, stop, value.step)
        if isinstance(value, Opaque) and count is None and self.is_sequence(value):
            least, most = self.inputs.span(self.length(value))
            count = least if least == most <= MOST_ITEMS else None
        if isinstance(value, Opaque) and count is not None:
            return [_part(value, f"[{at}]") for at in range(count)]
        is_argument = isinstance(value, Opaque) and value.kind == "argument"
        if is_argument and self.inputs.samples_lists and not self.is_tensor(value):
            self.lists += [value] * (value not in self.lists)
            names = [f"{value.name}[{at}]" for at in range(SAMPLE_LENGTH)]
            return [replace(value, name=name) for name in names]
        return super().items(value, count)

    def same_items(self, a: Value, b: Value) -> Value:
        for one, other in ((a, b), (b, a)):
            if not isinstance(other, Rest):
                self.tensors.expect(one, len(other))
        return super().same_items(a, b)

    def is_none(self, value: Value) -> Cond:
        if isinstance(value, External):  # such as `torch.version.hip`, or an optional import
            value = Opaque(value.name)
        if not isinstance(value, Opaque):
            return TRUE if value is None else FALSE
        flag = self.inputs.flag(replace(value, sources=frozenset()), " is None")
        return self._absent.setdefault(value, flag)


def is_unsettled(key: Value) -> bool:
    """Whether it has a size or a tensor's type in it, and so may be any key of a table."""
    if isinstance(key, tuple):
        return any(map(is_unsettled, key))
    return isinstance(key, Term) or (isinstance(key, DType) and key.name is None)


def _is_global_table(owner: Opaque, key: Value) -> bool:
    """One whose entries are not known, since a function changes it."""
    return owner.kind == "result" and owner.name.isidentifier() and is_unsettled(key)


def _is_of_types(table: dict[Value, Value], key: DType) -> bool:
    """Whether it only turns one type into another, which is worth no paths."""
    return key.name is None and all(isinstance(each, DType) for each in table.values())


def number_or_sms(value: Value) -> Value:
    """Of what is named as a count of SMs. It may be a constant, or leave a few of them free."""
    is_known = isinstance(value, int) or (isinstance(value, Term) and not value.has("opaque"))
    return value if is_known else Opaque(SMS)


def _part(whole: Opaque, suffix: str) -> Opaque:
    """What an object holds is up to its class, so a witness may not choose it."""
    kind = "result" if whole.kind == "result" else "attribute"
    return Opaque(whole.name + suffix, kind, whole.sources)
