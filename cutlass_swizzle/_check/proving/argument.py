"""The argument that an order is right on a region of grids, made with the solver."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._expr.constraints import TRUE, Constraints, Literal
from ..._expr.graph import Graph
from ..._expr.inputs import LAUNCH_INPUTS
from ..._expr.surgery import with_constants
from ..._expr.symbolic import Encoder, Symbol, number
from .deadline import Deadline
from .grids import Refuted, check_grid, check_places
from .lemmas import Solution, rule_out_fractions, rule_out_products
from .linear import LinearSolver, Undecided
from .regions import Region, progression

_SMALL_GRID = 2**16
_SHORT_ORDER = 200  # operations
_NEARBY = 2**12
_ROUNDS = 40  # of lemmas, for one claim at the least effort


class _Step(NamedTuple):
    op: str
    operands: tuple[Symbol, ...]
    result: Symbol


class Argument:
    """Its methods return if their claim is proved. Otherwise they raise `Refuted`, `Undecided`
    or `OutOfTime`."""

    def __init__(self, graph: Graph, region: Region, effort: int, deadline: Deadline) -> None:
        self._graph, self._region, self._effort, self._deadline = graph, region, effort, deadline
        self._facts = facts = Constraints()
        # Each of z3's two engines for arithmetic is quick on some questions that stall the other.
        # The older, 2, runs far past its timeout on long orders.
        engine = 2 if effort.bit_length() % 2 and len(graph.nodes) <= _SHORT_ORDER else 6
        self._over_fractions = LinearSolver(facts, "Real", engine, effort, deadline)
        self._over_integers = LinearSolver(facts, "Int", engine, effort, deadline)
        self._encoder = encoder = Encoder(facts, self._establish)
        self._established = {TRUE}
        self._grids_run: set[tuple[int, int]] = set()
        self._rows, self._cols = self._any_of(region.rows), self._any_of(region.cols)
        self._inputs = {
            name: encoder.unknown(1, LAUNCH_INPUTS[name].most) for name in graph.inputs[3:]
        }
        self._places: list[Symbol] = []
        if region.most_tiles:
            tiles = facts.product(*(side.cases[0][1] for side in (self._rows, self._cols)))
            facts.assume(facts.at_most(tiles, region.most_tiles))
        self._tiles = encoder.product(self._rows, self._cols)
        for test, holds in region.conditions:
            (outcome, _), _ = self._run(test, number(0))
            facts.assume(encoder.equal(outcome, number(int(holds))))

    def show_arithmetic(self) -> None:
        """C++ computes at every place what Python does."""
        self._run(self._graph, self._any_place())

    def bound_fixed_values(self) -> dict[int, tuple[int, int]]:
        """The same of what does not change with i, in any launch. Gives each such node's range."""
        graph, fixed = self._graph, self._graph.independent_of("i")
        nodes = {position: node for position, node in graph.nodes.items() if position in fixed}
        if not nodes:
            return {}
        _, steps = self._run(Graph(graph.inputs, nodes, (max(nodes),) * 2), number(0))
        computed = [position for position, node in nodes.items() if node.args]
        values = {at: step.result for at, step in zip(computed, steps, strict=True)}
        values |= {at: self._inputs[n.name] for at, n in nodes.items() if n.name in self._inputs}
        return {position: (value.low, value.high) for position, value in values.items()}

    def show_permutation(self) -> None:
        """The arithmetic is valid, the tile is in range, and no two places share a tile. As there
        are as many places as tiles, each tile is then taken once."""
        facts, encoder = self._facts, self._encoder
        tile, steps = self._tile(place := self._any_place())
        encoder.require = facts.assume  # what was shown of any place is true of another
        other_tile, other_steps = self._tile(other_place := self._any_place())
        for a, b in zip(tile, other_tile, strict=True):
            facts.assume(encoder.equal(a, b))
        for step, other_step in zip(steps, other_steps, strict=True):
            self._relate(step, other_step)
        self._establish(encoder.at_most(other_place, place))  # and the reverse, by symmetry

    def _relate(self, step: _Step, other: _Step) -> None:
        """Hints on one operation at two places."""
        facts, equal = self._facts, self._encoder.equal
        for (_, x), (_, y) in zip(step.result.cases, other.result.cases, strict=False):
            facts.watch(x - y)
            facts.watch(y - x)
        if step.op == "^":  # any two of a, b and a ^ b fix the third, which is slow to see in bits
            alike = [*map(equal, step.operands, other.operands), equal(step.result, other.result)]
            for at, third in enumerate(alike):
                facts.assume(third, given=alike[:at] + alike[at + 1 :])

    def _any_of(self, sides: Sequence[int]) -> Symbol:
        steps = progression(sides)
        if steps.step == 1:
            return self._encoder.unknown(steps[0], steps[-1])
        count = self._facts.variable(steps[0] // steps.step, steps[-1] // steps.step)
        side = count * steps.step + steps[0] % steps.step
        return Symbol(((frozenset(), side),), steps[0], steps[-1])

    def _any_place(self) -> Symbol:
        self._places.append(place := self._encoder.unknown(0, self._tiles.high - 1))
        self._facts.assume(-self._encoder.at_most(self._tiles, place))
        return place

    def _tile(self, place: Symbol) -> tuple[tuple[Symbol, Symbol], list[_Step]]:
        tile, steps = self._run(self._graph, place)
        for index, side in zip(tile, (self._rows, self._cols), strict=True):
            self._encoder.require(self._encoder.at_most(number(0), index))
            self._encoder.require(-self._encoder.at_most(side, index))
        return tile, steps

    def _run(self, graph: Graph, place: Symbol) -> tuple[tuple[Symbol, Symbol], list[_Step]]:
        """The outputs, and every value on the way to them."""
        target, steps = self._encoder.target, []

        def record(op: str, *operands: Symbol) -> Symbol:
            self._deadline.check()
            steps.append(_Step(op, operands, target.operations[op](*operands)))
            return steps[-1].result

        table = {op: partial(record, op) for op in target.operations}
        inputs = {"i": place, "rows": self._rows, "cols": self._cols}
        inputs |= {name: self._inputs[name] for name in graph.inputs[3:]}
        return replace(target, operations=table).run(graph, inputs), steps

    def _establish(self, claim: Literal) -> None:
        if claim in self._established:
            return
        for turn in range(_ROUNDS * self._effort):
            if self._follows(claim, turn):
                self._facts.assume(claim)
                self._established.add(claim)
                return
        raise Undecided

    def _follows(self, claim: Literal, turn: int) -> bool:
        """Whether the facts imply the claim. If they do not, this adds lemmas to them."""
        facts = self._facts
        # Most claims hold of fractions too, and those are far quicker to rule out.
        solution = self._over_fractions.solution(-claim)
        if solution is None:
            return True
        is_stalling = turn % 8 == 7
        if not is_stalling and (
            rule_out_fractions(facts, solution)
            or rule_out_products(facts, solution, turn, self._deadline)
        ):
            return False
        if not solution.is_whole and not (solution := self._over_integers.solution(-claim)):
            return True
        self._run_near(solution)
        if not rule_out_products(facts, solution, turn, self._deadline):
            raise Undecided
        return False

    def _run_near(self, solution: Solution) -> None:
        """Run the order where a solution points. Even a spurious one is often near a fault."""
        inputs = (self._rows, self._cols, *self._places)
        rows, cols, *places = (int(solution[symbol.cases[0][1]]) for symbol in inputs)
        if self._inputs:
            self._run_launch(rows, cols, solution)
        elif (rows, cols) in self._region:
            self._run_on(rows, cols, places)
        # A spurious solution may put its places past the end of its grid.
        if (taller := max(places, default=0) // cols + 1) > rows and (taller, cols) in self._region:
            self._run_on(taller, cols, places)

    def _run_launch(self, rows: int, cols: int, solution: Solution) -> None:
        """One place shows any fault in what does not change with i."""
        inputs = {name: int(solution[each.cases[0][1]]) for name, each in self._inputs.items()}
        try:
            if (rows, cols) in self._region:
                check_places(with_constants(self._graph, inputs), rows, cols, [0])
        except Refuted as refuted:
            refuted.inputs = inputs
            raise

    def _run_on(self, rows: int, cols: int, places: list[int]) -> None:
        if (rows, cols) in self._grids_run:
            return
        if rows * cols <= _SMALL_GRID:
            check_grid(self._graph, rows, cols, self._deadline)
            self._grids_run.add((rows, cols))
        else:
            around = np.add.outer([0, *places], np.arange(-_NEARBY, _NEARBY)).ravel()
            check_places(self._graph, rows, cols, around.clip(0, rows * cols - 1))
