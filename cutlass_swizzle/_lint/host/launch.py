"""`Launch`: a kernel with its grid and arguments, and what is known of the sizes in them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._read.source import Source
from ..reading.values import DType, Function, Place, Record, Value
from ..symbolic import arithmetic as sym
from ..symbolic.terms import TRUE, ZERO, Atom, Cond, Term, all_of, atom
from .inputs import Limit
from .tensors import Tensor

LARGEST_BLOCK = 2**20
LEAST_DEPTH, _USUAL_SIDE = 16, 128  # of `tl.dot`


def is_block_size(extent: Term) -> Cond:
    """Whether Triton compiles so many lanes. Its `next_power_of_2(0)` is 0."""
    rounded = (sym.at_most(1, each.args[0]) for each in extent.args if each.op == "pow2")
    return all_of([sym.is_power_of_2(extent), sym.at_most(extent, LARGEST_BLOCK), *rounded])


def is_usual_side(size: Term) -> Cond:
    """Of an operand of `tl.dot`, which has to fit in shared memory several times."""
    return sym.at_most(LEAST_DEPTH, size) & sym.at_most(size, _USUAL_SIDE) if size.args else TRUE


def table_entry() -> Atom:
    """The offset into a table, in the term that gives its contents."""
    return atom("element", name="entry", low=0)


def options_in(fact: Cond) -> tuple[Atom, list[Term]] | None:
    """The input that it allows only a few values, and those."""
    cases = _cases_in(fact)
    own = [*{x for each in cases for x in each}]
    return (own[0], [each[own[0]] for each in cases]) if len(own) == 1 else None


def _cases_in(fact: Cond) -> list[dict[Atom, Term]]:
    """The values that it lets some inputs have together. Empty unless it lists them."""
    cases = []
    for option in (~each for each in (~fact).conjuncts):
        gaps = [each.args[0] for each in option.conjuncts if each.op == "=="]
        atoms = ((each - each.offset).atom for each in gaps)
        values = {
            x: Term.of(-gap.offset) for x, gap in zip(atoms, gaps, strict=True) if x and x.name
        }
        if not values or len(values) < len(option.conjuncts):
            return []
        cases.append(values)
    return cases


class Turn(NamedTuple):
    """A loop of the wrapper's makes the launch for each `number` below `total`."""

    number: Term
    total: Term
    test: Cond  # the fact that says so


class Misaddressed(NamedTuple):
    """An axis of `base` is addressed rightly only if `owner` has no gaps along it."""

    base: Atom
    owner: Atom
    axis: int
    is_plain: bool  # a slip, since the kernel is given the stride or the wrapper checks a later one


