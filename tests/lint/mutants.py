"""Seeded changes to the indices, masks and statements of a kernel and of its wrapper.

Arithmetic on loaded values is left alone, since the linter does not check it.
"""

import ast
import itertools
import random

from cutlass_swizzle._read.source import is_jit, last_name, stored_names

MAKES_DATA = {"load", "dot", "float", "float32"}
MAKES_TENSOR = {"torch", "contiguous", "new_empty", "new_zeros"}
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
OTHER_FUNCTION = {
    "zeros": "empty",
    "zeros_like": "empty_like",
    "new_zeros": "new_empty",
    "atomic_add": "store",
    "program_id": "num_programs",
    "num_programs": "program_id",
}


def mutants(text, count, seed=0):
    """Each with a line that says what was changed."""
    rng = random.Random(seed)
    functions = (x for x in ast.walk(ast.parse(text)) if isinstance(x, ast.FunctionDef))
    changes = [x for each in functions for x in _changes(each, rng)]
    lines = text.splitlines(keepends=True)
    for node, new in rng.sample(changes, min(count, len(changes))):
        before = "".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
        after = lines[node.end_lineno - 1][node.end_col_offset :] + "".join(
            lines[node.end_lineno :]
        )
        written = "\n".join(map(ast.unparse, new if isinstance(new, list) else [new]))
        said = f"line {node.lineno}: {ast.unparse(node)} -> {written}"
        is_bare = not isinstance(new, ast.expr) or isinstance(new, ast.Tuple)
        written = written.replace("\n", "\n" + " " * node.col_offset) if is_bare else f"({written})"
        yield said, before + written + after


def _changes(function, rng):
    nodes = [x for statement in function.body for x in ast.walk(statement)]
    data = _data_names(function) if is_jit(function) else set()
    callees = {id(x) for each in nodes if isinstance(each, ast.Call) for x in ast.walk(each.func)}
    with_data = (x for x in nodes if isinstance(x, ast.BinOp) and _names(x) & data)
    factors = (x for each in with_data for x in (each.left, each.right) if not _names(x) & data)
    contract = (x for x in nodes if isinstance(x, ast.Assert | ast.Return))
    spared = {id(x) for each in (*factors, *contract) for x in ast.walk(each)}
    indices = [
        x for x in nodes if isinstance(x, ast.expr) and id(x) not in spared and not _names(x) & data
    ]
    loaded = [x for x in indices if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)]
    names = sorted({x.id for x in loaded if id(x) not in callees} - _tensor_names(function))
    for node in indices:
        yield from ((node, new) for new in _of_index(node, names, rng))
    for node in nodes:
        yield from ((node, new) for new in (*_of_call(node, data), *_of_statement(node, data)))


def _of_index(node, names, rng):
    match node:
        case ast.BinOp(left, op, right) if type(op) in OTHER_OPERATOR:
            yield from (ast.BinOp(left, OTHER_OPERATOR[type(op)](), right), left, right)
        case ast.Compare(left, [op], others) if type(op) in OTHER_OPERATOR:
            yield ast.Compare(left, [OTHER_OPERATOR[type(op)]()], others)
        case ast.Call(function, [a, b]) if last_name(function) in ("cdiv", "min", "minimum"):
            yield from (ast.BinOp(a, ast.FloorDiv(), b), a, b)
        case ast.Constant(int(number)) if not isinstance(number, bool):
            yield from (ast.Constant(number + 1), ast.Constant(number - 1))
        case ast.Name(name, ast.Load()) if name in names:
            yield ast.Name(rng.choice(names))
            yield ast.Name(max(set(names) - {name}, key=_likeness(name, rng), default=name))
            yield ast.BinOp(node, rng.choice([ast.Add(), ast.Sub()]), ast.Constant(1))


def _likeness(name, rng):
    """A slip is most often to a name like the right one, as from `pid_m` to `pid_n`."""
    return lambda other: (
        sum(map(str.__eq__, name, other)) - abs(len(name) - len(other)) + rng.random()
    )


def _of_call(node, data):
    match node:
        case ast.Subscript(owner, ast.Tuple([a, b]), ast.Load()):
            yield ast.Subscript(owner, ast.Tuple([b, a]))
        case ast.Call(ast.Attribute(owner, "contiguous" | "t")) | ast.Attribute(owner, "T"):
            yield owner
        case ast.Call(function, args, keywords):
            for kept in itertools.combinations(keywords, len(keywords) - 1) if keywords else ():
                yield ast.Call(function, args, [*kept])
            if other := OTHER_FUNCTION.get(getattr(function, "attr", None)):
                yield ast.Call(ast.Attribute(function.value, other), args, keywords)
            if last_name(function) == "where" and _names(node) & data:
                yield args[1]
            if last_name(function) == "trans" and args:
                yield args[0]
            for at in range(1, len(args)) if isinstance(function, ast.Subscript) else ():
                swapped = [*args[: at - 1], args[at], args[at - 1], *args[at + 1 :]]
                yield ast.Call(function, swapped, keywords)
        case ast.keyword("other", value):
            yield ast.keyword("other", ast.Constant(0.0 if "inf" in ast.unparse(value) else 1.0))


def _of_statement(node, data):
    match node:
        case ast.AugAssign(target, _, value):
            yield ast.fix_missing_locations(ast.Assign([target], value))
            yield from [] if _names(node) & data else [ast.Pass()]
        case ast.Expr(ast.Call()):
            yield ast.Pass()
        case ast.If(_, body, others):
            yield from (body, others or ast.Pass())
        case ast.For(target, over, [_, _, *_] as body):

            def loop(statements):
                return ast.fix_missing_locations(ast.For(target, over, statements, []))

            yield from ([loop(body[:-1]), body[-1]], [body[0], loop(body[1:])])
            yield loop([body[-1], *body[:-1]])


def _names(node):
    return {last_name(each) for each in ast.walk(node)}


def _tensor_names(function):
    """Of a wrapper. Which of two tensors of one shape is passed is not checked."""
    nodes = [] if is_jit(function) else [*ast.walk(function)]
    made = (x for x in nodes if isinstance(x, ast.Assign) and _names(x.value) & MAKES_TENSOR)
    owners = {last_name(x.value) for x in nodes if isinstance(x, ast.Attribute)}
    return owners.union(*map(stored_names, made))


def _data_names(function):
    """Those of floats, and all that are computed from them."""
    found, assignments = {*MAKES_DATA}, [x for x in ast.walk(function) if hasattr(x, "value")]
    for _ in range(4):
        for each in (x for x in assignments if isinstance(x, ast.Assign | ast.AugAssign)):
            found |= {*stored_names(each)} if _names(each.value) & found else set()
    return found
