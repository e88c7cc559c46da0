"""Reading a wrapper along one path: the autotuner, and each launch of one kernel."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial

from ..._families.records import GRID_LIMITS
from ..._read.source import Source, is_jit, last_name, parameters, quoted
from ..reading.expressions import UNKNOWN_KEYWORDS
from ..reading.modules import block_sizes, constexprs, names_in
from ..reading.values import (
    Class,
    Function,
    Method,
    Opaque,
    Place,
    Record,
    Rejected,
    Unreadable,
    Value,
    is_constant,
    plain,
)
from ..symbolic import arithmetic as sym
from ..symbolic.budget import Budget
from ..symbolic.terms import FALSE, ONE, TRUE, Atom, Cond, Node, Term, all_of, atom, inputs_of
from .calls import decorated
from .classes import Classes
from .inputs import Inputs
from .kinds import length_of
from .launch import Launch, is_block_size, is_usual_side
from .lookahead import Lookahead
from .paths import Worth
from .repeats import identity, without_idle_flags
from .tensors import Sizes, Storage, Tensor

ANY_ARGUMENT = "*"  # among the doubts
_AMD_OPTIONS = {"matrix_instr_nonkdim", "waves_per_eu", "kpack"}  # Triton refuses them on CUDA
_ROUNDING = "div", "mod", "pow2", "min", "max", "where"  # so that many sizes have one key
_PLAIN_DECORATORS = {"jit", "libentry", "staticmethod"}


class Wrapper(Classes):
    def __init__(
        self,
        source: Source,
        kernel: ast.FunctionDef,
        leads: Collection[str],
        inputs: Inputs,
        budget: Budget,
    ) -> None:
        super().__init__(source, inputs, budget)
        self.kernel, self.ahead, self.unread = kernel, Lookahead(leads), []
        inputs.worth = self._worth
        self.launches: list[Launch] = []
        self._is_for_amd = False
        self._usual: list[Cond] = []

    def read(self, function: ast.FunctionDef, constants: Mapping[str, Value]) -> None:
        self._constants, given = constants, {}
        owner = self.source.parents[function]
        annotations = {
            x.arg: x.annotation for x in ast.walk(function.args) if isinstance(x, ast.arg)
        }
        for name, default in parameters(function).items():
            usual = default.value if isinstance(default, ast.Constant) else None
            value = Opaque(name, "argument", frozenset({name}))
            if name in constants:
                given[name] = constants[name]
            elif name in ("self", "cls", "ctx"):
                own = Class(self.source, owner) if isinstance(owner, ast.ClassDef) else None
                given[name] = Opaque(name, "attribute", owner=None if name == "ctx" else own)
            elif isinstance(usual, bool) or last_name(annotations[name]) == "bool":
                given[name] = self.inputs.flag(value)
            elif count := length_of(annotations[name]):
                given[name] = tuple(replace(value, name=f"{name}[{at}]") for at in range(count))
            else:
                given[name] = value
                if isinstance(usual, int):
                    self.inputs.defaults[name] = usual
                    if usual < 1:
                        self.inputs.paths.least.setdefault(name, usual)
        rest = {x.arg: Opaque(x.arg) for x in (function.args.vararg, function.args.kwarg) if x}
        self.sequences |= dict.fromkeys(rest.values(), TRUE)
        self.note_used(result := self.entered(Function(self.source, function), given | rest))
        if result is None:  # so what it writes is for its caller to find in the arguments
            self.note_used([*self.tensors.given.values()])
        self.launches = [*map(self._first_alike, self.launches)]

    def _first_alike(self, launch: Launch) -> Launch:
        inputs, paths = self.inputs, self.inputs.paths
        ranges = (x for each in inputs.ranges for x in each.inputs)
        facts = without_idle_flags(launch, {*inputs.of_globals, *ranges})
        key = identity(replace(launch, facts=facts)), *paths.least.items()
        launch = replace(launch, global_named=partial(self._for_kernel, facts))
        found: Launch = paths.launches.setdefault(key, launch)
        return found

    def _worth(self) -> Worth:
        if self.ahead.may_launch:
            return Worth.LAUNCH
        is_owed = any(each.is_unwritten for each in self.tensors.outputs)
        return Worth.EMPTY_OUTPUT if is_owed else Worth.NOTHING

    def defined(self, node: ast.FunctionDef) -> Value:
        function = Function(self.source, node, self.scope)
        if not is_jit(node):
            return function
        kernel = Record("kernel", {"function": function, "decorators": ()})
        for each in reversed(node.decorator_list) if node is self.kernel else ():
            if last_name(getattr(each, "func", each)) not in _PLAIN_DECORATORS:
                kernel = decorated(kernel, self._decorator(each))
        return kernel

    def assign(self, target: ast.expr, value: Value) -> None:
        """Another name for the kernel leads to a launch too."""
        own = value.fields["of"] if isinstance(value, Record) and value.kind == "partial" else value
        function = own.fields.get("function") if isinstance(own, Record) else None
        if isinstance(function, Function) and function.node is self.kernel and last_name(target):
            self.ahead.leads.add(last_name(target))
        super().assign(target, value)

    def spread(self, value: Value) -> list[Value]:
        """A launch with `*x.shape` depends on the rank, though earlier code may not have."""
        is_launch = isinstance(getattr(self.node, "func", None), ast.Subscript)
        if is_launch and isinstance(value, Sizes):
            for rank in value.tensor.rank.alike if value.tensor.rank else ():
                rank.is_flattened = False
        return super().spread(value)

    def _decorator(self, node: ast.expr) -> Value:
        try:
            return self.value(node)
        except Unreadable:
            return Opaque(quoted(node))

    def launched(self, launcher: Record, args: list[Value], keywords: dict[str, Value]) -> None:
        function, place = launcher.fields["function"], self.place
        names = [*parameters(function.node)]
        is_gluons = "amd" in names_in(function.node)  # as in `gl.amd.cdna4.mfma`
        self._is_for_amd |= is_gluons or not _AMD_OPTIONS.isdisjoint(keywords.keys() - names)
        if function.node is not self.kernel:
            self._survived(launcher, dict(zip(names, args, strict=False)) | keywords)
            return self.lose((*args, *keywords.values()))
        if len(args) > len(names) or keywords.keys() & {*names[: len(args)]}:
            raise Rejected
        given = dict(zip(names, args, strict=False)) | keywords
        tensors: dict[Storage, None] = {}
        users = {each: len(each.users) for each in self._storages(given)}
        for values, config in self._tuned(launcher.fields["decorators"], given, {}):
            facts = len(self.inputs.facts)
            meta = self._completed(function, values)
            sides = self._sides(launcher.fields["grid"], meta)
            launch = self._launch(function, place, sides, meta, config)
            self.launches.append(_after_trials(launcher, launch, users))
            tensors |= dict.fromkeys(x.storage for x in self.launches[-1].tensors.values())
            del self.inputs.facts[facts:]  # what one config needs says nothing of the next
        for storage in tensors:
            storage.users += [place] * (1 + self.repeats)
        self.has_launched = True
        return None

    def _storages(self, given: dict[str, Value]) -> list[Storage]:
        values = (x.fields.get("base") if isinstance(x, Record) else x for x in given.values())
        return [self.tensor(each).storage for each in values if self.is_tensor(each)]

    def _sides(self, grid: Value, meta: dict[str, Value]) -> tuple[Term, ...]:
        grid = grid if isinstance(grid, tuple | list | Sizes) else self.call(grid, [meta], {})
        return (*map(self.integer, self.items(grid)), ONE, ONE)[:3]

    def _survived(self, launcher: Record, given: dict[str, Value]) -> None:
        """The code goes on only if CUDA accepts another kernel's grid, and Triton its blocks."""
        inputs, function = self.inputs, launcher.fields["function"]
        if self.repeats or inputs.under is not TRUE:
            return
        meta = {name: Opaque(inputs.unique(name)) for name in parameters(function.node)} | given
        numbers, tests = dict(inputs.numbers), list[Cond]()
        with inputs.aside(), contextlib.suppress(Unreadable, Rejected):
            sides = self._sides(launcher.fields["grid"], meta)
            tests += map(sym.at_most, sides, GRID_LIMITS)
        inputs.numbers = numbers
        for name in block_sizes(function.node) & given.keys():
            tests += [is_block_size(given[name])] if isinstance(given[name], Term) else []
        if "dot" in names_in(function.node):
            sizes = (x for name, x in given.items() if name in constexprs(function.node))
            self._usual += (is_usual_side(x) for x in sizes if isinstance(x, Term) and x.high > 1)
        inputs.limits += (x for x in tests if x.inputs and not x.has("opaque"))

    def _tuned(
        self, decorators: tuple[Value, ...], given: dict[str, Value], config: dict[str, Value]
    ) -> Iterator[tuple[dict[str, Value], dict[str, Value]]]:
        """The arguments under each of the autotuner's configs."""
        if not decorators:
            yield given, config
            return
        first, rest = decorators[0], decorators[1:]
        fields = first.fields if isinstance(first, Record) else {}
        if isinstance(rules := fields.get("values"), dict):
            given = dict(given)
            for self.target, rule in rules.items():
                given[self.target] = self.call(rule, [given], {})
            yield from self._tuned(rest, given, config)
        elif configs := self._configs(fields, given):
            storages = self._storages(given)
            users = [[*each.users] for each in storages]
            for values, hook in configs:
                if hook:  # the autotuner's own runs only round its trials
                    self.call(hook, [given | values], {})
                yield from self._tuned(rest, given | values, config | values)
                for storage, before in zip(storages, users, strict=True):
                    storage.users[:] = before  # one config's hook clears nothing for the next
        else:  # so any value is possible for an argument that the launch leaves out
            yield from self._tuned(rest, given | {UNKNOWN_KEYWORDS: Opaque("config")}, config)

    def _configs(
        self, tuner: dict[str, Value], given: dict[str, Value]
    ) -> list[tuple[Value, Value]]:
        configs, pruning = tuner.get("configs"), tuner.get("prune_configs_by")
        if not isinstance(configs, list | tuple):
            return []
        if isinstance(pruning, dict) and (prune := pruning.get("early_config_prune")):
            takes_more = isinstance(prune, Function) and prune.node.args.kwarg
            facts = len(self.inputs.facts)
            kept = self.call(prune, [[*configs], dict(given)], dict(given) if takes_more else {})
            if isinstance(kept, list | tuple) and self._is_in_key(facts, tuner.get("key"), given):
                configs = kept
            else:
                self.inputs.doubts.add(ANY_ARGUMENT)
        pairs = [
            (x.fields.get("kwargs"), x.fields.get("pre_hook"))
            for x in configs
            if isinstance(x, Record)
        ]
        if len(pairs) < len(configs) or not all(isinstance(values, dict) for values, _ in pairs):
            return []
        return [*{repr(pair): pair for pair in pairs}.values()]

    def _is_in_key(self, first_fact: int, key: Value, given: dict[str, Value]) -> bool:
        """Whether it has the sizes that these facts test. A config is reused while it is equal."""
        names = key if isinstance(key, list | tuple) else ()
        values = (given.get(each) for each in names if isinstance(each, str))
        known = self.inputs.numbers
        numbers = (known.get(x.name) if isinstance(x, Opaque) else x for x in values)
        nodes = [each for each in numbers if isinstance(each, Node)]
        keyed = inputs_of(x for x in nodes if not (isinstance(x, Cond) or x.has(*_ROUNDING)))
        tested = inputs_of(x for x in self.inputs.facts[first_fact:] if {x, ~x}.isdisjoint(nodes))
        sizes = (each for each in tested - keyed if each.op == "size")
        return not any(".shape[" in each.name or each.name in known for each in sizes)

    def _completed(self, function: Function, given: dict[str, Value]) -> dict[str, Value]:
        found = dict(given)
        unknown = found.pop(UNKNOWN_KEYWORDS, None)
        for name, default in parameters(function.node).items():
            if name in self._constants:
                found[name] = self._constants[name]
            elif name not in found and unknown:
                found[name] = replace(unknown, name=f"{unknown.name}[{name!r}]", kind="attribute")
            elif name not in found:
                if default is None:
                    raise Rejected
                found[name] = self.default_of(function, name)
            self.inputs.bound(name, found[name])
        return found

    def _launch(
        self, function: Function, place: Place, grid: Value, meta: Value, config: Value
    ) -> Launch:
        inputs, tensors = self.inputs, dict[Atom, Tensor]()
        undecided, is_none = dict[Atom, Atom](), dict[Atom, Cond]()

        def passed(name: str, value: Value) -> Value:
            if isinstance(value, tuple | list | Sizes):
                items = enumerate(self.items(value))
                return tuple(passed(f"{name}[{at}]", each) for at, each in items)
            if isinstance(value, Record) and value.kind == "TensorDescriptor":
                inputs.require(sym.equal(self.integer(self.items(value.fields["strides"])[-1]), 1))
                return Record(value.kind, {x: passed(name, y) for x, y in value.fields.items()})
            if isinstance(value, Record) and value.kind == "bit_length":
                return self.integer(self.result(value.fields["of"]))
            if not isinstance(value, Opaque | Tensor):
                return plain(inputs.known(value) if isinstance(value, Cond) else value)
            if (absent := inputs.known(self.is_none(value))) is TRUE:
                return None
            base = atom("base", name=name, low=0, high=1)
            found = base.term if self.is_tensor(value) else self._as_tested(value)
            is_none[found.args[0]] = absent
            if self.is_tensor(value):
                tensors[base] = self.tensor(value)
            elif isinstance(value, Opaque) and value.name not in used_as_numbers:
                undecided[found.args[0]], tensors[base] = base, self.tensors.unexamined(value)
            return found

        used_as_numbers = {*inputs.numbers}
        arguments = {name: passed(name, meta[name]) for name in parameters(function.node)}
        numbers = {name: each.low for name, each in inputs.numbers.items()}
        if inputs.sampled_tables:  # a number such as `max_len` may be meant to fit their entries
            inputs.doubts |= numbers.keys() - inputs.defaults.keys()
        for name in numbers.keys() - used_as_numbers:  # a later statement may use it as a tensor
            del inputs.numbers[name]
        return Launch(
            kernel=function,
            place=place,
            grid=grid,
            arguments=arguments,
            tensors=tensors,
            written=frozenset(base for base, each in tensors.items() if each.storage.users),
            unwritten=frozenset(x for x, each in tensors.items() if each.storage.is_unwritten),
            filled={x: n for x, each in tensors.items() if (n := each.storage.most_written)},
            made_with={
                base: self.made_with.get(each.storage.name.partition("[")[0], ())
                for base, each in tensors.items()
            },
            undecided=undecided,
            is_none=is_none,
            numbers=numbers,
            facts=all_of(inputs.facts),
            limits=all_of(inputs.limits),
            usual=all_of(self._usual),
            is_for_amd=self._is_for_amd,
            doubts=frozenset(inputs.doubts),
            defaults=inputs.defaults,
            turn=self.turns[0] if len(self.turns) == self.repeats == 1 else None,
            ranges=tuple(x for flag, x in inputs.ranges.items() if flag in inputs.facts),
            config=config,
            global_named=partial(self._for_kernel, all_of(inputs.facts)),
            most_elements=inputs.bounds.elements,
        )

    def _as_tested(self, value: Value) -> Term:
        """As a number, which is 0 or not as this path's `if value:` has found."""
        inputs = self.inputs
        is_true = inputs.known(sym.at_most(1, inputs.size(value, " is true", 0, 1)))
        if value.name in inputs.numbers or is_true not in (TRUE, FALSE):
            return self.integer(value)
        least = int(is_true is TRUE)
        return inputs.size(value, "", least, least * inputs.bounds.dimension)

    def _for_kernel(self, facts: Cond, source: Source, name: str) -> Value:
        self.inputs.may_fork, self.inputs.facts = False, [*facts.conjuncts]
        value = self.resolved(self.global_of(source, name))
        return Opaque(name) if isinstance(value, Method) else value


def _after_trials(launcher: Record, launch: Launch, users: dict[Storage, int]) -> Launch:
    """With the arguments on which an autotuner tries this config, by what it then does to them.

    `users` counts each storage's before the config's hook has run.
    """
    storages = {base.name: each.storage for base, each in launch.tensors.items()}
    hooked = {each for each in storages.values() if len(each.users) > users.get(each, 0)}
    for tuner in (x.fields for x in launcher.fields["decorators"] if isinstance(x, Record)):
        configs = tuner.get("configs")
        undone = [tuner.get(each) or () for each in ("reset_to_zero", "restore_value")]
        if not (isinstance(configs, list | tuple) and configs[1:] and is_constant(undone)):
            continue
        if not tuner.get("pre_hook"):
            reset = hooked | {storages.get(name) for each in undone for name in each}
            rerun = frozenset(name for name, each in storages.items() if each not in reset)
            return replace(launch, rerun=rerun, zeroed=frozenset(undone[0]))
    return launch
