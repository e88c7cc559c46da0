"""A kernel's statements. Both sides of a branch are read, and their variables merged."""

from __future__ import annotations

import ast
import functools
import re
from collections import ChainMap
from collections.abc import Iterable
from dataclasses import replace

from ..._read.source import is_jit, last_name, quoted
from ..host.launch import Launch
from ..reading.expressions import symbol_of
from ..reading.modules import Module, bound_names, names_in
from ..reading.values import (
    DType,
    External,
    Function,
    Opaque,
    Place,
    Real,
    Record,
    Rejected,
    Unreadable,
    Value,
)
from ..symbolic import arithmetic as sym
from ..symbolic.prover import Prover
from ..symbolic.terms import FALSE, TRUE, Cond, Term, all_of, any_of
from .blocks import Block, Either, Lost, as_block, fits
from .memory import is_usual_block
from .schedulers import Schedulers
from .trace import Gap, Trace

_DEEPEST_CALL = 16
_HEAVIEST = 5000  # of one value. A sorting network or a butterfly doubles it at each step
_ANY_CONSTANT = 2**31
_USUAL_CONSTANT = 128
_NARROW = re.compile(r"\b(int|i)32\b")
_WIDE = re.compile(r"\b(?<!torch\.)(u?int|[iu])64\b")  # Triton ignores PyTorch's types
_MAKE_TENSORS = {"cdiv", "minimum", "maximum", "where"}  # even of constexprs


def traced(launch: Launch, prover: Prover) -> Trace:
    interpreter = _Interpreter(launch, prover)
    try:
        interpreter.start()
    except (Unreadable, Rejected) as error:
        place = getattr(error, "place", None) or interpreter.place
        interpreter.trace.gaps.append(Gap(place, str(error) or "it divides by zero"))
    return interpreter.trace


