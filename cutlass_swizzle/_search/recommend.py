"""`recommend()`: the functors for a problem, ranked by predicted time."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._base.errors import (
    InputError,
    LimitError,
    PluginError,
    PluginWarning,
    SwizzleError,
    listed,
    warn,
)
from .._base.notebook import as_printed
from .._base.tables import table
from .._emit.paste import emit_arguments, line_to_paste
from .._families.config import Config
from .._families.options import taking_options
from .._functors.registry import FunctorLike
from .._functors.resolution import resolve_many
from .._functors.stock import is_swizzled
from .._functors.tile_order import TileOrder
from .._hardware.devices import DeviceLike
from .._kernels.kernel import kernel_of
from .._perf.cases import Case, DropsTilesError, evaluate
from .._perf.estimate import Estimate, as_estimate, caveats_on
from .._perf.model import CostModel
from .._perf.prediction import Prediction, cause
from .._perf.validation import doubt_of
from .._problems.kinds import ProblemLike
from .._schedule.functor import Functor
from .._schedule.schedule import Schedule
from .._schedule.setup import Setup
from .picks import kernel_name

TIE = 0.005  # closer than this, repeated measurements swap places
_OTHER_ROWS = (
    "With host shapes, CUTLASS 4.7 drops tiles under this swizzle for some other row counts"
)


class Ranking(list[Estimate]):
    """A list of `Estimate`, best first. Printing it gives the table, the reason and `paste`.

    config  the kernel that the times are for, in the first order
    paste   the lines that put that order in a kernel
    """

    _to_emit: tuple[str, str] | None = None  # the order's name, and the target

    def __init__(
        self,
        estimates: Iterable[Estimate],
        predictions: Iterable[Prediction],
        schedule: Schedule,
        kernel: Config,
    ) -> None:
        super().__init__(estimates)
        self._predictions = list(predictions)
        # Only text is kept, so that a ranking can be pickled whoever wins it.
        functor, setup = schedule.functor, schedule.setup
        self.config = kernel.model_copy(update={"functor": functor.name})
        self._kernel = f"{setup._family.title}, {kernel_name(kernel)}, on {setup.device.name}"
        self._notes = [*filter(None, [doubt_of(functor, setup.rows * setup.cols)])]
        if (
            setup._scheduler.grouped
            and is_swizzled(functor)
            and setup.options._version.swizzles_groups
        ):
            if setup.options.host_shapes is None:
                setup = replace(
                    setup, options=setup.options.model_copy(update={"host_shapes": False})
                )
                self._notes.append(f"{_OTHER_ROWS}, so the line to paste gives it none.")
            elif setup.options.host_shapes:
                self._notes.append(f"{_OTHER_ROWS}. Use host_shapes=False if the rows can change.")
        self.paste = line_to_paste(functor, setup)
        self._to_emit = emit_arguments(functor, setup) if isinstance(functor, TileOrder) else None

    @property
    def tied(self) -> list[str]:
        """The functors within 0.5% of the first, which the model cannot tell apart."""
        return [each.functor for each in self if each.seconds <= self[0].seconds * (1 + TIE)]

    @property
    def caveats(self) -> list[str]:
        """Those of all the estimates, and what to know before pasting."""
        return [*dict.fromkeys(caveat for each in self for caveat in each.caveats), *self._notes]

    @property
    def reason(self) -> str:
        """Why the first beats the next one outside the tie."""
        best, tied = self[0], len(self.tied)
        if len(self) == 1:
            return f"{best.functor} is the only candidate."
        if tied == len(self):
            who = "both" if tied == 2 else f"all {tied}"
            return f"The order hardly matters here: {who} are within {TIE:.1%} of {best.functor}."
        rival = self[tied]
        return (
            f"{best.functor} is {rival.seconds / best.seconds - 1:.1%} faster than "
            f"{rival.functor}, since {cause(self._predictions[0], self._predictions[tied])}."
        )

    def _text(self, most_rows: int | None = None, typed_as: Mapping[str, str] | None = None) -> str:
        """`typed_as` gives the command's name for an order that came from a file."""
        rows = [_row(each) for each in self[:most_rows]]
        heading = f"In {self._kernel}. choose ranks whole kernels."
        lines = [
            heading,
            table(["functor", "time us", "DRAM MB", "L2 hits", "waves", "wasted"], rows),
        ]
        if len(rows) < len(self):
            slowest = f"{self[-1].functor} at {self[-1].seconds * 1e6:,.1f} us"
            lines.append(f"... and {len(self) - len(rows)} more, down to {slowest}")
        lines += ["", self.reason]
        if 1 < len(tied := self.tied) < len(self):
            who = listed(tied) if len(tied) <= 4 else f"The first {len(tied)}"
            lines.append(f"{who} are a tie: within {TIE:.1%}.")
        lines += [f"Note: {caveat}" for caveat in self.caveats]
        if self._to_emit:
            name, target = self._to_emit
            arguments = shlex.join([(typed_as or {}).get(name, name), target])
            lines.append(f"Its source comes from: cutlass-swizzle emit {arguments}")
        return "\n".join([*lines, "", self.paste])

    def __str__(self) -> str:
        return self._text()

    _repr_pretty_ = as_printed


