"""Checks of the launch as a whole: CUDA's grid limits, int32 on the host, and the card."""

from __future__ import annotations

import contextlib
import operator

from .._base.errors import SwizzleError, listed
from .._base.integers import INT32_MAX
from .._families.discovery import why_not_on
from .._families.records import KernelFamily
from .._functors.registry import get_swizzling_functors
from .._functors.resolution import is_candidate
from .._hardware.devices import Device
from .._schedule.schedule import Schedule
from .._schedule.setup import Setup
from .findings import Finding

_FIRST_WITH_CLUSTERS = 90


def launch_findings(schedule: Schedule) -> list[Finding]:
    """The faults that show without looking at any block."""
    name, setup, findings = schedule.functor.name, schedule.setup, []
    m, n, k = setup.problem.gemm_size
    for axis, needed, limit in zip("xyz", schedule.grid, setup._family.grid_limits, strict=True):
        if needed > limit:
            cause = f"m = {m:,} and n = {n:,}"
            if axis == "z":
                cause = f"batch = {setup.batch:,} and split_k = {setup.split_k:,}"
            text = f"{name} needs grid.{axis} = {needed:,} for {cause}, and CUDA allows {limit:,}."
            findings.append(Finding("grid_limit", text))
    if schedule.grid[0] % setup.cluster[0] or schedule.grid[1] % setup.cluster[1]:
        text = f"The grid {schedule.grid} is not whole clusters of {setup.cluster}, as CUDA needs."
        findings.append(Finding("cluster", text))
    integers = schedule._model.host_integers()
    extents = (*schedule._oriented(m, n), k)
    integers["an extent plus its tile"] = max(map(operator.add, extents, setup.tile)) - 1
    for what, value in integers.items():
        if value > INT32_MAX:
            findings.append(Finding("int32", f"{name} holds {what}, {value:,}, in an int32."))
    return findings


def device_findings(setup: Setup) -> list[Finding]:
    reason = why_not_device(setup._family, setup.cluster, setup.device)
    return [Finding("device", reason)] if reason else []


def why_not_device(family: KernelFamily, cluster: tuple[int, int], device: Device) -> str | None:
    if (capability := device.compute_capability) is None:
        return None
    if reason := why_not_on(family, device.name, capability):
        return reason
    if cluster != (1, 1) and capability < _FIRST_WITH_CLUSTERS:
        return (
            f"Clusters need sm_{_FIRST_WITH_CLUSTERS} or later, and {device.name} is "
            f"sm_{capability}. Leave cluster out."
        )
    return None


def what_fits(schedule: Schedule) -> str:
    fitting, setup = [], schedule.setup
    for functor in get_swizzling_functors(setup.kernel):
        with contextlib.suppress(SwizzleError):
            if is_candidate(functor, setup) and not launch_findings(Schedule(functor, setup)):
                fitting.append(functor.name)
    if not fitting:
        return "No functor of this kernel fits: launch the problem in parts."
    if len(fitting) > 8:
        fitting[7:] = [f"{len(fitting) - 7} more"]
    return f"{listed(fitting)} {'fit' if len(fitting) > 1 else 'fits'}."
