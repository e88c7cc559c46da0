"""Where the reading of a kernel stands, and what it notes in the trace as it goes."""

from __future__ import annotations

import ast
import itertools
from collections import ChainMap
from collections.abc import Callable

from ..._read.source import quoted
from ..host.launch import Launch
from ..reading.expressions import Expressions
from ..reading.values import Unreadable, Value
from ..symbolic import arithmetic as sym
from ..symbolic.prover import Prover
from ..symbolic.terms import (
    ONE,
    TRUE,
    ZERO,
    Atom,
    Cond,
    Term,
    atom,
    in_order,
)
from .blocks import (
    Block,
    Overflow,
    as_block,
    lanes_of,
)
from .trace import Trace

_INT64 = 2**63


class Recorder(Expressions):
    def __init__(self, launch: Launch, prover: Prover) -> None:
        self.launch, self.prover, self.budget = launch, prover, prover.budget
        self.source, self.scope, self.node = launch.kernel.source, ChainMap(), launch.kernel.node
        self.trace, self.guard = Trace(), TRUE
        self.ids = [
            ZERO if side == ONE else atom("pid", name=f"program_id({axis})", extent=side).term
            for axis, side in enumerate(launch.grid)
        ]
        self.variables: list[Atom] = [each.args[0] for each in self.ids if each.args]
        self.own_inputs: set[Atom] = set()  # of which the launch knows nothing
        self.types: dict[ast.expr, Cond] = {}  # a rewritten loop's variable: where it is narrow
        self._serials = itertools.count()

    def unique(self, name: str) -> str:
        return f"{name}#{next(self._serials)}"

    def uniform(self, name: str, low: int = 0, high: int = 1) -> Term:
        self.own_inputs.add(found := atom("opaque", name=name, low=low, high=high))
        return found.term

    def stand_in(self, block: Block, low: int = -_INT64, high: int = _INT64) -> Term:
        """For a value that is not followed, and that may differ in each program and lane."""
        if block.shape is None:
            raise Unreadable(f"the shape of {quoted(self.node)} is not known")
        kinds = {each.op for each in block.sources}
        op = "load" if "load" in kinds and "unknown" not in kinds else "unknown"
        places = [*lanes_of(block.shape), *(each.term for each in self.variables)]
        return atom(op, *places, name=self.unique(op), low=low, high=high).term

    def is_from_lists(self, leaves: frozenset[Atom]) -> bool:
        """Whether all of its data are from tables that were checked with a few entries."""
        tables = {self.trace.loaded.get(x.name) for x in leaves if x.op in ("load", "unknown")}
        return bool(tables) and all(map(self.launch.is_listed, tables))

    def found(self, name: str, leaves: frozenset[Atom], *places: Term) -> Term:
        """What a search of such tables finds, which is then as good as loaded from them."""
        self.trace.loaded[name] = min(self.trace.loaded[x.name] for x in leaves if x.op == "load")
        places += tuple(x.term for x in self.variables if x in leaves)
        return atom("load", *places, name=name, low=0, high=2**62).term

    def term(self, value: Value) -> Term:
        block = as_block(value)
        if isinstance(block.value, Cond):
            return sym.where(block.value, 1, 0)
        return self.stand_in(block) if block.value is None else block.value

    def note(self, overflows: frozenset[Overflow], mask: Cond = TRUE) -> None:
        for each in sorted(in_order(overflows), key=lambda each: each.place.line):
            when = each.when & self.guard & mask
            self.trace.overflows[
                each._replace(value=sym.assuming([when], each.value), when=when)
            ] = None

    def note_value(self, block: Block, mask: Cond = TRUE) -> None:
        """It is stored, or made a float. What is computed from data is outside a proof."""
        for each in sorted(in_order(block.needed_exactly()), key=lambda each: each.place.line):
            if not each.value.has("load", "unknown"):
                self.trace.other_overflows[each._replace(when=each.when & self.guard & mask)] = None

    def compiles_if(self, test: Cond, usually: Cond = TRUE) -> None:
        """Triton compiles a branch even if no program takes it."""
        for each, kept in ((test, self.trace.compiles), (usually, self.trace.usual)):
            if each.inputs and each.is_uniform:
                kept[~self.guard.uniform_part | each] = None

    def note_fact(self, test: Cond, guard: Cond | None = None) -> None:
        """Without which the kernel does not compile."""
        parts = fact.conjuncts if (fact := ~(guard or self.guard) | test).is_uniform else ()
        self.trace.facts += (x for x in parts if self.own_inputs.isdisjoint(x.inputs))

    def under(self, test: Cond, read: Callable[[], Value]) -> Value:
        outer, self.guard = self.guard, self.guard & test
        try:
            return read()
        finally:
            self.guard = outer
