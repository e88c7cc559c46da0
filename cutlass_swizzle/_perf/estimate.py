"""`estimate()`: predicted traffic and time of one schedule."""

from __future__ import annotations

from dataclasses import dataclass

from .._base.errors import InputError
from .._check.limits import launch_findings
from .._kernels.kernel import Kernel, kernel_of
from .._problems.problem import Problem
from .._schedule.schedule import Schedule, as_schedule
from .cases import cta_of, predicted
from .caveats import caveats_of, kinds_of
from .model import CostModel
from .prediction import Prediction
from .survey import Surveyor, launches_of


@dataclass(frozen=True)
class Estimate:
    """The prediction for one launch, on a cold cache.

    functor          its name
    seconds          the launch's time
    dram_read_bytes  what it reads from DRAM
    l2_hit_rate      the share of the bytes asked of L2 that need no DRAM read
    waves            sets of blocks that are resident together
    wasted_work      the share of SM time that goes to idling, padding and ragged edges
    caveats          what was never measured; that the kernel cannot be built; that it drops tiles
    """

    functor: str
    seconds: float
    dram_read_bytes: int
    l2_hit_rate: float
    waves: int
    wasted_work: float
    caveats: tuple[str, ...]


def estimate(schedule: Schedule) -> Estimate:
    """Predict one launch on a cold cache. It samples the order, so size hardly matters."""
    return estimate_in_full(as_schedule(schedule))[0]


def estimate_in_full(schedule: Schedule) -> tuple[Estimate, Prediction]:
    """Unlike `evaluate`, it also answers for an order that fails verification."""
    if findings := launch_findings(schedule):
        raise InputError(f"There is no launch to estimate. {findings[0]}")
    setup = schedule.setup
    kernel, model = kernel_of(setup), CostModel(setup.device)
    survey = Surveyor(setup, kernel.config.cluster).survey(schedule)
    (prediction,) = predicted(launches_of(cta_of(kernel, model), [survey]), kernel, model)
    return as_estimate(schedule, prediction, caveats_on(kernel, setup.problem)), prediction


def caveats_on(kernel: Kernel, problem: Problem) -> list[str]:
    family = kernel.family
    caveats = caveats_of(kernel.device, family, kinds_of(kernel, problem))
    if family.fp8_only and kernel.signature.a.element.bits > 8:
        caveats.append(f"CUTLASS's {family.name} kernels take no operands this wide.")
    if family.occupancy:  # elsewhere the stages and warps are not known, so it may yet be built
        try:
            kernel.check_config()
        except InputError as error:
            caveats.append(f"No such kernel can be built. {error}")
    return caveats


def as_estimate(schedule: Schedule, prediction: Prediction, caveats: list[str]) -> Estimate:
    model = schedule._model
    return Estimate(
        functor=schedule.functor.name,
        seconds=rounded(prediction.seconds),
        dram_read_bytes=round(prediction.reads),
        l2_hit_rate=round(max(0.0, 1 - prediction.reads / prediction.requested), 6),
        waves=model.waves(model.planned_counts()),
        wasted_work=prediction.wasted_work,
        caveats=(*caveats, *filter(None, [model.known_fault()])),
    )


def rounded(seconds: float) -> float:
    return float(f"{seconds:.4g}")
