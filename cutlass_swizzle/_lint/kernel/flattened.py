"""A persistent loop whose K loop is flattened into it, rewritten as the two loops that it means.

for _ in range(tiles * depth):                       for _ in range(tiles):
    k = tl.where(k == depth - 1, 0, k + 1)               k = 0
    if k == 0: FIRST                                     FIRST
    EACH                                                 for k in range(depth): EACH
    if k == depth - 1: LAST                              k = depth - 1; LAST
"""

from __future__ import annotations

import ast

from ..reading.modules import bound_names

TILES = "tiles of the flattened loop"  # a variable that no kernel can name


def unflattened(loop: ast.For) -> tuple[ast.Name, ast.expr, ast.For] | None:
    """The counter, the depth and the outer loop.

    The caller must see to it that the counter starts at -1, and that the depth divides the count.
    """
    match loop.body:
        case [
            ast.Assign(
                [ast.Name(name) as counter], ast.Call(args=[test, _, _]) | ast.IfExp(test)
            ) as step,
            ast.If(orelse=[]) as first,
            *each,
            ast.If(orelse=[]) as last,
        ] if each:
            pass
        case _:
            return None
    match test:
        case ast.Compare(comparators=[ast.BinOp(left=depth) as end]):
            at_end = f"{name} == {ast.unparse(depth)} - 1"
        case _:
            return None
    wraps = (f"tl.where({at_end}, 0, {name} + 1)", f"0 if {at_end} else {name} + 1")
    tests = ast.unparse(first.test), ast.unparse(last.test)
    used = {x.id for x in ast.walk(depth) if isinstance(x, ast.Name)} | {name}
    targets = {*bound_names(loop.target)}
    nodes = [x for statement in loop.body for x in ast.walk(statement)]
    if (
        ast.unparse(step.value) not in wraps
        or tests != (f"{name} == 0", at_end)
        or any(x in used for statement in loop.body[1:] for x in bound_names(statement))
        or any(isinstance(x, ast.Name) and x.id in targets for x in nodes)
    ):
        return None

    def over(target: ast.expr, count: ast.expr, body: list[ast.stmt]) -> ast.For:
        made = ast.For(target, ast.Call(ast.Name("range", ast.Load()), [count], []), body, [])
        return ast.fix_missing_locations(ast.copy_location(made, loop))

    start, finish = (ast.Assign([counter], value) for value in (ast.Constant(0), end))
    body = [start, *first.body, over(counter, depth, each), finish, *last.body]
    return counter, depth, over(loop.target, ast.Name(TILES, ast.Load()), body)
