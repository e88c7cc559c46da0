"""Verifying a plugin's order before it reaches the GPU."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.errors import InputError
from .._check.limits import launch_findings
from .._check.verify import verify, warn_of_ignored_split
from .._functors.resolution import require_able
from .._functors.stock import is_stock
from .._hardware.devices import Device
from .._schedule.model import WORK_LIMIT
from .._schedule.schedule import Schedule
from .candidates import ProfileCase, kernel_on


def refuse_faulty(cases: Sequence[ProfileCase], device: Device | None = None) -> None:
    """A faulty plugin could write outside C or hang a cluster."""
    for problem, candidates in cases:
        for config, functor in dict.fromkeys(candidates):
            if config is None or functor is None or is_stock(functor):
                continue
            setup = kernel_on(config, problem, device).setup(problem)
            require_able([functor], setup)
            plan = Schedule(functor, setup)
            is_small = plan._model.slots <= WORK_LIMIT
            findings = list(verify(plan).findings if is_small else launch_findings(plan))
            warn_of_ignored_split(findings)
            if faults := [finding for finding in findings if finding.kind != "split_k"]:
                raise InputError(f"{functor.name} fails on {problem.gemm_size}: {faults[0]}")