class _Interpreter(Schedulers):
    _too_heavy: Gap | None = None
    _assigned: tuple[str, ...] = ()  # the variables whose new values are being worked out

    def start(self) -> None:
        node, self._depth = self.launch.kernel.node, 0
        self._returns: list[tuple[Cond, Value]] = []
        declared = (each for each in ast.walk(node.args) if isinstance(each, ast.arg))
        types = {each.arg: self._type(each.annotation) for each in declared if each.annotation}
        given = {}
        for name, value in self.launch.arguments.items():
            given[name] = passed = self._passed(value, "constexpr" in types.get(name, ""))
            if isinstance(passed, Block) and _WIDE.search(types.get(name, "")):
                given[name] = replace(passed, is_narrow=FALSE)
            elif isinstance(value, Term) and _NARROW.search(types.get(name, "")):
                self.compiles_if(fits(value, 32))  # or else the launcher raises
            elif isinstance(passed, Term):  # a constexpr, whose uses may not all be read
                is_block = is_usual_block((passed,)) if passed.has("pow2") else TRUE
                self.compiles_if(TRUE, is_block & sym.at_most(passed, _USUAL_CONSTANT))
        self.entered(self.launch.kernel, given)

    def _type(self, annotation: ast.expr) -> str:
        """Triton sees through an alias, unless `from __future__` makes it a string."""
        names = Module.of(self.source).setters
        if isinstance(annotation, ast.Name) and "annotations" not in names:
            match self.launch.global_named(self.source, annotation.id):
                case DType(name=str(name)) | External(name=name):
                    return name
        return ast.unparse(annotation)

    def _passed(self, value: Value, is_constexpr: bool) -> Value:
        match value:
            case tuple():
                return tuple(self._passed(each, is_constexpr) for each in value)
            case Record(kind="TensorDescriptor", fields=fields):
                if fields.get("padding", "zero") != "zero":
                    self.trace.doubts.append(
                        Gap(self.launch.place, "a descriptor may pad with NaN")
                    )
                parts = (fields[name] for name in ("shape", "strides", "block_shape"))
                return self.window(self._passed(fields["base"], False), *parts)
            case Term() if value.has("base"):
                return Block(value=value, is_narrow=FALSE)
            case Real():
                return Block()
            case Term() | int() if not (is_constexpr or isinstance(value, bool)):
                return replace(as_block(value), bits=32)
        return value

    def assign(self, target: ast.expr, value: Value) -> None:
        """After one value that is too heavy, only the addresses are followed."""
        if isinstance(value, Block) and (self._too_heavy or value.weight > _HEAVIEST):
            gap = self._too_heavy or Gap(self.place, "this mixes too many lanes to follow")
            self._too_heavy = gap
            self.trace.doubts += [gap] * (gap not in self.trace.doubts)
            value = replace(value, reads=frozenset(), leaks=frozenset(), regions=frozenset())
        super().assign(target, value)

    def merged(self, test: Cond, a: Value, b: Value) -> Value:
        for name in self._assigned:
            self.check_kept(name, (self.guard & test, a), (self.guard & ~test, b))
        return super().merged(test, a, b)

    def intrinsic(self, dotted: str, args: list[Value], keywords: dict[str, Value]) -> Value:
        found = super().intrinsic(dotted, args, keywords)
        is_tensor = dotted.removeprefix("triton.language.") in _MAKE_TENSORS
        return self._passed(found, not is_tensor)

    def text(self) -> Value:
        return ""  # a kernel can only put it in a message

    def global_named(self, name: str) -> Value:
        match value := self.launch.global_named(self.source, name):
            case Opaque():
                return self.uniform(value.name, -_ANY_CONSTANT, _ANY_CONSTANT - 1)
            case Real():
                return Block()
        return value

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Term) and owner.atom and owner.atom.op == "opaque" and name != "to":
            return External(
                f"{owner.atom.name}.{name}"
            )  # such as libdevice, from an import that varies
        if isinstance(owner, Record) and owner.kind == "import":  # in the function round the kernel
            owner = External(owner.fields["name"])
        return super().attribute(owner, name)

    def call(self, callee: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
        if isinstance(callee, Record) and callee.kind == "kernel":
            callee = callee.fields["function"]
        if isinstance(callee, Either):
            yes, no = (
                functools.partial(self.call, x, args, keywords) for x in (callee.yes, callee.no)
            )
            return self.choice(callee.test, yes, no)
        if isinstance(callee, Term) and callee.atom:
            callee = External(f"imported.{callee.atom.name}")
        if not isinstance(callee, Function):
            try:
                return self.library(callee, args, keywords)
            except (TypeError, ValueError, IndexError):
                raise Unreadable(
                    f"the arguments of {quoted(self.node)} are not understood"
                ) from None
        if self._depth >= _DEEPEST_CALL:
            raise Unreadable(f"{quoted(self.node)} is called too deep")
        result = self.entered(callee, self.arguments_of(callee, args, keywords))
        return self._passed(result, not is_jit(callee.node))

    def entered(self, function: Function, given: dict[str, Value]) -> Value:
        outer = self.source, self.scope, self.node, self.guard, self._returns
        self.source, self.scope = function.source, ChainMap(given, *function.scope.maps)
        self._returns, self._depth, called = [], self._depth + 1, self.guard
        try:
            if isinstance(function.node, ast.Lambda):
                return self.value(function.node.body)
            self.run(function.node.body)
            *earlier, (_, result) = self._returns or [(TRUE, None)]
            self.guard = called
            for guard, value in reversed(earlier):
                result = self.merged(_beyond(called, guard), value, result)
            return result
        except Unreadable as error:
            error.place = error.place or self.place
            raise
        finally:
            self._depth -= 1
            self.source, self.scope, self.node, self.guard, self._returns = outer

    def run(self, body: Iterable[ast.stmt]) -> None:
        for self.node in body:
            if self.guard is FALSE:
                return
            self._statement(self.node)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign():
                outer, self._assigned = self._assigned, self._assigned + bound_names(node)
                value, self._assigned = self.value(node.value), outer
                for target in node.targets:
                    # Without `: tl.constexpr`, an assignment makes a tensor.
                    self.assign(target, self._passed(value, False))
            case ast.AnnAssign(value=ast.expr() as value):
                self.assign(node.target, self.value(value))
            case ast.AugAssign():
                old, step = self.value(node.target), self.value(node.value)
                self.assign(node.target, self.binary(symbol_of(node.op), old, step))
            case ast.Expr():
                self.value(node.value)
            case ast.If():
                self._branch(node)
            case ast.For():
                self.for_loop(node)
            case ast.While():
                self.while_loop(node)
            case ast.With(items=[ast.withitem(ast.Call(func=name))]) if (
                last_name(name) == "async_task"
            ):
                self.run(node.body)
            case ast.Return():
                self._returns.append((self.guard, node.value and self.value(node.value)))
                self.guard = FALSE
            case ast.Raise():  # Triton does not compile it
                is_compiled = self.guard.uniform_part
                self.intrinsic("static_assert", [~is_compiled], {})
            case ast.Pass() | ast.Assert() | ast.AnnAssign():
                pass
            case _:
                error = Unreadable(f"{quoted(node)} is not followed")
                error.place = Place(self.source, node)
                raise error

    def _branch(self, node: ast.If) -> None:
        value = self.value(node.test)
        test, guard, scope = self.tested(value), self.guard, self.scope
        if test is TRUE or test is FALSE:
            if isinstance(value, Block) and any(each.op == "pid" for each in value.sources):
                self._bypass(node.orelse if test is TRUE else node.body)
            return self.run(node.body if test is TRUE else node.orelse)
        sides = []
        for holds, body in ((test, node.body), (~test, node.orelse)):
            self.guard, self.scope = guard & holds, scope.new_child()
            self.run(body)
            sides.append((self.guard, self.scope, self.guard is (guard & holds)))
        self.scope, self.node = scope, node
        (yes_guard, yes, yes_goes_on), (no_guard, no, no_goes_on) = sides
        self.guard = guard if yes_goes_on and no_goes_on else _either(guard, yes_guard, no_guard)
        for name in {**yes.maps[0], **no.maps[0]}:
            alive = [side for own, side in ((yes_guard, yes), (no_guard, no)) if own is not FALSE]
            values = [side[name] for side in alive if name in side] or [Lost(f"{name} is not set")]
            if values[1:]:
                self.check_kept(name, *zip((yes_guard, no_guard), values, strict=True))
            scope[name] = self.merged(test, *values) if values[1:] else values[0]
        return None

    def _bypass(self, body: list[ast.stmt]) -> None:
        """Notes the tensors in a branch that a test of the program's id never selects."""
        for statement in body:
            for value in map(self.scope.get, sorted(names_in(statement))):
                if isinstance(value, Block) and value.base:
                    self.trace.bypassed[value.base] = Place(self.source, statement)


def _either(common: Cond, a: Cond, b: Cond) -> Cond:
    if a is FALSE or b is FALSE:
        return b if a is FALSE else a
    return common & any_of(_beyond(common, side) for side in (a, b))


def _beyond(common: Cond, guard: Cond) -> Cond:
    shared = {*common.conjuncts}
    return all_of(each for each in guard.conjuncts if each not in shared)
