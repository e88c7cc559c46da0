"""`estimate()`: predicted traffic and time of one schedule."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._base.errors import InputError
from .._check.limits import launch_findings
from .._problems.elements import ELEMENTS
from .._schedule.schedule import Schedule, as_schedule
from .._schedule.setup import Setup
from .accounts import Account, accounts, ledger
from .blocks import build_of
from .caveats import caveats_of, kinds_of
from .model import CostModel
from .survey import Survey, Surveyor, launches_of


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
    if findings := launch_findings(as_schedule(schedule)):
        raise InputError(f"There is no launch to estimate. {findings[0]}")
    estimator = Estimator(schedule.setup)
    return estimator.estimates([schedule], [estimator.survey(schedule)])[0][0]


class Estimator:
    """For all the schedules of one setup."""

    def __init__(self, setup: Setup) -> None:
        self._family, self._model = setup._family, CostModel(setup.device)
        surveyor = Surveyor(setup, self._model.device)
        self.survey, self._block = surveyor.survey, surveyor.block
        kinds = kinds_of(self._family, setup.problem, setup.tile, setup.split_k > 1, False)
        self._caveats = caveats_of(setup.device, self._family, kinds)
        if self._family.fp8_only and ELEMENTS[setup.problem.dtypes[0]].bits > 8:
            self._caveats.append(f"CUTLASS's {setup.kernel} kernels take no operands this wide.")
        # A 2.x or Triton kernel's stages and warps are not known here, so it may yet be built.
        if surveyor.needs.obstacle and self._family.occupancy:
            self._caveats.append(f"No such kernel can be built. {surveyor.needs.obstacle}")

    def estimates(
        self, schedules: Sequence[Schedule], surveys: Sequence[Survey]
    ) -> tuple[list[Estimate], list[Account]]:
        launches = launches_of(self._block, surveys)
        prediction = self._model.predict(launches, build_of(self._family).pipeline)
        found = accounts(ledger(launches, prediction, self._model.card.sms))
        estimates = [
            Estimate(
                functor=schedule.functor.name,
                seconds=rounded(account.seconds),
                dram_read_bytes=round(account.reads),
                l2_hit_rate=max(0.0, 1 - account.reads / account.requested),
                waves=survey.waves,
                wasted_work=account.wasted_work,
                caveats=(*self._caveats, *filter(None, [schedule._model.known_fault()])),
            )
            for schedule, survey, account in zip(schedules, surveys, found, strict=True)
        ]
        return estimates, found


def rounded(seconds: float) -> float:
    return float(f"{seconds:.4g}")
