"""A persistent loop that draws its tiles from an atomic counter, rewritten as one that strides.

tile = tl.atomic_add(counter, 1)                 for tile in range(program, tiles, programs):
while tile < tiles:                                  BODY
    BODY
    tile = tl.atomic_add(counter, 1)

Both take each tile once. They differ in which program takes it, so BODY may not know its program.
"""

from __future__ import annotations

import ast

from ..._read.source import last_name
from ..reading.modules import bound_names, names_in

PROGRAM, PROGRAMS = "id of the program", "count of programs"  # variables that no kernel can name


def as_strided(kernel: ast.FunctionDef, loop: ast.While) -> tuple[ast.expr, ast.For] | None:
    """The counter and the loop. The caller must see to it that the counter starts at 0."""
    if loop not in kernel.body[1:]:
        return None
    *body, last = loop.body
    match loop.test, last:
        case ast.Compare(ast.Name(name), [ast.Lt()], [limit]), ast.Assign([ast.Name() as target]):
            counter = _counter_in(last.value)
        case _:
            return None
    before = kernel.body[: kernel.body.index(loop)]
    draws = [ast.dump(x) for x in before if name in names_in(x)]
    nodes = [x for statement in kernel.body for x in ast.walk(statement)]
    changed = {x for each in body for x in bound_names(each)}
    if (
        not counter
        or target.id != name
        or draws != [ast.dump(last)]
        or sum(last_name(x) == counter.id for x in nodes) != 2
        or any(isinstance(x, ast.Return) for x in nodes)
        or changed & names_in(loop.test)
    ):
        return None
    ends = [ast.Name(PROGRAM, ast.Load()), limit, ast.Name(PROGRAMS, ast.Load())]
    made = ast.For(target, ast.Call(ast.Name("range", ast.Load()), ends, []), body, [])
    return counter, ast.fix_missing_locations(ast.copy_location(made, loop))


def _counter_in(draw: ast.expr) -> ast.Name | None:
    match draw:
        case ast.Call(ast.Attribute(_, "atomic_add"), [ast.Name() as counter, ast.Constant(1)]):
            return None if any(each.arg == "mask" for each in draw.keywords) else counter
        case ast.Call(ast.Attribute(inner, "to"), [ast.Attribute(_, "int64")]):
            return _counter_in(inner)
    return None