@dataclass(frozen=True)
class Launch:
    """A pointer is a term that holds a tensor's base atom."""

    kernel: Function
    place: Place
    grid: tuple[Term, ...]
    arguments: dict[str, Value]
    tensors: dict[Atom, Tensor]
    written: frozenset[Atom]  # tensors that something may have written before this launch
    unwritten: frozenset[Atom]  # those that nothing has, though they may have been sliced
    undecided: dict[Atom, Atom]  # numbers that may yet turn out to be tensors, with their bases
    is_none: dict[Atom, Cond]
    numbers: dict[str, int]  # inputs that are no size of a tensor: the least that each is read at
    facts: Cond
    limits: Cond  # true of any tensor
    doubts: frozenset[str]  # arguments that an unread test may constrain
    defaults: dict[str, int]
    config: dict[str, Value]
    global_named: Callable[[Source, str], Value]
    most_elements: int
    filled: dict[Atom, Term]  # at most so many elements, of those that are filled through slices
    made_with: dict[Atom, tuple[int | Term, ...]]  # the numbers that a table's helper was given
    usual: Cond  # for the launches before it, which a witness is to get through
    is_for_amd: bool
    turn: Turn | None = None  # where one such loop is round it
    ranges: tuple[Limit, ...] = ()  # that the wrapper has checked
    rerun: frozenset[str] = frozenset()  # arguments that an autotuner's trials leave as they are
    zeroed: frozenset[str] = frozenset()  # and those that it sets to 0 after them
    assumed: tuple[str, ...] = ()  # for the reader alone; the rules use the fields below
    restrided: tuple[Atom, ...] = ()  # tensors of which a stride is assumed
    unchecked: tuple[Atom, ...] = ()  # those that are the caller's matrices, with all strides open
    misaddressed: tuple[Misaddressed, ...] = ()
    inferred: frozenset[Atom] = frozenset()  # tensors whose shapes come from the kernel's addresses
    resized: frozenset[Atom] = frozenset()  # tensors of which a size is assumed
    tables: dict[Atom, Term] = field(default_factory=dict)  # contents, for a witness
    listed: frozenset[str] = frozenset()  # tables; it is proved where they have a few known entries

    @property
    def key(self) -> object:
        """Equal for paths that differ only in what the kernel does not see."""
        tensors = [(x.shape, x.strides, x.storage.origin) for x in self.tensors.values()]
        return self.place, self.grid, repr(self.arguments), tuple(tensors), self.written, self.facts

    @property
    def guessed(self) -> frozenset[Atom]:
        """The tensors whose shapes are assumed, wholly or in part."""
        return self.inferred | self.resized

    def substituted(self, values: Mapping[Atom, Term]) -> Launch:
        put = sym.Substitution(values)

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
            filled={base: put(each) for base, each in self.filled.items()},
            turn=self.turn and Turn(*within(tuple(self.turn))),
            ranges=tuple(x._replace(bound=put(x.bound)) for x in self.ranges),
            facts=put(self.facts),
            limits=put(self.limits),
            usual=put(self.usual),
        )

    def alternatives(self) -> Iterator[Launch]:
        """One for each constant that an argument such as `32 if M < 64 else 128` may be."""
        parts = (x for each in (*self.grid, self.facts) for x in each.operands)
        divisors = {x for each in parts if each.op == "div" for x in each.args[1].args}
        terms = [each for each in self.arguments.values() if isinstance(each, Term)]
        passed = {x.atom for x in terms if x.atom and x.atom.name in self.numbers}
        for options in filter(None, map(_cases_in, self.facts.conjuncts)):
            if options[0].keys() & (divisors | passed):  # as in `assert block in (32, 64)`
                for values in options:
                    yield from self.substituted(values).alternatives()
                return
        descriptors = (x for x in self.arguments.values() if isinstance(x, Record))
        sides = (x for each in descriptors for x in each.fields.get("block_shape", ()))
        blocks = [each for each in sides if isinstance(each, Term)]
        choices = [
            x
            for each in (*terms, *blocks, *self.grid)
            for x in sorted(each.operands)
            if x.op == "where"
        ]
        of_constants = (x for x in choices if x.high > 1 and not (x.args[1].args or x.args[2].args))
        # A stride of 0 broadcasts an operand.
        of_strides = (x for x in choices if ZERO in x.args[1:] and x.term in terms and x.high > 1)
        if (choice := next(itertools.chain(of_constants, of_strides), None)) is None:
            yield self
            return
        test = choice.args[0]
        for side, holds in enumerate((test, ~test), 1):
            values = {each: each.args[side] for each in choices if each.args[0] is test}
            yield from self.substituted(values).given(holds).alternatives()

    def limits_of(self, table: Atom) -> list[Limit]:
        return [each for each in self.ranges if each.table == self.tensors[table].storage.name]

    def is_listed(self, base: Atom | None) -> bool:
        return base is not None and base.name in self.listed

    def has_assumed_strides(self, base: Atom) -> bool:
        return base in self.restrided or base in self.inferred

    def given(self, *facts: Cond) -> Launch:
        return replace(self, facts=all_of([self.facts, *facts]))

    def limited(self, *limits: Cond) -> Launch:
        return replace(self, limits=all_of([self.limits, *limits]))

    def assuming(self, *sentences: str) -> Launch:
        return replace(self, assumed=tuple(dict.fromkeys([*self.assumed, *sentences])))
