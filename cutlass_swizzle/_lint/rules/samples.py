"""Sizes that a wrapper accepts, drawn at random but alike on every run."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..host.inputs import SMS, root_of
from ..host.launch import Launch, table_entry
from ..host.wrapper import ANY_ARGUMENT
from ..kernel.trace import Trace
from ..symbolic.arithmetic import at_most, is_power_of_2
from ..symbolic.evaluation import Evaluation, NoValue, Others
from ..symbolic.terms import ONE, TRUE, Atom, Cond, Node, Term, all_of, atom, inputs_of
from .layout import is_stride

_REPAIRS = 24
_GROWTH = (256,) * 8 + (16,) * 8 + (2,) * 8
_USUAL_SMS = 132
_ENTRIES_SHOWN = 4
_ON_CUDA = re.compile(r"is_cuda(_alike)?(\(\))? is true$")
LAYOUTS = ("row-major", "column-major", "slices of wider tensors")
Sizes = dict[Atom, Any]  # a number for each input, or an array of them


class Samples:
    """The strides that the wrapper leaves open all follow one layout."""

    def __init__(self, launch: Launch, trace: Trace, layout: str = LAYOUTS[0]) -> None:
        self._launch, self._layout = launch, layout
        self._usual = [*trace.usual, launch.usual]
        self.drawn = functools.cache(self._drawn)
        self.tensors = {each.base: launch.tensors[each.base] for each in trace.accesses}
        shapes = [size for each in self.tensors.values() for size in each.shape]
        nodes: list[Node] = [*launch.grid, *shapes, *launch.tables.values()]
        nodes += [x for each in trace.accesses for x in (each.offset, each.guard, *each.variables)]
        nodes += [x for each in trace.overflows for x in (each.value, each.when)]
        nodes += [stride for each in self.tensors.values() for stride in each.strides]
        inputs = set[Atom]().union(*(each.inputs for each in (*nodes, *trace.usual)))
        facts = all_of([launch.facts, launch.limits, *trace.compiles]).conjuncts
        while more := {x for each in facts if each.inputs & inputs for x in each.inputs} - inputs:
            inputs |= more
        self.facts = [each for each in facts if each.inputs & inputs]
        self.facts += [x for x in (at_most(1, size) for size in shapes) if x is not TRUE]
        self.facts += [at_most(1, x.term) for x in sorted(inputs) if _ON_CUDA.search(x.name)]
        self._strides = self._open_strides({x for each in shapes for x in each.inputs})
        inputs.update(*(each.inputs for each in self._strides.values()))
        self.inputs = sorted(inputs - self._strides.keys(), key=lambda each: each.name)
        self._units = sorted(_units_in([*nodes, *launch.facts.conjuncts]))
        # A flag may be either way here, as it may be in any `if` of the wrapper.
        unread = (x for x in launch.facts.conjuncts if any(map(_is_unread, x.inputs)))
        self._doubtful = inputs_of(unread)
        tested = (x.args[0] for each in facts for x in each.operands if x.op == "pow2")
        self._powers = {
            x.atom for x in tested if any(is_power_of_2(x) in each.tests for each in facts)
        }

    def _open_strides(self, sizes: set[Atom]) -> dict[Atom, Term]:
        found: dict[Atom, Term] = {}
        for base, tensor in self.tensors.items():
            axes = [*zip(tensor.shape, tensor.strides, strict=True)]
            axes = axes if self._layout == "column-major" else axes[::-1]
            inner = ONE
            for at, (size, stride) in enumerate(sorted(axes, key=lambda axis: axis[1] != ONE), 1):
                own = stride.atom
                is_open = own and own.name and own not in sizes and own not in found
                if own and is_open and own not in inner.inputs and inner.inputs <= sizes:
                    found[own] = inner
                    if self._layout == LAYOUTS[2] and at == len(axes) and not tensor.storage.is_new:
                        found[own] *= atom("size", name=f"{base}.wider", low=1, high=2**16).term
                inner = (found.get(own, stride) if own else stride) * size
        return found

    def may_choose(self, *nodes: Node) -> bool:
        """Whether a caller can give all that these depend on any value that the facts allow."""
        doubts = self._launch.doubts
        if ANY_ARGUMENT in doubts or any(
            x.op in ("load", "unknown") for each in nodes for x in each.atoms
        ):
            return False
        inputs = {x for each in nodes for x in each.inputs}
        inputs |= {x for each in inputs & self._strides.keys() for x in self._strides[each].inputs}
        return all(
            each.op == "size"
            and (each in self._strides or not is_stride(each))
            and each not in self._doubtful
            and root_of(each) not in doubts
            for each in inputs
        )

    @functools.cached_property
    def wishes(self) -> list[Cond]:
        """What a witness keeps to where it can, so that Triton compiles it as it would any."""
        tests = dict.fromkeys(x for each in self._usual for x in each.conjuncts)
        known = {*self.inputs, *self._strides}
        return [x for x in tests if x.inputs <= known and self.may_choose(x)]

    def is_kept(self, each: Atom) -> bool:
        """Whether a witness leaves it at its usual value."""
        return each.name == SMS or each.name in self._launch.defaults

    def at(self, sizes: Mapping[Atom, Any], variables: Others = lambda *_: None) -> Evaluation:
        def others(each: Atom, evaluate: Evaluation) -> Any:
            return (
                evaluate(self._strides[each])
                if each in self._strides
                else variables(each, evaluate)
            )

        return Evaluation(sizes, others)

    def accepts(self, sizes: Sizes) -> Any:
        # Arrays wrap round at 2**63, so the tensors' sizes are first checked in floats.
        most = self._launch.most_elements * len(self.tensors)
        evaluate, found = self.at(sizes), self.elements(sizes) <= most
        for each in self.facts:
            found &= evaluate(each)
        return found

    def _drawn(self, count: int, is_large: bool) -> Sizes:
        """At most so many. Small ones lie round a few blocks; large ones anywhere."""
        rng = np.random.default_rng(0)
        sizes = {each: self._values(each, count, is_large, rng) for each in self.inputs}
        if is_large:
            sizes = self._enlarged(sizes, count, rng)
        first = dict(sizes)
        for _ in range(_REPAIRS):
            evaluate, is_done = self.at(sizes), True
            for fact in self.facts:
                if (failing := np.broadcast_to(evaluate(fact) ^ True, count)).any():
                    is_done, own = (
                        False,
                        [x for x in self.inputs if x in fact.inputs] or self.inputs,
                    )
                    chosen = rng.integers(0, max(len(own), 1), count)
                    for at, each in enumerate(own):
                        fresh = np.roll(first[each], rng.integers(count))
                        sizes[each] = np.where(failing & (chosen == at), fresh, sizes[each])
            if is_done:
                break
        kept = np.broadcast_to(self.accepts(sizes), count)
        sizes = {each: values[kept] for each, values in sizes.items()}
        return self._grown(sizes, rng) if is_large and sizes else sizes

    def _enlarged(self, sizes: Sizes, count: int, rng: np.random.Generator) -> Sizes:
        """In each sample a few sizes, or many; often alike, since a wrapper compares them."""
        share, is_alike = rng.choice([0.15, 0.3, 0.6], count), rng.random(count) < 0.4
        common, found = 1 << rng.integers(10, 32, count), dict(sizes)
        for each in (x for x in self.inputs if not self.is_kept(x) and x.high > 1):
            own = (1 << rng.integers(0, each.high.bit_length(), count)) + (rng.random(count) < 0.25)
            small = np.where(is_alike, 1, sizes[each])
            values = np.where(rng.random(count) < share, np.where(is_alike, common, own), small)
            found[each] = values.clip(each.low, each.high)
        return found

    def _grown(self, sizes: Sizes, rng: np.random.Generator) -> Sizes:
        """Every other one towards the wrapper's limits, where offsets overflow."""
        count = len(next(iter(sizes.values())))
        free = [each for each in self.inputs if not self.is_kept(each)]
        for factor in _GROWTH:
            chosen = rng.integers(0, max(len(free), 1), count)
            trial = dict(sizes)
            for at, each in enumerate(free):
                grows = (chosen == at) & (np.arange(count) % 2 == 0)
                trial[each] = np.where(grows, sizes[each] * factor, sizes[each]).clip(
                    None, each.high
                )
            fits = self.accepts(trial)
            sizes = {each: np.where(fits, trial[each], sizes[each]) for each in sizes}
        return sizes

    def _values(self, each: Atom, count: int, is_large: bool, rng: np.random.Generator) -> Any:
        if each.name in self._launch.defaults:
            usual = self._launch.defaults[each.name]
            is_off = usual in (0, 1) and not is_large  # as a padding or a count of splits is
            return (usual + rng.choice([0, 0, 1, 3], count) * is_off).clip(each.low, each.high)
        blocks, unit = np.minimum(rng.geometric(0.3, count), 17), rng.choice(self._units, count)
        spare = rng.choice([0, 0, 1, -1], count) + (rng.random(count) < 0.2) * (unit // 2)
        values = np.where(rng.random(count) < 0.3, blocks, blocks * unit + spare)
        share = 0.8 if each in self._powers else 0.15
        values = np.where(rng.random(count) < share, 1 << rng.integers(0, 8, count), values)
        if each.name == SMS:
            values = np.where(is_large, _USUAL_SMS, blocks + 1)
        if each.low < 1:
            values = np.where(rng.random(count) < (0.5 if each.high == 1 else 0.1), 0, values)
        values = np.where(values < each.low, values + each.low - 1, values)
        return values.clip(each.low, each.high)

    def elements(self, sizes: Sizes) -> Any:
        """Of all tensors together, as floats."""
        evaluate = self.at(sizes)
        total: Any = 0.0
        for tensor in self.tensors.values():
            own: Any = 1.0
            for size in tensor.shape:
                own = own * evaluate(size)
            total = total + own
        return total

    def described(self, sizes: Sizes) -> dict[str, Any]:
        """The tensors' shapes, the kernel's other arguments where they are known, and the grid."""
        evaluate, launch, found = self.at(sizes), self._launch, dict[str, Any]()
        for name, value in launch.arguments.items():
            with contextlib.suppress(NoValue):
                if isinstance(value, Node):
                    is_chosen = not (value.has("base") or any(map(_is_unread, value.inputs)))
                    found |= {name: evaluate(value)} if is_chosen else {}
                elif isinstance(value, int | str):
                    found[name] = value
        shapes = {
            base.name: [*map(evaluate, each.shape)]
            for base, each in self.tensors.items()
            if each.shape
        }
        witness = {"shapes": shapes, "arguments": found, "grid": [*map(evaluate, launch.grid)]}
        views = (x for x in self.tensors.values() if not x.is_whole and x.shape)
        if self._layout != LAYOUTS[0] or any(views):
            strides = {x.name: [*map(evaluate, y.strides)] for x, y in self.tensors.items()}
            witness["strides"] = strides
        tables = ((x, y) for x, y in launch.tables.items() if x in self.tensors)
        contents = {x.name: self._entries(sizes, x, y) for x, y in tables}
        with contextlib.suppress(NoValue):
            listed = ((x, y.contents) for x, y in self.tensors.items() if y.contents)
            contents |= {x.name: [*map(evaluate, y)] for x, y in listed}
        return witness | {"contents": contents} if contents else witness

    def _entries(self, sizes: Sizes, base: Atom, contents: Term) -> list[int]:
        count = min(self.at(sizes)(self.tensors[base].numel), _ENTRIES_SHOWN)
        return [self.at(sizes | {table_entry(): at})(contents) for at in range(count)]


def _is_unread(each: Atom) -> bool:
    return each.op == "opaque" and each.high > 1


def _units_in(nodes: Iterable[Node]) -> set[int]:
    """The block sizes and thresholds round which something may change."""
    found = {1}
    for each in set[Atom]().union(*(each.atoms for each in nodes)):
        terms = [each.extent] if each.op == "lane" else []
        terms += each.args[1:] if each.op in ("div", "mod") else ()
        terms += each.args if each.op in ("min", "max") else ()
        tests = each.args[0].conjuncts if each.op == "where" else ()
        terms += (x.args[0] for x in tests if x.op in (">=", "==") and x.is_uniform)
        found |= {abs(c) for term in terms if term for c in term.parts.values() if abs(c) <= 2**16}
    return found
