"""`Case`: one launch under examination, and what has been found of it."""

from __future__ import annotations

import ast
import functools
from collections.abc import Collection
from typing import Any

from ..._read.source import last_name
from ..findings import OF_RARE_INPUTS, Finding, Key, finding_at
from ..host.launch import Launch
from ..kernel.trace import Access, Gap, Trace
from ..reading.modules import may_be_made_contiguous, nodes_in
from ..reading.values import Place
from ..symbolic import arithmetic as sym
from ..symbolic.budget import Budget
from ..symbolic.evaluation import NoValue
from ..symbolic.terms import TRUE, ZERO, Atom, Cond, Node, Term, all_of, inputs_of
from .contract import prover_for
from .layout import Axis, indices, is_data, is_stride, without_data
from .samples import LAYOUTS, Samples, Sizes
from .witnesses import Point, failing_point

_UNITS_A_SEARCH = 10_000  # of the budget


class Case:
    def __init__(
        self,
        launch: Launch,
        trace: Trace,
        kinds: Collection[str],
        budget: Budget,
        known: Collection[Key] = (),
    ) -> None:
        self.launch, self.trace, self.kinds = launch, trace, kinds
        self._known = known  # the findings of earlier launches
        self.prover = prover_for(launch, budget)
        self.is_whole = not trace.gaps  # so every access is in the trace
        self._samples_in = functools.cache(functools.partial(Samples, launch, trace))
        self.findings: list[Finding] = []
        self.gaps, self.assumed = [*trace.gaps], [*launch.assumed]

    def axes(self, base: Atom) -> list[Axis]:
        tensor = self.launch.tensors[base]
        return [*map(Axis, tensor.shape, tensor.strides)]

    def along(self, access: Access) -> list[tuple[Term, Term]]:
        """Its index along each axis, with the axis's size. Empty if the strides do not fit."""
        tensor = self.launch.tensors[access.base]
        return [*zip(indices(access.offset, tensor.strides) or (), tensor.shape, strict=False)]

    @property
    def samples(self) -> Samples:
        return self._samples_in(LAYOUTS[0])

    def defined(self, *nodes: Node) -> Cond:
        """Where no division that these depend on has a divisor below 1."""
        used = frozenset[Atom]().union(*(each.operands for each in nodes))
        relevant = (
            x
            for x in self.trace.divisions
            if used & (x.result.operands - x.divisor.operands) - x.result.leaves
        )
        return all_of(sym.at_most(1, each.divisor) for each in relevant)

    def is_accessed_once(self, base: Atom) -> bool:
        return sum(each.base is base for each in self.trace.accesses) == 1

    @functools.cached_property
    def tables(self) -> set[Atom | None]:
        """The tensors from which indices and lengths are loaded."""
        nodes = (x for each in self.trace.accesses for x in (each.offset, each.guard))
        return {x for each in nodes for x in self.trace.tables_in(each)}

    @property
    def has_atomics(self) -> bool:
        return any(each.kind == "atomic" for each in self.trace.accesses)

    def is_fresh(self, base: Atom, ever: bool = False) -> bool:
        """Whether nothing else writes it before this launch; with `ever`, nor after."""
        storage, place = self.launch.tensors[base].storage, self.launch.place
        is_first = base not in self.launch.written and storage.users.count(place) == 1
        is_unwritten = storage.origin == "empty" and is_first and not (ever and storage.users[1:])
        return self.is_whole and is_unwritten

    def is_owed(self, base: Atom) -> bool:
        """Whether the wrapper returns it with nothing in it but what this launch writes."""
        return self.launch.tensors[base].storage.is_returned and self.is_fresh(base, ever=True)

    @functools.cached_property
    def used_later(self) -> set[str]:
        """The names that the wrapper goes on to use after the launch. `@` is `matmul`."""
        source, launch = place = self.launch.place
        nodes = (x for x in nodes_in(source.scope_of(launch)) if isinstance(x, ast.expr))
        return {
            "matmul" if isinstance(getattr(x, "op", None), ast.MatMult) else last_name(x)
            for x in nodes
            if x.lineno > place.line
        }

    def is_spare(self, size: Term, but: Atom | None = None) -> bool:
        """Whether no input has this size, and no grid, loop or mask goes by it."""
        loads = (x for x in self.trace.accesses if x.kind == "load" and x.base is not but)
        shapes = (x for each in loads for x in self.launch.tensors[each.base].shape)
        limits = (x for each in self.trace.accesses for x in (each.guard, *each.variables))
        return not size.inputs <= inputs_of([*shapes, *limits])

    def is_up_to_caller(self, access: Access) -> bool:
        """Whether the caller picks a size of its tensor that nothing here is tied to.

        A witness would then show only that the caller may pass a tensor of the wrong shape.
        """
        tensor = self.launch.tensors[access.base]
        others = (x for base, x in self.samples.tensors.items() if base is not access.base)
        tied = [size for each in others if not each.storage.is_new for size in each.shape]
        index = indices(access.offset, tensor.strides) or ()
        known = inputs_of([*tied, *index, access.guard, *access.variables])
        options = (x for x in self.launch.facts.conjuncts if x.op == "not")  # as of `n in (1, m)`
        known |= inputs_of(x for x in options if x.inputs & known)
        loaded = {x for at, x in self.along(access) if is_data(at) and without_data(at) == ZERO}
        sizes = (x for x in tensor.shape if x not in loaded and not self.has_room(x, known))
        has_no_shape = access.base in self.launch.inferred and not tensor.shape
        return has_no_shape or not (tensor.storage.is_new or inputs_of(sizes) <= known)

    def has_room(self, size: Term, known: frozenset[Atom]) -> bool:
        """Whether the wrapper checks it to hold a window, as in `start + length <= size`."""
        needs = (size - x.args[0] for x in self.launch.facts.conjuncts if x.op == ">=")
        return any(len(x.inputs) > 1 and x.inputs <= known - size.inputs for x in needs)

    @property
    def has_programs(self) -> Cond:
        return all_of(sym.at_most(1, side) for side in self.launch.grid)

    def refutation(
        self, fault: Cond, *, at_any_size: bool = True, in_a_program: bool = True
    ) -> tuple[Samples, Point] | None:
        """A point at which `fault` holds."""
        if not self.samples.may_choose(fault):
            return None
        fault &= self.has_programs if in_a_program else TRUE
        has_strides = any(map(is_stride, fault.inputs))
        has_layouts = has_strides and not may_be_made_contiguous(self.launch.place)
        for samples in map(self._samples_in, LAYOUTS if has_layouts else LAYOUTS[:1]):
            for is_large in (False, True)[: 1 + at_any_size]:
                self.prover.budget.spend(_UNITS_A_SEARCH)
                try:
                    if point := failing_point(samples, fault, is_large):
                        return samples, point
                except NoValue:
                    return None
        return None

    def decide(self, claim: Cond, given: Cond = TRUE) -> bool | tuple[Samples, Point]:
        """True if it is proved, a point at which it fails, or else False."""
        if self.prover.proves(claim, given, effort=0):
            return True
        fault = given & ~claim & self.defined(claim, given)
        return self.refutation(fault) or self.prover.proves(claim, given, effort=2)

    def report(
        self, kind: str, place: Place, message: str, samples: Samples, sizes: Sizes, fix: str
    ) -> None:
        witness: dict[str, Any] = samples.described(sizes)
        if self.launch.config:
            witness["config"] = {
                x: y for x, y in self.launch.config.items() if isinstance(y, int | str)
            }
        self.findings.append(finding_at(*place, kind, message, witness, fix))
        if kind in OF_RARE_INPUTS:
            self.prover.budget.shorten()
        else:
            self.prover.budget.give_up_proof()

    def is_reported(self, kind: str, place: Place) -> bool:
        """Under an earlier config or path, so that a second witness would add nothing."""
        return (kind, str(place.source.path), place.line) in self._known

    def has_fault_at(self, place: Place) -> bool:
        """Or a gap."""
        lines = (each.line for each in self.findings if each.kind.endswith("out-of-bounds"))
        return place.line in lines or any(each.place == place for each in self.gaps)

    def leave_open(self, place: Place, text: str) -> None:
        self.gaps.append(Gap(place, text))
        self.prover.budget.give_up_proof()

    def assume(self, sentence: str) -> None:
        self.assumed += [sentence] * (sentence not in self.assumed)
