"""Whether a launch may still come on this path. Where none can, few branches need a path."""

from __future__ import annotations

import ast
import functools
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from ..._read.source import last_name
from ..reading.modules import names_in, nodes_in

_DEFERRED = ast.FunctionDef, ast.Lambda, ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp


class Lookahead:
    def __init__(self, leads: Collection[str]) -> None:
        self.leads = {*leads}  # the names of the kernel, and of the functions that lead to it
        self._statement: ast.AST = ast.Pass()
        self._after_statement = self._after_return = False
        self._has_escaped = False  # so it may be launched under any name

    def leads_on(self, node: ast.AST) -> bool:
        return not names_in(node).isdisjoint(self.leads)

    @property
    def may_launch(self) -> bool:
        return self._has_escaped or self._after_statement or self.leads_on(self._statement)

    def is_first(self, branch: ast.If) -> bool:
        """Whether its body is read first. Paths are limited, so a side that launches is."""
        if any(map(self.leads_on, branch.body)) or not self.may_launch:
            return True
        is_exit = _ends_function(*branch.body) and not self._after_return
        return not (is_exit or any(map(self.leads_on, branch.orelse)))

    def through(self, body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
        """The caller puts this within `kept`."""
        after = self._after_return if body and _ends_function(*body) else self._after_statement
        last = max((at for at, each in enumerate(body) if self.leads_on(each)), default=-1)
        for at, self._statement in enumerate(body):
            repeats = at == last and isinstance(self._statement, ast.For | ast.While)
            self._after_statement = after or at < last or repeats
            yield self._statement

    @contextmanager
    def kept(self) -> Iterator[None]:
        outer = self._statement, self._after_statement, self._after_return
        try:
            yield
        finally:
            self._statement, self._after_statement, self._after_return = outer

    def enter(self, function: ast.AST) -> None:
        """A function, or a module. The caller puts this within `kept`."""
        named = [each for each in _mentions(self._statement) if each in self.leads]
        is_all = named in ([], [getattr(function, "name", None)])
        self._after_return = self._after_statement = self._after_statement or not is_all
        if not isinstance(function, ast.Module):
            self._has_escaped |= not _not_only_called(function).isdisjoint(self.leads)


@functools.lru_cache(maxsize=4096)
def _mentions(node: ast.AST) -> list[str]:
    return [name for each in nodes_in(node) if (name := last_name(each))]


@functools.lru_cache(maxsize=4096)
def _ends_function(*body: ast.stmt) -> bool:
    inner = (x for each in body for x in nodes_in(each))
    return isinstance(body[-1], ast.Return | ast.Raise) and not any(
        isinstance(each, ast.Break | ast.Continue) for each in inner
    )


@functools.lru_cache(maxsize=4096)
def _not_only_called(function: ast.AST) -> frozenset[str]:
    """The names that it uses otherwise than in `name(...)` or `name[grid](...)`, there and then."""
    nodes = nodes_in(function)
    callees = (each.func for each in nodes if isinstance(each, ast.Call))
    called = {each.value if isinstance(each, ast.Subscript) else each for each in callees}
    deferred = (x for each in nodes[1:] if isinstance(each, _DEFERRED) for x in nodes_in(each))
    return frozenset(map(last_name, {*nodes} - called.difference(deferred)))
