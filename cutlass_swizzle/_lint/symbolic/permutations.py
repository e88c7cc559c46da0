"""Whether two terms take each tile of a grid once: a question for the prover of tile orders."""

from __future__ import annotations

import functools
import operator
from typing import Any, NamedTuple

from ..._base.errors import PluginError
from ..._check.proving.grids import Refuted, check_grid
from ..._check.proving.regions import Region
from ..._check.proving.solver import Solver
from ..._expr.graph import Graph, maximum, minimum, trace, where
from . import arithmetic as sym
from .budget import Budget
from .prover import Prover
from .terms import TRUE, ZERO, Atom, Cond, Term, atom

_MOST_TILES = 2**30
_UNITS_A_PROOF = 100_000  # of the budget
_EFFORTS = (1, 2)
_SMALL_GRIDS = ((1, 1), (3, 5), (19, 7), (16, 32))
_OPERATIONS = {"min": minimum, "max": maximum, **sym.BITWISE}
_proved: dict[object, bool] = {}  # most kernels of a repository share an order


class Side(NamedTuple):
    """A tile's index along one side of the grid, which has so many tiles."""

    at: Term
    tiles: Term


class _Foreign(Exception):
    """The order depends on more than its place and the grid."""


def is_permutation(row: Side, col: Side, place: Term, prover: Prover) -> bool:
    """Of the places below rows * cols. False says only that no proof was found."""
    last = max((x for x in place.args if x.variables and place.parts.get((x,)) == 1), default=None)
    if not last or not prover.proves(sym.at_most(row.tiles * col.tiles, _MOST_TILES), effort=2):
        return False
    i = atom("element", name="i", low=0, high=_MOST_TILES)
    put = sym.Substitution({last: i.term - place + last.term})

    def order(at: Any, rows: Any, cols: Any) -> list[Any]:
        tracer = _Tracer({i.term: at, row.tiles: rows, col.tiles: cols})
        return [tracer.term(put(each.at), TRUE) for each in (row, col)]

    try:
        graph = trace(order)
    except (_Foreign, PluginError):
        return False
    rows, cols = (range(1, min(each.tiles.high, _MOST_TILES) + 1) for each in (row, col))
    region = Region(rows, cols, most_tiles=_MOST_TILES)
    prover.budget.spend(_UNITS_A_PROOF)
    if (key := (*graph.nodes.items(), graph.outputs, region)) not in _proved:
        _proved[key] = _is_proved(graph, region, prover.budget)
    return _proved[key]


def _is_proved(graph: Graph, region: Region, budget: Budget) -> bool:
    try:
        for grid in (each for each in _SMALL_GRIDS if each in region):
            check_grid(graph, *grid, budget)
        return any(map(Solver(graph, region, budget).proves, _EFFORTS))
    except Refuted:
        return False


class _Tracer:
    """Computes terms on traced values. `path` holds wherever the result is used."""

    def __init__(self, inputs: dict[Term, Any]) -> None:
        self._inputs = inputs
        self.term, self._test = functools.cache(self._term), functools.cache(self._truth)

    def _term(self, term: Term, path: Cond) -> Any:
        gains, losses = (self._sum(each, path) for each in _by_sign(term))
        return gains - losses if any(c < 0 for c in term.parts.values()) else gains

    def _sum(self, term: Term, path: Cond) -> Any:
        parts = (
            functools.reduce(
                operator.mul, [self._atom(x, path) for x in part] + [c] * (c > 1 or not part)
            )
            for part, c in term.parts.items()
        )
        return functools.reduce(operator.add, parts) if term.parts else 0

    def _atom(self, each: Atom, path: Cond) -> Any:
        for known, value in self._inputs.items():
            if (known - known.offset).atom is each:
                return value - known.offset if known.offset else value
            if found := _as_quotient_of(each, known):
                return (value + found[0]) // found[1]
        operation: list[Any] = [each.op, *each.args]
        match operation:
            case "where", test, a, b:
                sides = self.term(a, path & test), self.term(b, path & ~test)
                return where(self._test(test, path), *sides)
            case "div" | "mod" as op, a, b:
                x, y = self._operand(a, 0, path), self._operand(b, 1, path)
                return x // y if op == "div" else x % y
            case op, a, b if op in _OPERATIONS:
                return _OPERATIONS[op](self.term(a, path), self.term(b, path))
        raise _Foreign

    def _operand(self, term: Term, least: int, path: Cond) -> Any:
        """The prover wants a valid division on the side that is not taken too."""
        value = self.term(term, path)
        is_valid = path is TRUE or term.low >= least
        return value if is_valid else where(self._test(path, TRUE), value, least)

    def _truth(self, test: Cond, path: Cond) -> Any:
        if test.op == "not":
            return ~self._test(test.args[0], path)
        if test.op == "and":
            return functools.reduce(operator.and_, (self._test(x, path) for x in test.args))
        a, b = (self._sum(each, path) for each in _by_sign(test.args[0]))
        return a >= b if test.op == ">=" else a == b


def _by_sign(term: Term) -> tuple[Term, Term]:
    """What it adds, and what it takes away."""
    gains = term.only(lambda part: term.parts[part] > 0)
    return gains, gains - term


def _as_quotient_of(each: Atom, count: Term) -> tuple[int, int] | None:
    """`(n + 63) // 256` is `(cols + 0) // 4`, where cols is `(n + 63) // 64`."""
    if each.op != "div" or not (own := count.atom) or own.op != "div":
        return None
    (shift, left), (size, right) = (
        x.divided(own.args[1]) for x in (each.args[0] - own.args[0], each.args[1])
    )
    is_quotient = left == right == ZERO and not (shift.args or size.args)
    return (shift.offset, size.offset) if is_quotient else None
