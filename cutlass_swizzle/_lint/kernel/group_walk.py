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
    pairs = (x for each in (outer.body, *branches) for x in itertools.pairwise(each))
    for inner, after in pairs:
        if not isinstance(inner, ast.For | ast.While):
            continue
        step, total = _increase(inner.body[-1]), _increase(after)
        if not (step and total and _is_over_group(inner, *step, *total)):
            continue
        (tile, programs), (first, count) = step, total
        if _is_undisturbed(outer, inner, tile, first, programs, count):
            made = copy.copy(outer)
            start = ast.BinOp(ast.Name(first, ast.Load()), ast.Add(), ast.Name(PROGRAM, ast.Load()))
            restart = ast.copy_location(ast.Assign([ast.Name(tile, ast.Store())], start), inner)
            made.body = [ast.fix_missing_locations(restart), *outer.body]
            return Walk(tile, first, programs, made)
    return None


def _increase(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.AugAssign(ast.Name(name), ast.Add(), step):
            return name, step
        case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(old), ast.Add(), step)) if old == name:
            return name, step
    return None


def _is_over_group(
    inner: ast.For | ast.While, tile: str, programs: ast.expr, first: str, count: ast.expr
) -> bool:
    end = f"{first} + ({ast.unparse(count)})"
    if isinstance(inner, ast.For):
        found = inner.iter
        forms = [f"{x}({tile}, {end}, {ast.unparse(programs)})" for x in ("range", "tl.range")]
    else:
        found, forms = inner.test, [f"{tile} < {end}", f"{tile} >= {first} and {tile} < {end}"]
    return ast.unparse(found) in (ast.unparse(ast.parse(each)) for each in forms)


def _is_undisturbed(
    outer: ast.For, inner: ast.stmt, tile: str, first: str, programs: ast.expr, count: ast.expr
) -> bool:
    nodes = [*ast.walk(outer)]
    stored = [x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)]
    own = {*ast.walk(inner)}
    uses = (x for x in nodes if isinstance(x, ast.Name) and x.id == tile)
    return (
        stored.count(tile) == stored.count(first) == 1
        and own.issuperset(uses)
        and names_in(programs).isdisjoint(stored)
        and names_in(count).isdisjoint(bound_names(inner))
        and not any(isinstance(x, ast.Return | ast.Break | ast.Continue) for x in nodes)
    )
