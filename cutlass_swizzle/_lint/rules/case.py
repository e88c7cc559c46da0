"""`Case`: one launch under examination, and what has been found of it."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from typing import Any

from ..._check.proving.deadline import Deadline
from ..findings import Finding, finding_at
from ..host.launch import Launch
from ..kernel.trace import Gap, Trace
from ..reading.values import Place
from ..symbolic import arithmetic as sym
from ..symbolic.evaluation import NoValue
from ..symbolic.terms import TRUE, Atom, Cond, Node, all_of
from .contract import prover_for
from .layout import Axis
from .samples import LAYOUTS, Samples, Sizes
from .witnesses import Point, failing_point


class Case:
    def __init__(
        self, launch: Launch, trace: Trace, kinds: Collection[str], deadline: Deadline
    ) -> None:
        self.launch, self.trace, self.kinds = launch, trace, kinds
        self.prover = prover_for(launch, deadline)
        self.is_whole = not trace.gaps  # so every access is in the trace
        self.findings: list[Finding] = []
        self.gaps, self.assumed = [*trace.gaps], [*launch.assumed]

    def axes(self, base: Atom) -> list[Axis]:
        tensor = self.launch.tensors[base]
        return [*map(Axis, tensor.shape, tensor.strides)]

    @functools.cached_property
    def samples(self) -> Samples:
        return Samples(self.launch, self.trace)

    def defined(self, *nodes: Node) -> Cond:
        """Where no division that these depend on has a divisor below 1."""
        used = frozenset[Atom]().union(*(each.operands for each in nodes))
        relevant = (
            x
            for x in self.trace.divisions
            if used & (x.result.operands - x.divisor.operands) - x.result.leaves
        )
        return all_of(sym.at_most(1, each.divisor) for each in relevant)

    def refutation(self, fault: Cond, *, at_any_size: bool = True) -> tuple[Samples, Point] | None:
        """A point at which `fault` holds."""
        if not self.samples.may_choose(fault):
            return None
        has_strides = any(".stride(" in each.name for each in fault.inputs)
        for at, layout in enumerate(LAYOUTS if has_strides else LAYOUTS[:1]):
            samples = Samples(self.launch, self.trace, layout) if at else self.samples
            for is_large in (False, True)[: 1 + at_any_size]:
                self.prover.deadline.check()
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

    def leave_open(self, place: Place, text: str) -> None:
        self.gaps.append(Gap(place, text))

    def assume(self, sentence: str) -> None:
        self.assumed += [sentence] * (sentence not in self.assumed)


def listed_index(index: Sequence[int]) -> str:
    return f"[{', '.join(map(str, index))}]"
