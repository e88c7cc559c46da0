"""Where a file's globals get their values, and which of its functions lead to a launch."""

from __future__ import annotations

import ast
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from weakref import WeakKeyDictionary

from ..._base.errors import SwizzleError
from ..._read.source import Source, is_jit, last_name, parameters

_CHANGING = {"append", "extend", "insert", "pop", "update", "setdefault", "clear", "remove", "add"}
_LIBRARIES = {"torch", "triton", "math", "numpy", "functools", "itertools", "operator", "typing"}
_OTHER_COMPILERS = {"cute", "tilelang", "cuda", "numba", "jax", "flyc", "flydsl"}
_TRIAL = re.compile(r"_*(test|bench|main|demo|example|warm_?up)|.*_(test|benchmark)$")
_modules = WeakKeyDictionary[Source, "Module"]()


class Module:
    def __init__(self, source: Source) -> None:
        self.setters: dict[str, list[ast.stmt]] = {}  # the statements that set or change a global
        for statement in source.tree.body:
            if not _is_script(statement):
                for name in {*bound_names(statement), *_changed(statement)}:
                    self.setters.setdefault(name, []).append(statement)
        self.iterated = {
            last_name(each.iter)
            for each in source.parents
            if isinstance(each, ast.comprehension | ast.For)
        } | {
            last_name(x)
            for call in source.calls
            if last_name(call.func) == "sum"
            for x in call.args
        }
        self.neighbours: dict[str, Source | None] = {}
        self.volatile: set[str] = set()  # globals that some function changes
        self.mentions: dict[ast.FunctionDef, set[str]] = {}
        self.stored_attributes: dict[str, set[ast.AST]] = {}  # with the functions that assign each
        for node in source.parents:
            if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
                self.stored_attributes.setdefault(node.attr, set()).add(source.scope_of(node))
        for function in source.definitions:
            nodes = list(ast.walk(function))
            own = {*parameters(function), *(x for each in function.body for x in bound_names(each))}
            self.volatile |= {
                x for node in nodes if isinstance(node, ast.Global) for x in node.names
            }
            self.volatile |= {x for each in nodes for x in _changed_by(each)} - own
            self.mentions[function] = {last_name(node) for node in nodes} - {""}

    @staticmethod
    def of(source: Source) -> Module:
        if source not in _modules:
            _modules[source] = Module(source)
        return _modules[source]


def _is_script(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _outside_functions(child)


def bound_names(statement: ast.AST) -> Iterator[str]:
    for node in _outside_functions(statement):
        match node:
            case ast.Name(ctx=ast.Store()):
                yield node.id
            case ast.FunctionDef() | ast.ClassDef():
                yield node.name
            case ast.alias():
                yield node.asname or node.name.partition(".")[0]


def _changed(statement: ast.stmt) -> Iterator[str]:
    for node in _outside_functions(statement):
        yield from _changed_by(node)
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):  # it may change these
            yield from (each.id for each in node.value.args if isinstance(each, ast.Name))


def _changed_by(node: ast.AST) -> Iterator[str]:
    is_store = isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(
        node.ctx, ast.Load
    )
    if is_store or (isinstance(node, ast.Attribute) and node.attr in _CHANGING):
        while isinstance(node, ast.Subscript | ast.Attribute):
            node = node.value
        if isinstance(node, ast.Name):
            yield node.id


def neighbour(source: Source, module: str) -> Source | None:
    """The file that an import names, if it lies in the folders above this one."""
    known = Module.of(source).neighbours
    if module not in known:
        path = None if module.partition(".")[0] in _LIBRARIES else source.path_of(module)
        # It is named in findings as the first file was: from here, or from the root.
        if path and source.path and not source.path.is_absolute():
            path = Path(os.path.relpath(path))
        known[module] = _parsed(path, path.resolve(), path.stat().st_mtime_ns) if path else None
    return known[module]


@functools.lru_cache(maxsize=256)
def _parsed(path: Path, *identity: object) -> Source | None:
    try:
        return Source.of_file(path)
    except SwizzleError:
        return None


def triton_functions(source: Source) -> list[ast.FunctionDef]:
    """The CuTe DSL and others have a `jit` too."""

    def is_own(decorator: ast.expr) -> bool:
        *modules, name = source.full_name(getattr(decorator, "func", decorator)).split(".")
        return name == "jit" and _OTHER_COMPILERS.isdisjoint(modules)

    return [each for each in source.definitions if any(map(is_own, each.decorator_list))]


def launched_kernels(source: Source) -> list[ast.FunctionDef]:
    """Those that ask for a program's id, and any other that the file launches."""
    return [
        each
        for each in triton_functions(source)
        if each in source.kernels or each.name in source.launches
    ]


def imported_kernels(source: Source) -> Iterator[tuple[Source, ast.FunctionDef]]:
    """Those that this file launches, and that their own file does not."""
    for name, (launch, *_) in source.launches.items():
        module, dot, own = source.full_name(getattr(launch.func, "value", launch)).rpartition(".")
        other = neighbour(source, module + dot * (not module.strip(".")))
        kernel = other.functions.get(name) if other and own == name else None
        if (
            other
            and kernel
            and kernel in triton_functions(other)
            and not wrappers(other, kernel)[0]
        ):
            yield other, kernel


def wrappers(source: Source, kernel: ast.FunctionDef) -> tuple[list[ast.FunctionDef], set[str]]:
    """The functions from which its launches are read, and the names that lead to a launch.

    A private function is read from its callers, which may have checked its arguments.
    """
    module, names = Module.of(source), {kernel.name}
    for name, statements in module.setters.items():  # as in `tuned = autotune(...)(kernel)`
        values = (each.value for each in statements if isinstance(each, ast.Assign))
        if any(last_name(node) == kernel.name for each in values for node in ast.walk(each)):
            names.add(name)
    hosts = [x for x in source.definitions if not is_jit(x) and source.scope_of(x) is source.tree]
    found, entries = [each for each in hosts if names & module.mentions[each]], []
    found = [each for each in found if not _is_trial(each)] or found
    for function in found:
        callers = [
            each
            for each in (hosts if function.name.startswith("_") else ())
            if each is not function and _calls(source, each, function) and not _is_trial(each)
        ]
        found += [each for each in callers if each not in found]
        entries += [] if callers else [function]
    return entries or found, names | {each.name for each in found}


def _calls(source: Source, caller: ast.FunctionDef, function: ast.FunctionDef) -> bool:
    owner = source.parents[function]
    is_visible = not isinstance(owner, ast.ClassDef) or source.parents[caller] is owner
    return is_visible and function.name in Module.of(source).mentions[caller]


def _is_trial(function: ast.FunctionDef) -> bool:
    """A test calls a wrapper at a few sizes, which says nothing of the others."""
    return not parameters(function) or bool(_TRIAL.match(function.name))
