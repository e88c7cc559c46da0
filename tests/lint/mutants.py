"""Seeded changes to the index arithmetic of a kernel and of its grid."""

import ast
import random

from cutlass_swizzle._read.source import is_jit, last_name, stored_names

MAKES_DATA = {"load", "dot", "float", "float32"}
OTHER_OPERATOR = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.FloorDiv: ast.Mod,
    ast.Mod: ast.FloorDiv,
    ast.BitAnd: ast.BitOr,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
}


def mutants(text, count, seed=0):
    """Each with a line that says what was changed."""
    changes = [*_changes(ast.parse(text))]
    lines = text.splitlines(keepends=True)
    for node, new in random.Random(seed).sample(changes, min(count, len(changes))):
        before = "".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
        after = lines[node.end_lineno - 1][node.end_col_offset :] + "".join(
            lines[node.end_lineno :]
        )
        said = f"line {node.lineno}: {ast.unparse(node)} -> {ast.unparse(new)}"
        yield said, f"{before}({ast.unparse(new)}){after}"


def _changes(tree):
    rng = random.Random(0)
    for function in (each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)):
        nodes = [x for statement in function.body for x in ast.walk(statement)]
        if not is_jit(function):
            nodes = [x for x in nodes if last_name(getattr(x, "func", None)) == "cdiv"]
        data = _data_names(function)
        callees = {
            id(x) for each in nodes if isinstance(each, ast.Call) for x in ast.walk(each.func)
        }
        with_data = (x for x in nodes if isinstance(x, ast.BinOp) and _names(x) & data)
        factors = (x for each in with_data for x in (each.left, each.right) if not _names(x) & data)
        floats = {id(x) for each in factors for x in ast.walk(each)}
        others = (x for x in nodes if isinstance(x, ast.expr) and id(x) not in floats)
        indices = [each for each in others if not _names(each) & data]
        loaded = [x for x in indices if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)]
        names = sorted({x.id for x in loaded if id(x) not in callees})
        for node in indices:
            match node:
                case ast.BinOp(left, op, right) if type(op) in OTHER_OPERATOR:
                    yield node, ast.BinOp(left, OTHER_OPERATOR[type(op)](), right)
                    yield node, left
                case ast.Compare(left, [op], others) if type(op) in OTHER_OPERATOR:
                    yield node, ast.Compare(left, [OTHER_OPERATOR[type(op)]()], others)
                case ast.Call(function, [a, b]) if last_name(function) == "cdiv":
                    yield node, ast.BinOp(a, ast.FloorDiv(), b)
                case ast.Constant(int(number)) if not isinstance(number, bool):
                    yield node, ast.Constant(number + 1)
                case ast.Name(name, ast.Load()) if name in names:
                    yield node, ast.Name(rng.choice(names))


def _names(node):
    return {last_name(each) for each in ast.walk(node)}


def _data_names(function):
    """Those of floats, and all that are computed from them."""
    found, assignments = {*MAKES_DATA}, [x for x in ast.walk(function) if hasattr(x, "value")]
    for _ in range(4):
        for each in (x for x in assignments if isinstance(x, ast.Assign | ast.AugAssign)):
            found |= {*stored_names(each)} if _names(each.value) & found else set()
    return found
