"""A wrapper's statements, along one path. What is not followed leaves its results unknown."""

from __future__ import annotations

import ast
import functools
import itertools
import re
from abc import abstractmethod
from collections import ChainMap
from collections.abc import Iterable, Sequence

from ..._read.source import last_name, parameters, quoted
from ..reading.expressions import is_key, symbol_of
from ..reading.modules import bound_names, names_in, nodes_in
from ..reading.values import (
    Class,
    Function,
    Opaque,
    Range,
    Record,
    Rejected,
    Unreadable,
    Value,
    is_constant,
)
from ..symbolic import arithmetic as sym
from ..symbolic.terms import FALSE, TRUE, Cond, Node
from .kinds import SEQUENCES, annotated
from .launch import Turn
from .lookahead import Lookahead
from .ranges import Ranges
from .tensors import Sizes, Tensor

_DEEPEST_CALL = 8
_MOST_ITERATIONS = 512
_MOST_FORKS = 6  # of one `while`
_MOST_TILES = 2
_LARGEST_HELPER = 250  # nodes, of another file's function whose branches get paths
_OPTION = re.compile(r"(?i)(num_)?(warps|stages)")


class _Leave(Exception):
    """By `return`, `break` or `continue`."""

    def __init__(self, statement: ast.stmt, value: Value = None) -> None:
        self.statement, self.value = statement, value


