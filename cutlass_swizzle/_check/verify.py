"""`verify()`: does this launch compute the whole product, once, within CUDA's limits?"""

from __future__ import annotations

import numpy as np

from .._base.errors import OrderArithmeticError, warn
from .._schedule.model import WORK_LIMIT, Model
from .._schedule.schedule import Schedule, as_schedule
from .._schedule.work import layers_of_grid
from .blocks import Inspection
from .findings import Finding, Report
from .limits import device_findings, launch_findings, what_fits

_SPOT = 2048


def verify(schedule: Schedule) -> Report:
    """Check that all of every tile is computed once, and ranges, limits, the card and clusters."""
    model = as_schedule(schedule)._model
    findings = launch_findings(schedule)
    if any(finding.kind == "grid_limit" for finding in findings):
        findings[0] = Finding("grid_limit", f"{findings[0]} {what_fits(schedule)}")
    try:
        if model.slots > WORK_LIMIT:
            _sample(model)
        if not findings or model.slots <= WORK_LIMIT:
            model.check_size("verify()")
            findings += [*Inspection(schedule).findings(), *_ignored_split(schedule)]
    except OrderArithmeticError as error:
        findings.append(Finding("int32", str(error)))
    return Report(schedule.functor.name, [*device_findings(schedule.setup), *findings])


def _sample(model: Model) -> None:
    """A sample shows most overflows, even on a grid too large to walk."""
    spread = np.linspace(0, min(model.blocks, 2**52) - 1, 4096).astype(np.int64)
    for turn in {0, max(0, model.turns - 2), model.turns - 1}:
        model.run(spread, np.full_like(spread, turn))


def _ignored_split(schedule: Schedule) -> list[Finding]:
    setup = schedule.setup
    if setup.split_k == 1 or layers_of_grid(setup).busy == 1 or setup.k <= setup.tile[2]:
        return []
    if setup._family.splits_in_cluster or schedule._model.counts().split_tiles:
        return []
    text = (
        f"split_k = {setup.split_k} was asked for, but {schedule.functor.name} splits no tile "
        "along K. Read setup.split_k in its launch(), or raise an InputError there."
    )
    return [Finding("split_k", text)]


def spot_check(schedule: Schedule) -> str | None:
    """A fault that shows at the two ends of a launch, where most do. Size hardly matters."""
    model, setup = schedule._model, schedule.setup
    if not model.is_permutation or setup._scheduler.grouped:
        findings = verify(schedule).findings
        warn_of_ignored_split(findings)
        return next((str(f) for f in findings if f.kind not in ("device", "split_k")), None)
    rows, cols = model.reach
    places = np.arange(min(rows * cols, 2 * _SPOT))
    places[_SPOT:] += rows * cols - len(places)
    m, n, _ = np.broadcast_arrays(*model.first_layer(places), places)
    if min(m.min(), n.min()) < 0 or m.max() >= rows or n.max() >= cols:
        return f"on {setup.rows} x {setup.cols} tiles, it goes out of range."
    if not np.diff(np.sort(m * cols + n)).all():
        return f"on {setup.rows} x {setup.cols} tiles, it takes a tile twice."
    return None


def warn_of_ignored_split(findings: list[Finding]) -> None:
    """Such a model has always been taken where it is not `verify` itself that is asked."""
    for finding in findings:
        if finding.kind == "split_k":
            warn(finding.message)
