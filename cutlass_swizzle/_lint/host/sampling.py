"""The caller's lists and tables of groups, which are read at one length and then at any."""

from __future__ import annotations

import itertools
from dataclasses import replace

from ..reading.modules import Module, names_in
from ..reading.values import Opaque, Value, is_constant
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ZERO, Term
from .contents import listed, listed_or_zeros, table
from .objects import SAMPLE_LENGTH
from .operators import Operators
from .tensors import Tensor


class Sampling(Operators):
    def is_listed(self, value: Opaque) -> bool:
        """Whether the file iterates over a variable of this name, or sums it."""
        return value.kind == "argument" and value.name in Module.of(self.source).iterated

    def is_unread_list(self, value: Opaque) -> bool:
        return not (self.inputs.samples_lists or self.is_tensor(value)) and (
            value.kind == "result" or self.is_listed(value)
        )

    def tensor(self, value: Value) -> Tensor:
        is_new = isinstance(value, Opaque) and not self.is_tensor(value)
        if is_new and value.kind == "argument" and value.name in self.inputs.sampled_tables:
            sizes = self._entries(value)
            are_offsets = self.inputs.sampled_tables[value.name]
            entries = [ZERO, *itertools.accumulate(sizes)] if are_offsets else sizes
            self.tensors.given[value] = self.tensors.vector(value, entries)
            self.lists.append(value)
        return super().tensor(value)

    def subscript(self, owner: Value, index: Value) -> Value:
        if isinstance(owner, Opaque) and owner.name in self.inputs.sampled_tables:
            self.tensor(owner)
        if isinstance(index, int) and index == -1:
            self.note_total(owner, are_offsets=True)
        return super().subscript(owner, index)

    def has_known_entries(self, value: Value) -> bool:
        is_sampled = isinstance(value, Opaque) and value.name in self.inputs.sampled_tables
        return (is_sampled or self.is_tensor(value)) and bool(listed(self.tensor(value)))

    def note_total(self, value: Value, are_offsets: bool) -> None:
        """The wrapper takes a tensor's sum or its last entry, as of groups' sizes or offsets."""
        if self.is_tensor(value) and (storage := self.tensor(value).storage).origin == "given":
            self.totals.setdefault(storage.name, are_offsets)

    def sampled(self, tensor: Tensor) -> Value:
        """A caller's table as a list, at one length. The kernel then loads these entries."""
        owner = next((x for x, given in self.tensors.given.items() if given is tensor), None)
        launches = (x for each in self.source.launches.values() for x in each)
        is_passed = any(tensor.storage.name in names_in(each) for each in launches)
        if not (self.inputs.samples_lists and owner and is_passed) or tensor.shape[1:]:
            return NotImplemented
        self.inputs.require(sym.equal(tensor.numel, SAMPLE_LENGTH))
        entries = self._entries(owner)
        self.tensors.given[owner] = replace(tensor, contents=tuple(entries))
        self.lists.append(owner)
        return entries

    def _entries(self, owner: Opaque) -> list[Term]:
        most = self.inputs.bounds.dimension
        return [self.inputs.size(owner, f"[{at}]", 0, most) for at in range(SAMPLE_LENGTH)]

    def filled(self, owner: Value, key: Value, value: Value) -> bool:
        """Follows `offsets[1:] = sizes.cumsum(0)`, if the entries are known."""
        if (
            all(isinstance(x, Tensor) and len(x.shape) == 1 for x in (owner, value))
            and not owner.rank
        ):
            # What is copied into a vector is a vector, though its rank was open.
            self.inputs.limits.append(sym.at_most(value.numel, self.inputs.bounds.dimension))
        old, new = listed_or_zeros(owner), listed(value)
        if not (old and new and isinstance(key, slice) and is_constant(key)):
            return False
        if len(old[key]) != len(new) or owner.storage.origin == "given":
            return False
        old[key] = new
        self.lost[id(owner)] = (
            owner,
            table(self.tensors, self.target, (len(old),), old, owner.dtype),
        )
        return True
