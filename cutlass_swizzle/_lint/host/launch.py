"""`Launch`: a kernel with its grid and arguments, and what is known of the sizes in them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._read.source import Source
from ..reading.values import DType, Function, Place, Record, Value
from ..symbolic.arithmetic import Substitution
from ..symbolic.terms import Atom, Cond, Term, all_of, atom
from .tensors import Tensor


def table_entry() -> Atom:
    """The offset into a table, in the term that gives its contents."""
    return atom("element", name="entry", low=0)


class Misaddressed(NamedTuple):
    """An axis of `base` is addressed rightly only if `owner` has no gaps along it."""

    base: Atom
    owner: Atom
    axis: int


@dataclass(frozen=True)
class Launch:
    """A pointer is a term that holds a tensor's base atom."""

    kernel: Function
    place: Place
    grid: tuple[Term, ...]
    arguments: dict[str, Value]
    tensors: dict[Atom, Tensor]
    undecided: dict[Atom, Atom]  # numbers that may yet turn out to be tensors, with their bases
    is_none: dict[Atom, Cond]
    numbers: frozenset[str]  # the names of the inputs that are no size of a tensor
    facts: Cond
    limits: Cond  # true of any tensor
    doubts: frozenset[str]  # arguments that an unread test may constrain
    defaults: dict[str, int]
    config: dict[str, Value]
    global_named: Callable[[Source, str], Value]
    most_elements: int
    assumed: tuple[str, ...] = ()
    unchecked: tuple[Atom, ...] = ()  # tensors that are taken to be contiguous
    misaddressed: tuple[Misaddressed, ...] = ()
    inferred: frozenset[Atom] = frozenset()  # tensors whose shapes come from the kernel's addresses
    tables: dict[Atom, Term] = field(default_factory=dict)  # contents, for a witness

    @property
    def key(self) -> object:
        """Equal for paths that differ only in what the kernel does not see."""
        tensors = [(x.shape, x.strides, x.storage.origin) for x in self.tensors.values()]
        return self.place, self.grid, repr(self.arguments), tuple(tensors), self.facts

    def substituted(self, values: Mapping[Atom, Term]) -> Launch:
        put = Substitution(values)

        def within(value: Value) -> Value:
            match value:
                case Term():
                    return put(value)
                case Cond():
                    return put(value)
                case DType():
                    return DType(put(value.code))
                case tuple():
                    return tuple(map(within, value))
                case Record():
                    return Record(value.kind, {x: within(y) for x, y in value.fields.items()})
            return value

        return replace(
            self,
            grid=within(self.grid),
            arguments={name: within(each) for name, each in self.arguments.items()},
            tensors={base: each.substituted(put) for base, each in self.tensors.items()},
            undecided={x: base for x, base in self.undecided.items() if x not in values},
            is_none={put(x.term).atom or x: put(test) for x, test in self.is_none.items()},
            tables={base: put(each) for base, each in self.tables.items()},
            facts=put(self.facts),
            limits=put(self.limits),
        )

    def alternatives(self) -> Iterator[Launch]:
        """One for each constant that an argument such as `32 if M < 64 else 128` may be."""
        terms = [each for each in self.arguments.values() if isinstance(each, Term)]
        choices = [
            x for each in (*terms, *self.grid) for x in sorted(each.operands) if x.op == "where"
        ]
        of_constants = (x for x in choices if x.high > 1 and not (x.args[1].args or x.args[2].args))
        if (choice := next(of_constants, None)) is None:
            yield self
            return
        test = choice.args[0]
        for side, holds in enumerate((test, ~test), 1):
            values = {each: each.args[side] for each in choices if each.args[0] is test}
            yield from self.substituted(values).given(holds).alternatives()

    def given(self, *facts: Cond) -> Launch:
        return replace(self, facts=all_of([self.facts, *facts]))

    def limited(self, *limits: Cond) -> Launch:
        return replace(self, limits=all_of([self.limits, *limits]))

    def assuming(self, *sentences: str) -> Launch:
        return replace(self, assumed=tuple(dict.fromkeys([*self.assumed, *sentences])))