class Statements(Ranges):
    ahead: Lookahead
    unread: list[Unreadable]  # that may hide a launch
    has_launched = False
    repeats = 0  # loops round this statement whose body is read once for all iterations
    turns: tuple[Turn, ...] = ()  # of those that run to their end
    _depth = 0

    def called(self, function: Function, args: list[Value], keywords: dict[str, Value]) -> Value:
        if self._depth >= _DEEPEST_CALL:
            raise Unreadable(f"{quoted(self.node)} is called too deep")
        decorators = getattr(function.node, "decorator_list", ())
        names = (function.source.full_name(x.func) for x in decorators if isinstance(x, ast.Call))
        if not all(each.startswith(("torch.", "functools.")) for each in names):
            for each in (
                x for x in (*args, *keywords.values()) if not self.leads_on(function.node)
            ):
                self.lose(each, keeps_lists=True)  # its decorator may launch a kernel on them
        if function.node in self.settings and not (args or keywords):
            return self.settings[function.node]
        result = self.entered(function, self.arguments_of(function, args, keywords))
        is_query = function.source is not self.source and not parameters(function.node)
        if is_query and isinstance(result, Opaque | Node) and self.inputs.under is TRUE:
            self.settings[function.node] = result
        if any("cache" in last_name(getattr(each, "func", each)) for each in decorators):
            for each in result if isinstance(result, tuple) else (result,):
                if isinstance(each, Tensor):
                    each.storage.is_kept = True
        return result

    def entered(self, function: Function, given: dict[str, Value]) -> Value:
        node = function.node
        outer = self.source, self.scope, self.node, self.target
        forks = self.inputs.may_fork, self.inputs.is_abroad
        if not (function.source is self.source or self.leads_on(node)):
            # What another file's function branches on is mostly the platform.
            self.inputs.is_abroad = True
        if self.inputs.is_abroad:
            self.inputs.may_fork &= len(nodes_in(node)) <= _LARGEST_HELPER
        self.source, self.scope = function.source, ChainMap(given, *function.scope.maps)
        self._depth, is_read = self._depth + 1, True
        try:
            self._take(node, given)
            with self.ahead.kept():
                self.ahead.enter(node)
                is_lambda = isinstance(node, ast.Lambda)
                return self.value(node.body) if is_lambda else self.run(node.body)  # type: ignore[arg-type]
        except _Leave as leave:
            return leave.value
        except Unreadable as error:
            if self.leads_on(node):
                self.unread.append(error)
            if any(isinstance(each, ast.Assert | ast.Raise) for each in nodes_in(node)):
                self.inputs.doubts |= self.sources_of(given)
            self.target, is_read = outer[-1], False
            return self.not_followed(None, [*given.values()])
        finally:
            self._depth -= 1
            self.set_outside(function, self.scope if is_read else {})
            self.source, self.scope, self.node, self.target = outer
            self.inputs.may_fork, self.inputs.is_abroad = forks

    def _take(self, function: ast.FunctionDef | ast.Lambda, given: dict[str, Value]) -> None:
        for name, value in given.items():
            self.inputs.bound(name, value)
        for each in (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs):
            if each.annotation and isinstance(value := given.get(each.arg), Opaque):
                classes = self.classes.setdefault(value, annotated(each.annotation))
                if classes and classes <= SEQUENCES:
                    self.sequences[value] = TRUE

    def leads_on(self, node: ast.AST) -> bool:
        return self.ahead.leads_on(node)

    def value(self, node: ast.expr) -> Value:
        try:
            return super().value(node)
        except Unreadable:
            if self.inputs.samples_lists or not _is_list(node) or self.leads_on(node):
                raise
            return self.result()  # of any length; the sample has shown what is in it

    def run(self, body: Sequence[ast.stmt]) -> None:
        with self.ahead.kept():
            for statement in self.ahead.through(body):
                self.node = statement
                try:
                    self._statement(statement)
                except Unreadable as error:
                    error.place = error.place or self.place
                    if _may_return(statement):
                        raise
                    if self.leads_on(statement):
                        self.unread.append(error)
                    self._pass_over(statement)

    def _pass_over(self, statement: ast.AST, may_fill: bool = True) -> None:
        nodes = nodes_in(statement)
        names = dict.fromkeys(each.id for each in nodes if isinstance(each, ast.Name))
        used = [*map(self.scope.get, names)]
        if any(isinstance(each, ast.Assert | ast.Raise) for each in nodes):
            self.inputs.doubts |= self.sources_of(used)
        for each in used:
            if may_fill or not (isinstance(each, Tensor) and each.storage.is_unwritten):
                self.lose(each)
        stored = {
            x.attr for x in nodes if isinstance(x, ast.Attribute) and type(x.ctx) is ast.Store
        }
        self.attributes |= {key: self.result() for key in self.attributes if key[1] in stored}
        self._forget(bound_names(statement), used)

    def _forget(self, names: Iterable[str], used: Value) -> None:
        origin = Opaque("", sources=self.sources_of(used))  # worked out once for all names
        for self.target in names:
            self.scope[self.target] = self.result(origin)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets=[first, *_]) | ast.AnnAssign(target=first) if node.value:
                self.target = last_name(first) or "value"
                self._expect(first, node.value)
                value = self.value(node.value)
                for each in getattr(node, "targets", [first]):
                    self.assign(each, value)
            case ast.AugAssign():
                old, step = self.value(node.target), self.value(node.value)
                if isinstance(old, list):
                    old.extend(self.items(step))
                elif isinstance(old, Tensor) and not old.contents:  # in place, and it fills nothing
                    self.lose(None if old.storage.is_unwritten else old)
                else:
                    self.lose(old)
                    self.assign(node.target, self.binary(symbol_of(node.op), old, step))
            case ast.Expr():
                self.value(node.value)
            case ast.Assert():
                self._require(node.test)
            case ast.If():
                self._branch(node)
            case ast.For() | ast.While():
                self._loop(node)
            case ast.With(items=[ast.withitem(ast.Call(name, [error, *_]))]) if (
                last_name(name) == "suppress"
            ):
                self._try(
                    ast.Try(node.body, [ast.ExceptHandler(error, None, [ast.Pass()])], [], [])
                )
            case ast.With():
                self._forget((x for each in node.items for x in bound_names(each)), ())
                self.run(node.body)
            case ast.Try():
                self._try(node)
            case ast.FunctionDef():
                self.scope[node.name] = self.defined(node)
            case ast.ClassDef():
                self.scope[node.name] = Class(self.source, node)
            case ast.Import() | ast.ImportFrom():
                self.scope.update(self.imported(node))
            case ast.Return():
                raise _Leave(node, node.value and self.value(node.value))
            case ast.Break() | ast.Continue():
                raise _Leave(node)
            case ast.Raise():
                raise Rejected
            case ast.Delete():
                for each in (x for x in node.targets if isinstance(x, ast.Subscript)):
                    self._delete(self.value(each.value), self.small(self.value(each.slice)))
            case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.AnnAssign():
                pass
            case _:
                raise Unreadable(f"{quoted(node)} is not followed")

    @abstractmethod
    def defined(self, node: ast.FunctionDef) -> Value: ...

    @abstractmethod
    def imported(self, node: ast.Import | ast.ImportFrom) -> dict[str, Value]: ...

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Attribute():
                owner = self.value(target.value)
                if isinstance(owner, Record):
                    owner.fields[target.attr] = value
                elif isinstance(owner, Opaque):
                    self.attributes[owner, target.attr] = value
            case ast.Subscript():
                owner, key = self.value(target.value), self.value(target.slice)
                key = self.small(key) if isinstance(owner, list) else key
                if _is_place(owner, key):
                    owner[key] = value
                elif not self.filled(owner, key, value):
                    part = self.subscript(owner, key) if _is_empty(owner) else None
                    self.lose(part if isinstance(part, Tensor) else owner)
            case ast.Tuple(elts=[ast.Starred(), *rest]) if isinstance(value, Sizes):
                self.tensors.axis(value.tensor, -len(rest))
                self.tensors.flatten(value.tensor)
                self.tensors.need(value.tensor, len(rest) + 1)
                super().assign(target, value.terms)
            case ast.Name():
                self.inputs.bound(target.id, value)
                super().assign(target, value)
            case _:
                super().assign(target, value)

    def _try(self, node: ast.Try) -> None:
        """A handler gets a path of its own where a launch may follow it."""
        is_before = not (all(map(_is_import, node.body)) or any(map(self.leads_on, node.body)))
        ends = node.body[-1], *node.orelse[-1:]
        is_attempt = any(isinstance(each, ast.Break | ast.Return) for each in ends)
        inputs, unread = self.inputs, [*node.handlers]
        for each in node.handlers if inputs.may_fork and not inputs.is_abroad else ():
            goes_on = not isinstance(each.body[-1], ast.Raise) and self.ahead.may_launch
            matters = is_before or is_attempt or any(map(_assigns, each.body))
            if not (self.leads_on(each) or (matters and goes_on and not inputs.is_importing)):
                continue
            if inputs.decide(self._raises(node, each)):
                *earlier, last = node.body  # whose assignment has not been made
                for statement in (*earlier, last.value if isinstance(last, ast.Assign) else last):
                    self._pass_over(statement, may_fill=False)
                return self.run([*each.body, *node.finalbody])
            unread.remove(each)
        self.run([*node.body, *node.orelse, *node.finalbody])
        imported = {x for each in node.body if _is_import(each) for x in bound_names(each)}
        return self._forget({x for each in unread for x in bound_names(each)} - imported, ())

    def _raises(self, node: ast.Try, handler: ast.ExceptHandler) -> Cond:
        match node.body, last_name(handler.type):
            case [ast.Assign(value=ast.Subscript(ast.Name() as table, key))], "KeyError":
                return ~self.truth(self._test(ast.Compare(key, [ast.In()], [table])))
        return self.inputs.flag(Opaque(self.inputs.unique("raised")))

    def _delete(self, owner: Value, key: Value) -> None:
        if _is_place(owner, key) and (isinstance(owner, list) or key in owner):
            del owner[key]
        else:
            self.lose(owner)

    def _expect(self, target: ast.expr, value: ast.expr) -> None:
        """`B, T, H, K, V = *k.shape, v.shape[-1]` gives the rank of k."""
        match target, value:
            case ast.Tuple(elts=names), ast.Tuple(elts=items):
                starred = [x for x in (*names, *items) if isinstance(x, ast.Starred)]
                if (
                    len(starred) == 1
                    and starred[0] in items
                    and last_name(starred[0].value) == "shape"
                ):
                    self.items(self.value(starred[0].value), len(names) - len(items) + 1)

    def _require(self, test: ast.expr) -> None:
        """A stated rank is taken at once, which spares a path for each other rank."""
        match test:
            case ast.BoolOp(op=ast.And()):
                for each in test.values:
                    self._require(each)
            case ast.Compare(first, ops, [*others, ast.Constant() as end]) if others and all(
                isinstance(op, ast.Eq) for op in ops
            ):
                for each in (first, *others):
                    self._require(ast.Compare(each, [ast.Eq()], [end]))
            case ast.Compare(
                left=ast.Attribute(owner, "ndim")
                | ast.Call(ast.Attribute(owner, "dim"))
                | ast.Call(ast.Name("len"), [ast.Attribute(owner, "shape")]),
                ops=[ast.Eq() | ast.GtE() as op],
                comparators=[ast.Constant(value=int(rank))],
            ):
                settle = self.tensors.fix_rank if isinstance(op, ast.Eq) else self.tensors.need
                settle(self.tensor(self.value(owner)), rank)
            case _:
                self.inputs.require(self.truth(self.value(test)))

    def _refuse(self, test: ast.expr) -> None:
        match test:
            case ast.BoolOp(op=ast.Or()):
                for each in test.values:
                    self._refuse(each)
            case ast.UnaryOp(op=ast.Not()):
                self._require(test.operand)
            case ast.Compare(left, [ast.NotEq() | ast.Lt() as op], others):
                opposite = ast.Eq() if isinstance(op, ast.NotEq) else ast.GtE()
                self._require(ast.Compare(left, [opposite], others))
            case _:
                self.inputs.require(~self._test(test))

    def _test(self, node: ast.expr) -> Value:
        try:
            return self.truth(self.value(node))
        except Unreadable:
            names = (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
            return self.truth(self.result([*map(self.scope.get, names)]))

    def _branch(self, node: ast.If) -> None:
        if isinstance(node.body[-1], ast.Raise):
            self._refuse(node.test)
            return self.run(node.orelse)
        test = self.inputs.known(self._test(node.test))
        is_aside = not (self.leads_on(node) or _may_return(node))
        if test not in (TRUE, FALSE) and is_aside and (self.has_launched or _only_tunes(node)):
            return self._pass_over(node)
        first = self.ahead.is_first(node)
        return self.run(node.body if self.inputs.decide(test, first) else node.orelse)

    def _loop(self, node: ast.For | ast.While) -> None:
        over = self.value(node.iter) if isinstance(node, ast.For) else None
        if isinstance(node, ast.While):
            may_fork = self.inputs.may_fork and not (self.inputs.is_abroad or self.leads_on(node))
            forks = _MOST_FORKS if may_fork else 0
            for _ in range(_MOST_ITERATIONS):
                test = self.inputs.known(self.truth(self.value(node.test)))
                if forks and test.inputs and not test.has("opaque"):  # as in `while n > 8 * split`
                    forks, test = forks - 1, TRUE if self.inputs.decide(test) else FALSE
                if test is not TRUE:
                    break
                if self._breaks(node.body):
                    return None
            return self.run(node.orelse) if test is FALSE else self._any_iteration(node, None)
        if isinstance(over, Opaque) and over.kind == "argument" and not self.is_tensor(over):
            is_table = "append" in names_in(node) and not self.leads_on(node)
            over = self.items(over) if is_table or over in self.lists else over
        if isinstance(over, Range) and not (self.leads_on(node) or self.lists):
            over = Range(self.small(over.start), self.small(over.stop), over.step)
        is_counted = isinstance(over, Range) and not is_constant([over.start, over.stop, over.step])
        if (
            isinstance(over, Range)
            and is_counted
            and self.lists
            and "append" in names_in(node)
            and not self.leads_on(node)
        ):
            over, is_counted = self._few(over), False
        if is_counted or isinstance(over, Opaque) or len(self.items(over)) > _MOST_ITERATIONS:
            return self._any_iteration(node, over)
        for item in self.items(over):
            self.assign(node.target, item)
            if self._breaks(node.body):
                return None
        return self.run(node.orelse)

    def _few(self, over: Range) -> list[Value]:
        """Where a list is only sampled, the tiles of each of its groups are too."""
        start, stop, step = map(self.integer, (over.start, over.stop, over.step))
        self.inputs.require(sym.at_most(1, step) & sym.at_most(stop, start + step * _MOST_TILES))
        items = (start + step * at for at in range(_MOST_TILES))
        return [*itertools.takewhile(lambda x: self.inputs.decide(sym.below(x, stop)), items)]

    def _breaks(self, body: list[ast.stmt]) -> bool:
        try:
            self.run(body)
        except _Leave as leave:
            if isinstance(leave.statement, ast.Return):
                raise
            return isinstance(leave.statement, ast.Break)
        return False

    def _any_iteration(self, node: ast.For | ast.While, over: Value) -> None:
        if not self.leads_on(node):
            raise Unreadable("the loop's length is not known")
        self._pass_over(node, may_fill=False)  # the first iteration finds tensors as they are
        turns = self.turns
        if isinstance(node, ast.For) and isinstance(over, Range):
            start, stop, step = map(self.integer, (over.start, over.stop, over.step))
            if step.low >= 1:
                # A witness may choose the iteration, unless an earlier one may have left the loop.
                is_left = any(isinstance(x, ast.Break | ast.Return) for x in nodes_in(node))
                turn = Opaque(self.inputs.unique("iteration"), "result" if is_left else "argument")
                count = self.inputs.size(turn, "", 0, max(stop.high - start.low, 0))
                at = start + step * count
                self.turns += (
                    ()
                    if is_left
                    else (Turn(count, sym.cdiv(stop - start, step), sym.below(at, stop)),)
                )
                self.inputs.require(sym.below(at, stop))
                self.assign(node.target, at)
        self.repeats += 1
        try:
            self._breaks(node.body)
        finally:
            self.repeats, self.turns = self.repeats - 1, turns
        self._pass_over(node)


@functools.lru_cache(maxsize=4096)
def _only_tunes(statement: ast.If) -> bool:
    """Whether it sets nothing but the options of a launch, which no kernel's code sees."""
    inner = [each for each in ast.walk(statement) if isinstance(each, ast.stmt)]
    is_plain = all(isinstance(each, ast.If | ast.Assign) for each in inner)
    targets = (x for each in inner if isinstance(each, ast.Assign) for x in each.targets)
    return is_plain and all(_OPTION.fullmatch(ast.unparse(each)) for each in targets)


def _is_list(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        return last_name(node.func) in ("list", "tuple", "accumulate")
    return isinstance(node, ast.List | ast.ListComp | ast.GeneratorExp)


def _is_place(owner: Value, key: Value) -> bool:
    if isinstance(owner, list):
        return isinstance(key, int) and -len(owner) <= key < len(owner)
    return isinstance(owner, dict) and is_key(key)


def _is_empty(value: Value) -> bool:
    return isinstance(value, Tensor) and value.storage.origin == "empty"


def _assigns(statement: ast.stmt) -> bool:
    return bool(bound_names(statement)) and not _is_import(statement)


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


@functools.lru_cache(maxsize=4096)
def _may_return(statement: ast.stmt) -> bool:
    return any(isinstance(each, ast.Return) for each in ast.walk(statement))
