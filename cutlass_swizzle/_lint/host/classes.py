"""A file's own classes: the `self` of a wrapper, and dataclasses that hold a config."""

from __future__ import annotations

import ast
import contextlib

from ..._read.source import last_name, parameters
from ..reading.modules import Module, bound_names
from ..reading.values import (
    Class,
    External,
    Function,
    Method,
    Opaque,
    Record,
    Rejected,
    Unreadable,
    Value,
)
from .imports import Globals
from .inputs import SMS
from .tensors import Tensor

_INSTANCE = "instance"
_CLASS = "__class__"  # among an instance's fields


class Classes(Globals):
    _is_initialised = False

    def attribute(self, owner: Value, name: str) -> Value:
        found = NotImplemented
        match owner:
            case Class():
                found = self._member(owner, name, None)
            case Record(kind=kind, fields=fields) if kind == _INSTANCE and name not in fields:
                found = self._member(fields[_CLASS], name, owner)
            case Opaque(owner=Class() as own):
                if (found := self._member(own, name, owner)) is NotImplemented:
                    self._initialise(owner, own, name)
        return super().attribute(owner, name) if found is NotImplemented else found

    def _member(self, owner: Class, name: str, instance: Value) -> Value:
        """What the class's body defines, unless the file also assigns an attribute of that name."""
        setters = [each for each in owner.node.body if name in bound_names(each)]
        is_enum = any(last_name(base) in ("Enum", "StrEnum") for base in owner.node.bases)
        if not setters or is_enum or name in Module.of(owner.source).stored_attributes:
            return NotImplemented
        if isinstance(method := setters[-1], ast.FunctionDef):
            if all(isinstance(each, ast.Expr | ast.Raise) for each in method.body) and isinstance(
                method.body[-1], ast.Raise
            ):
                return NotImplemented  # a subclass defines it
            kinds = {*map(last_name, method.decorator_list)}
            first = owner if "classmethod" in kinds else instance
            bound = () if "staticmethod" in kinds or first is None else (first,)
            function = Function(owner.source, method, bound=bound)
            is_property = kinds & {"property", "cached_property"}
            return self.called(function, [], {}) if is_property and bound else function
        if instance is not None and _fields_of(owner) is not None:
            return NotImplemented  # it is only a default
        with self.at_top_of(owner.source):
            self.run([x for x in owner.node.body if isinstance(x, ast.Assign | ast.AnnAssign)])
            return self.scope.get(name, NotImplemented)

    def _initialise(self, instance: Opaque, owner: Class, wanted: str) -> None:
        """Keeps the attributes that `__init__` alone assigns, and that it sets on every path."""
        method = next((x for x in owner.node.body if getattr(x, "name", "") == "__init__"), None)
        storers = Module.of(owner.source).stored_attributes
        if self._is_initialised or not isinstance(method, ast.FunctionDef):
            return
        if storers.get(wanted) != {method}:
            return
        self._is_initialised, earlier = True, dict(self.attributes)
        first, *others = parameters(method) or ["self"]
        given = {name: self._argument(name, parameters(method)[name]) for name in others}
        rest = {x.arg: Opaque(x.arg) for x in (method.args.vararg, method.args.kwarg) if x}
        may_fork, self.inputs.may_fork = self.inputs.may_fork, False
        unread = [*self.unread]  # a launch of its own is read from `__init__` itself
        with self.at_top_of(owner.source), contextlib.suppress(Rejected):
            self.entered(Function(owner.source, method), given | rest | {first: instance})
        self.inputs.may_fork, self.unread = may_fork, unread
        self.attributes = {
            key: value
            for key, value in self.attributes.items()
            if storers.get(key[1]) == {method}
            and not isinstance(value, Tensor | Method | None)  # None waits for another file
            and not (isinstance(value, Opaque) and value.kind == "result" and value.name != SMS)
        } | earlier

    def _argument(self, name: str, default: ast.expr | None) -> Opaque:
        """Of `__init__`. A witness may use it only at its default."""
        name = f"__init__.{name}"
        if isinstance(default, ast.Constant) and type(default.value) is int and default.value > 0:
            self.inputs.defaults[name] = default.value
            return Opaque(name, "argument")
        return Opaque(name, "attribute")

    def call(self, callee: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
        call: list[Value] = [callee, *args]
        match call:
            case Class(), *_ if (fields := _fields_of(callee)) is not None:
                given = dict(zip(fields, args, strict=False)) | keywords
                values = {x: given[x] if x in given else self._default(callee, x) for x in fields}
                return Record(_INSTANCE, values | {_CLASS: callee})
            case [Method(owner=record, name="_asdict")] | [
                External(name="dataclasses.asdict" | "vars"),
                record,
            ] if _is_instance(record):
                return {name: value for name, value in record.fields.items() if name != _CLASS}
            case [Method(owner=record, name="_replace")] | [
                External(name="dataclasses.replace"),
                record,
            ] if _is_instance(record):
                return Record(_INSTANCE, record.fields | keywords)
        return super().call(callee, args, keywords)

    def _default(self, owner: Class, name: str) -> Value:
        if (value := self._member(owner, name, None)) is NotImplemented:
            raise Unreadable(f"the value of the field {name} is not known")
        return value

    def items(self, value: Value, count: int | None = None) -> list[Value]:
        if _is_instance(value):
            return [each for name, each in value.fields.items() if name != _CLASS]
        return super().items(value, count)


def _is_instance(value: Value) -> bool:
    return isinstance(value, Record) and value.kind == _INSTANCE


def _fields_of(owner: Class) -> list[str] | None:
    """Of a named tuple, or of a dataclass that only stores them."""
    node = owner.node
    marks = {last_name(getattr(each, "func", each)) for each in (*node.decorator_list, *node.bases)}
    methods = {each.name for each in node.body if isinstance(each, ast.FunctionDef)}
    if marks not in ({"dataclass"}, {"NamedTuple"}) or methods & {"__init__", "__post_init__"}:
        return None
    return [last_name(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]
