"""What must not reach the GPU: a kernel that cannot run on it, or an order that strays."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.errors import InputError
from .._check.limits import launch_findings
from .._check.verify import verify, warn_of_ignored_split
from .._cost.configs import compiled_for, setup_as_built
from .._emit.kernels.parts import Form, form_of
from .._families.config import Config
from .._families.kernels import FAMILIES
from .._functors.settling import require_able
from .._functors.stock import is_stock
from .._hardware.architectures import AMPERE
from .._hardware.devices import Device
from .._problems.kinds import Matmul
from .._schedule.model import WORK_LIMIT
from .._schedule.schedule import Schedule
from .candidates import ProfileCase, usual_device


def refuse_unbuildable(cases: Sequence[ProfileCase], arch: int) -> None:
    """A compiler would take a minute to say the same, and less clearly."""
    # What can be built depends on the compute capability alone.
    card = Device(name="this card", sm_count=132, compute_capability=arch)
    kernels: dict[tuple[Config, Form], Matmul] = {}
    for problem, candidates in cases:
        form = form_of(problem)
        kernels |= {(each.config, form): problem for each in candidates if each.config}
    for (config, _), problem in kernels.items():
        fitting = FAMILIES[config.kernel].capabilities
        if arch < AMPERE or arch not in fitting:
            wanted = fitting[0] / 10 if fitting[0] else f"{AMPERE / 10} or newer"
            raise InputError(
                f"The {config.kernel} kernel needs compute capability {wanted}, not {arch / 10}."
            )
        if obstacle := compiled_for(config, problem, card).needs.obstacle:
            tile = "x".join(map(str, config.tile))
            raise InputError(f"The {config.kernel} kernel {tile} cannot run. {obstacle}")


def refuse_faulty(cases: Sequence[ProfileCase], device: Device | None = None) -> None:
    """A faulty plugin could write outside C or hang a cluster. `device` is as in `sources_of`."""
    for problem, candidates in cases:
        for config, functor in dict.fromkeys(candidates):
            if config is None or functor is None or is_stock(functor):
                continue
            setup = setup_as_built(config, problem, device or usual_device(config))
            require_able([functor], setup)
            plan = Schedule(functor, setup)
            is_small = plan._model.slots <= WORK_LIMIT
            findings = list(verify(plan).findings if is_small else launch_findings(plan))
            warn_of_ignored_split(findings)
            if faults := [finding for finding in findings if finding.kind != "split_k"]:
                raise InputError(f"{functor.name} fails on {problem.gemm_size}: {faults[0]}")