def _row(estimate: Estimate) -> tuple[str, ...]:
    return (
        estimate.functor,
        f"{estimate.seconds * 1e6:,.1f}",
        f"{estimate.dram_read_bytes / 1e6:,.1f}",
        f"{estimate.l2_hit_rate:.0%}",
        f"{estimate.waves:,}",
        f"{estimate.wasted_work:.0%}",
    )


@taking_options
def recommend(
    problem: ProblemLike,
    *,
    device: DeviceLike | None = None,
    kernel: str | None = None,
    among: Iterable[FunctorLike] | None = None,
    **options: Any,
) -> Ranking:
    """Rank the orders of one kernel: `choose`, with all else held fixed.

    The options are `schedule`'s. The candidates are `among`, or else every functor that the family
    takes. With a `cluster` and no `kernel`, it ranks for sm90.
    """
    return rank(*resolve_many(among, problem, kernel, device, options))


def rank(setup: Setup, functors: Sequence[Functor]) -> Ranking:
    kernel = kernel_of(setup)
    cases = [Case(setup.problem, kernel, functor) for functor in functors]
    outcomes = dict(zip(functors, evaluate(cases, CostModel(setup.device)), strict=True))
    errors = {name: it for name, it in outcomes.items() if isinstance(it, SwizzleError)}
    for functor, error in errors.items():
        if isinstance(error, PluginError | LimitError):
            warn(f"{functor.name} is not ranked. {error}", PluginWarning)
    if len(errors) == len(outcomes):
        raise InputError(f"No candidate can be launched. {next(iter(errors.values()))}")
    if dropping := [it.name for it, error in errors.items() if isinstance(error, DropsTilesError)]:
        warn(f"Left out, since with host shapes they drop tiles here: {listed(dropping)}.")
    caveats, rows = caveats_on(kernel, setup.problem), []
    for functor, prediction in outcomes.items():
        if isinstance(prediction, Prediction):
            schedule = Schedule(functor, setup)
            rows.append((as_estimate(schedule, prediction, caveats), prediction, schedule))
    estimates, predictions, schedules = zip(
        *sorted(rows, key=lambda row: _standing(row[0])), strict=True
    )
    return Ranking(estimates, predictions, schedules[0], kernel.config)


def _standing(estimate: Estimate) -> tuple[float, int, bool]:
    """A tie goes to less traffic, then to the usual choice, then (a stable sort) to a built-in."""
    is_usual = estimate.functor in ("Identity8", "Sm90AlongN1")
    return estimate.seconds, round(50 * math.log1p(estimate.dram_read_bytes)), not is_usual
