"""The loads that go along an axis that is summed over."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..kernel.blocks import Read
from ..kernel.trace import Access
from ..symbolic.terms import Atom, Cond, Term, all_of, any_of
from .case import Case
from .layout import is_data, is_setting, lanes_in, without_data


@dataclass(frozen=True)
class Pass:
    """A load's index along an axis that is summed over, with the tests and variables it needs."""

    read: Read
    index: Term
    guard: Cond
    variables: tuple[Atom, ...]


def pass_of(read: Read, index: Term, store: Access) -> Pass:
    inner = read.guard.variables.union(index.variables) - store.element_variables
    variables = {x for x in index.atoms if x.variables == {x}}
    tests = [x for x in read.guard.conjuncts if x.variables & variables & inner or x.is_uniform]
    tests = [x for x in tests if not is_data(x) or is_data(index) or _own_variables(x) & variables]
    variables |= {x for each in tests for x in each.atoms if x.variables == {x}}
    return Pass(read, index, all_of(tests), tuple(sorted(variables)))


def _own_variables(test: Cond) -> set[Atom]:
    """Without those that only say where its data are loaded from."""
    return {x for each in test.tests for x in without_data(each.args[0]).variables} or {
        *test.variables
    }


def loops_of(each: Pass) -> set[Atom]:
    return {x for x in each.index.variables if x.op == "counter"}


class Passes:
    """`result` is set where programs each add a part, as in split-K.

    It has the size and the index of each axis of the output that tells results apart. `peeled` are
    loads at one place, such as the first term of a sum that is taken before its loop.
    """

    def __init__(
        self,
        case: Case,
        passes: list[Pass],
        size: Term,
        store: Access,
        result: Sequence[tuple[Term, Term]] | None,
        peeled: Sequence[Pass],
    ) -> None:
        self.case, self.passes, self.size, self.store = case, passes, size, store
        self.result, self.read, self.peeled = result, passes[0].read, peeled
        self.asked = any_of(all_of(filter(is_setting, x.guard.conjuncts)) for x in passes)
        self.asked &= store.guard.uniform_part
        self.nodes = [x for each in passes for x in (each.index, each.guard, *each.variables)]

    @property
    def has_diagonal(self) -> bool:
        reads = self.store.written.reads if self.store.written else ()
        return any(len(lanes_in(each.chosen)) > 1 for each in reads)

    @property
    def is_masked_by_diagonal(self) -> bool:
        reads = self.store.written.reads if self.store.written else ()
        return any(len(lanes_in(x)) > 1 for each in reads for x in each.guard.conjuncts)

    def is_turned(self, each: Pass) -> bool:
        """Whether each tile walks the whole of a product's axis in an order of its own."""
        outer = self.store.element_variables
        mixed = (x for x in each.index.args if x.variables & outer and x.variables - outer)
        is_window = lanes_in(each.index) & outer
        return self.result is None and each.read.is_multiplied and any(mixed) and not is_window

    def may_not_repeat(self, each: Pass) -> bool:
        """A window that moves with the element, as in a convolution, overlaps its neighbours."""
        if self.result is None and self.store.adds and each.read.is_multiplied:
            return False  # other groups take it too, and `parts` checks each group's
        return self.result is not None or self.store.element_variables.isdisjoint(each.variables)
