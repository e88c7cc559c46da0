"""A wrapper's globals and imports. Each is worked out when it is first used."""

from __future__ import annotations

import ast
import builtins
import itertools
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..._read.source import Source, is_jit
from ..reading.modules import Module, bound_names, neighbour
from ..reading.values import External, Opaque, Record, Rejected, Value
from ..symbolic.budget import Budget
from ..symbolic.terms import TRUE
from .inputs import Inputs
from .statements import Statements

_OF_TRITON = {"cdiv", "next_power_of_2", "autotune", "heuristics", "libtuner", "Config"}
_DEFINITIONS = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom  # alike on every path
_MOST_HOPS = 8  # through packages that pass a name on


class Globals(Statements):
    def __init__(self, source: Source, inputs: Inputs, budget: Budget) -> None:
        super().__init__(source, inputs, budget)
        self._globals: dict[tuple[Source, str, int], Value] = {}
        self._lines: dict[
            Source, ast.stmt
        ] = {}  # how far each has run, while a global is worked out

    @contextmanager
    def at_top_of(self, source: Source) -> Iterator[None]:
        """For code that ran before the wrapper was called."""
        place = self.source, self.scope, self.node, self.target
        path = self.inputs.under, self.inputs.is_importing, self.has_launched
        self.source, self.scope = source, ChainMap()
        self.inputs.under, self.inputs.is_importing, self.has_launched = TRUE, True, False
        try:
            with self.ahead.kept():
                self.ahead.enter(source.tree)
                yield
        finally:
            self.source, self.scope, self.node, self.target = place
            self.inputs.under, self.inputs.is_importing, self.has_launched = path

    def global_named(self, name: str) -> Value:
        return self.global_of(self.source, name)

    def global_of(self, source: Source, name: str) -> Value:
        setters = Module.of(source).setters.get(name, [])
        if setters[1:] and source in self._lines:  # as in `kernel = relu`, before another `relu`
            setters = _seen_by(self._lines[source], name, setters)
        key, shared = (source, name, len(setters)), self.inputs.paths.globals
        if key not in self._globals and key not in shared:
            self._globals[key] = Opaque(name)  # while it is worked out
            self._globals[key] = value = self._worked_out(source, name, setters)
            if (
                setters
                and all(isinstance(each, _DEFINITIONS) for each in setters)
                and not any(map(is_jit, setters))
            ):
                shared[key] = value
        return shared[key] if key in shared else self._globals[key]

    def _worked_out(self, source: Source, name: str, setters: list[ast.stmt]) -> Value:
        module = Module.of(source)
        if module.is_volatile(name):
            return Opaque(name)
        if not setters:
            for other in filter(None, (neighbour(source, each) for each in source.starred)):
                if name in Module.of(other).setters:
                    return self.global_of(other, name)
            is_known = hasattr(builtins, name) or name in ("tl", "triton", "torch")
            return External(source.full_name(ast.Name(name))) if is_known else Opaque(name)
        value: Value = Opaque(name)
        # A module that raises as it is imported does so for the platform, and not for a size.
        lines = self._lines
        try:
            with self.at_top_of(source), suppress(Rejected):
                for each in setters:
                    self._lines = lines | {source: each}
                    self.run([each])
                value = self.scope.get(name, value)
        finally:
            self._lines = lines
        is_optional_import = name in ("tl", "triton") and isinstance(value, Opaque | None)
        return External(source.full_name(ast.Name(name))) if is_optional_import else value

    def imported(self, node: ast.Import | ast.ImportFrom) -> dict[str, Value]:
        names = (alias.asname or alias.name.partition(".")[0] for alias in node.names)
        dotted = {name: self.source.full_name(ast.Name(name)) for name in names}
        return {x: Record("import", {"of": self.source, "name": y}) for x, y in dotted.items()}

    def _value(self, node: ast.expr) -> Value:
        value = self.resolved(super()._value(node))
        return self.lost[id(value)][1] if id(value) in self.lost else value

    def resolved(self, value: Value) -> Value:
        """An import is followed only when its name is used, as that means parsing another file."""
        for _ in range(_MOST_HOPS):
            if not (isinstance(value, Record) and value.kind == "import"):
                return value
            source, dotted = value.fields["of"], value.fields["name"]
            module, dot, name = dotted.rpartition(".")
            module += dot * (not module.strip("."))
            if name in _OF_TRITON:
                break
            other = neighbour(source, module)
            if other and name in Module.of(other).setters and other.path != source.path:
                value = self.global_of(other, name)
            elif other := neighbour(source, dotted):
                return Record("module", {"": other})
            else:
                break
        return False if dotted == "typing.TYPE_CHECKING" else External(dotted)

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Record) and owner.kind == "module":
            return self.resolved(self.global_of(owner.fields[""], name))
        return super().attribute(owner, name)


def _seen_by(user: ast.stmt, name: str, setters: list[ast.stmt]) -> list[ast.stmt]:
    """An autotuner keeps its list of configs, and so sees what is added to it later."""

    def is_seen(each: ast.stmt) -> bool:
        is_in_place = isinstance(each, ast.AugAssign) or name not in bound_names(each)
        return each.lineno < user.lineno or (is_in_place and is_jit(user))

    return [*itertools.takewhile(is_seen, setters)] or setters
