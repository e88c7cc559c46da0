"""Where a file's globals get their values, and which of its functions lead to a launch."""

from __future__ import annotations

import ast
import builtins
import functools
import itertools
import os
import re
import weakref
from collections.abc import Iterator
from pathlib import Path

from ..._base.errors import SwizzleError
from ..._read.source import Source, is_jit, last_name, parameters, statements_in
from .values import Place

_CHANGING = {"append", "extend", "insert", "pop", "update", "setdefault", "clear", "remove", "add"}
_LIBRARIES = {"torch", "triton", "math", "numpy", "functools", "itertools", "operator", "typing"}
_OTHER_COMPILERS = {"cute", "tilelang", "cuda", "numba", "jax", "flyc", "flydsl"}
_TRIAL = re.compile(
    r"_*(test|bench(mark)?|main|demo|example|warm_?up)(?![a-z])|.*_(test|benchmark)$"
)
_MAY_COPY = re.compile("contiguous|guard")
_modules = weakref.WeakKeyDictionary[Source, "Module"]()


class Module:
    def __init__(self, source: Source) -> None:
        self._source: Source = weakref.proxy(source)  # or `_modules` would keep it for ever
        self.setters: dict[str, list[ast.stmt]] = {}  # the statements that set or change a global
        for statement in source.tree.body:
            if not _is_script(statement):
                for name in {*_bound_names(statement), *_changed(statement)}:
                    self.setters.setdefault(name, []).append(statement)
        self.neighbours: dict[str, Source | None] = {}
        self.is_volatile = functools.cache(self._is_volatile)

    def _is_volatile(self, name: str) -> bool:
        """Whether this global is changed by a function, or under another name."""
        if name in self._declared_global:
            return True
        if name in _LIBRARIES or name == "tl":  # `torch.add(...)` is no `set.add`
            return False
        aliases = (x for x in self._source.tree.body if isinstance(x, ast.Assign))
        others = {y for x in aliases if getattr(x.value, "id", "") == name for y in bound_names(x)}
        if others and others & {*_changed_in(self._source.tree.body)}:
            return True
        changing, lines = re.compile(rf"\b{name}\s*[.\[]"), self._source.lines
        return any(
            name in {x for node in ast.walk(each) for x in _changed_by(node)} - _locals_of(each)
            for each in self._source.definitions
            if any(map(changing.search, lines[each.lineno - 1 : each.end_lineno]))
        )

    @functools.cached_property
    def _declared_global(self) -> set[str]:
        nodes = statements_in(self._source.tree)
        return {x for node in nodes if isinstance(node, ast.Global) for x in node.names}

    @functools.cached_property
    def iterated(self) -> set[str]:
        """The names that a loop goes over, or that are summed."""
        loops = (x for x in self._source.parents if isinstance(x, ast.comprehension | ast.For))
        sums = (each for each in self._source.calls if last_name(each.func) == "sum")
        return {last_name(x.iter) for x in loops} | {last_name(y) for x in sums for y in x.args}

    @functools.cached_property
    def stored_attributes(self) -> dict[str, set[ast.AST]]:
        """With the functions that assign each, or that change what it holds."""
        found: dict[str, set[ast.AST]] = {}
        for node in self._source.parents:
            for each in _changed_along(node):
                if isinstance(each, ast.Attribute):
                    found.setdefault(each.attr, set()).add(self._source.scope_of(node))
        return found

    @staticmethod
    def of(source: Source) -> Module:
        if source not in _modules:
            _modules[source] = Module(source)
        return _modules[source]


@functools.lru_cache(maxsize=8192)
def nodes_in(node: ast.AST) -> list[ast.AST]:
    return [*ast.walk(node)]


@functools.lru_cache(maxsize=8192)
def names_in(node: ast.AST) -> frozenset[str]:
    """Of variables and of attributes."""
    return frozenset(map(last_name, ast.walk(node))) - {""}


def prose_in(source: Source, function: ast.AST) -> list[str]:
    """Its docstring and its comments."""
    if not isinstance(function, ast.FunctionDef):
        return []
    lines = source.lines[function.lineno - 1 : function.end_lineno]
    return [ast.get_docstring(function) or "", *(each.partition("#")[2] for each in lines)]


def _locals_of(function: ast.FunctionDef) -> set[str]:
    return {*parameters(function), *(x for each in function.body for x in bound_names(each))}


def _is_script(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _outside_functions(child)


@functools.lru_cache(maxsize=4096)
def bound_names(statement: ast.AST) -> tuple[str, ...]:
    return tuple(_bound_names(statement))


def _bound_names(statement: ast.AST) -> Iterator[str]:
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
        if isinstance(node, ast.For) and {*bound_names(node.target)} & {*_changed_in(node.body)}:
            yield from names_in(node.iter) - {*dir(builtins)}  # it changes their items
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):  # it may change these
            yield from (each.id for each in node.value.args if isinstance(each, ast.Name))


