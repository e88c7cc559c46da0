"""A grouped GEMM's persistent loop, rewritten so that each group's tiles start at program 0.

for group in range(groups):                      for group in range(groups):
    ...                                              tile = first + program
    while tile < first + count:                      ...
        BODY
        tile += programs
    first += count

Both take each tile once. They differ in which program takes it, so BODY may not know its program.
"""

from __future__ import annotations

import ast
import copy
import itertools
from typing import NamedTuple

from ..reading.modules import bound_names, names_in
from .tile_queue import PROGRAM


class Walk(NamedTuple):
    """The caller must see to it that `tile` starts at the program's id, and `first` at 0."""

    tile: str
    first: str
    programs: ast.expr
    loop: ast.For


def restarted(outer: ast.For) -> Walk | None:
    # An empty group may be passed over.
    branches = (x.body for x in outer.body if isinstance(x, ast.If) and not x.orelse)
    for block in (outer.body, *branches):
        for at, (inner, after) in enumerate(itertools.pairwise(block)):
            if not isinstance(inner, ast.For | ast.While):
                continue
            step, total = _increase(inner.body[-1]), _increase(_spelled_out(after, block[:at]))
            if not (step and total and _is_over_group(inner, *step, total[0], after)):
                continue
            (tile, programs), (first, _) = step, total
            if _is_undisturbed(outer, inner, tile, first, programs, after):
                return Walk(tile, first, programs, _from_first(outer, tile, first))
    return None


def _from_first(outer: ast.For, tile: str, first: str) -> ast.For:
    start = ast.BinOp(ast.Name(first, ast.Load()), ast.Add(), ast.Name(PROGRAM, ast.Load()))
    restart = ast.copy_location(ast.Assign([ast.Name(tile, ast.Store())], start), outer)
    made = copy.copy(outer)
    made.body = [ast.fix_missing_locations(restart), *outer.body]
    return made


def _spelled_out(statement: ast.stmt, earlier: list[ast.stmt]) -> ast.stmt:
    """`first = end`, with the value that the statement just before the inner loop gave to `end`."""
    match statement, earlier[-1:]:
        case ast.Assign(targets, ast.Name(name)), [ast.Assign([ast.Name(end)], value)] if (
            name == end
        ):
            return ast.Assign(targets, value)
    return statement


def _increase(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.AugAssign(ast.Name(name), ast.Add(), step):
            return name, step
        case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(old), ast.Add(), step)) if old == name:
            return name, step
    return None


def _is_over_group(
    inner: ast.For | ast.While, tile: str, programs: ast.expr, first: str, after: ast.stmt
) -> bool:
    """Whether it ends where `after` puts the next group's first tile."""
    assert isinstance(after, ast.Assign | ast.AugAssign)
    end = ast.unparse(after.value)
    end = f"{first} + ({end})" if isinstance(after, ast.AugAssign) else end
    if isinstance(inner, ast.For):
        found = inner.iter
        forms = [f"{x}({tile}, {end}, {ast.unparse(programs)})" for x in ("range", "tl.range")]
    else:
        found, forms = inner.test, [f"{tile} < {end}", f"{tile} >= {first} and {tile} < {end}"]
    return ast.unparse(found) in (ast.unparse(ast.parse(each)) for each in forms)


def _is_undisturbed(
    outer: ast.For, inner: ast.stmt, tile: str, first: str, programs: ast.expr, after: ast.stmt
) -> bool:
    nodes = [*ast.walk(outer)]
    stored = [x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)]
    own = {*ast.walk(inner)}
    uses = (x for x in nodes if isinstance(x, ast.Name) and x.id == tile)
    return (
        stored.count(tile) == stored.count(first) == 1
        and own.issuperset(uses)
        and names_in(programs).isdisjoint(stored)
        and names_in(after).isdisjoint(bound_names(inner))
        and not any(isinstance(x, ast.Return | ast.Break | ast.Continue) for x in nodes)
    )