def _changed_in(body: list[ast.stmt]) -> Iterator[str]:
    return (name for each in body for name in _changed(each))


def _changed_by(node: ast.AST) -> Iterator[str]:
    return (each.id for each in _changed_along(node) if isinstance(each, ast.Name))


def _changed_along(node: ast.AST) -> Iterator[ast.AST]:
    """For `a.b[0].append`, these: `a.b[0]`, `a.b` and `a`."""
    is_store = isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(
        node.ctx, ast.Load
    )
    if is_store or (isinstance(node, ast.Attribute) and node.attr in _CHANGING):
        while isinstance(node, ast.Subscript | ast.Attribute):
            yield from [node] * is_store
            node, is_store = node.value, True
        yield node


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


def is_of_other_compiler(source: Source, function: ast.FunctionDef) -> bool:
    names = (source.full_name(getattr(each, "func", each)) for each in function.decorator_list)
    return any(not _OTHER_COMPILERS.isdisjoint(name.split(".")[:-1]) for name in names)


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


@functools.lru_cache(maxsize=256)
def block_sizes(kernel: ast.FunctionDef) -> frozenset[str]:
    """The variables n of each `tl.arange(0, n)` that is compiled under any constants."""

    def has(statement: ast.stmt, kind: type) -> bool:
        return any(isinstance(each, kind) for each in ast.walk(statement))

    first = itertools.takewhile(lambda each: not has(each, ast.Return), kernel.body)
    plain = (x for x in first if isinstance(x, ast.Assign) and not has(x, ast.IfExp))
    calls = (x for each in plain for x in ast.walk(each) if isinstance(x, ast.Call))
    ends = (x.args[1:] for x in calls if ast.unparse(x).startswith("tl.arange(0, "))
    changed = {x for each in kernel.body for x in bound_names(each)}
    return frozenset(x.id for each in ends for x in each if isinstance(x, ast.Name)) - changed


@functools.lru_cache(maxsize=256)
def constexprs(kernel: ast.FunctionDef | ast.Lambda) -> set[str]:
    declared = (each for each in ast.walk(kernel.args) if isinstance(each, ast.arg))
    return {x.arg for x in declared if x.annotation and "constexpr" in ast.unparse(x.annotation)}


def wrappers(source: Source, kernel: ast.FunctionDef) -> tuple[list[ast.FunctionDef], set[str]]:
    """The functions from which its launches are read, and the names that lead to a launch.

    A private function is read from its callers, which may have checked its arguments. So too is
    the launcher of a kernel that adds to its output, which they have to clear.
    """
    module, names = Module.of(source), {kernel.name}
    for name, statements in module.setters.items():  # as in `tuned = autotune(...)(kernel)`
        values = (each.value for each in statements if isinstance(each, ast.Assign))
        if any(last_name(node) == kernel.name for each in values for node in ast.walk(each)):
            names.add(name)
    hosts = [x for x in source.definitions if not is_jit(x) and source.scope_of(x) is source.tree]
    found, entries = [each for each in hosts if names & names_in(each)], []
    found = [each for each in found if not _is_trial(each)] or found
    launchers = [*found] if "atomic_add" in names_in(kernel) else []
    for function in found:
        callers = [
            each
            for each in (hosts if _is_private(function) or function in launchers else ())
            if each is not function and _calls(source, each, function) and not _is_trial(each)
        ]
        found += [each for each in callers if each not in found]
        entries += [] if callers and _is_private(function) else [function]
    return entries or found, names | {each.name for each in found}


@functools.lru_cache(maxsize=64)
def may_be_made_contiguous(launch: Place) -> bool:
    """Of its tensors: by a decorator on the wrapper, or on a function that leads to it."""
    functions = launch.source.definitions
    reached = [each for each in functions if any(map(_is_copying, each.decorator_list))]
    for each in reached:
        reached += [x for x in functions if x.name in names_in(each) and x not in reached]
    return any(launch.node in nodes_in(each) for each in reached)


def _is_copying(decorator: ast.expr) -> bool:
    return bool(_MAY_COPY.search(last_name(getattr(decorator, "func", decorator))))


def _is_private(function: ast.FunctionDef) -> bool:
    return function.name.startswith("_") and function.name not in ("__init__", "__call__")


def _calls(source: Source, caller: ast.FunctionDef, function: ast.FunctionDef) -> bool:
    owner = source.parents[function]
    is_visible = not isinstance(owner, ast.ClassDef) or source.parents[caller] is owner
    return is_visible and function.name in names_in(caller)


def _is_trial(function: ast.FunctionDef) -> bool:
    """A test calls a wrapper at a few sizes, which says nothing of the others."""
    return not parameters(function) or bool(_TRIAL.match(function.name))
