"""What a picture or a page says in words: findings, predicted times and the reason."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._base.errors import SwizzleError
from .._base.terminal import printable
from .._check.findings import Finding
from .._check.verify import verify
from .._perf.estimate import estimate_in_full
from .._perf.prediction import Prediction, cause
from .._problems.description import describe
from .._schedule.schedule import Schedule
from .._search.picks import TIE as KERNELS_TIE
from .._search.picks import Picks, described
from .._search.recommend import TIE

_PICKS_SHOWN = 4
_OTHER_KERNELS = "These run in different kernels. To compare the orders alone, name one kernel."
_HARMLESS = ("device", "split_k")  # findings that leave a launch whose time means something


class Evaluation(NamedTuple):
    schedule: Schedule
    name: str
    findings: list[Finding]
    prediction: Prediction | None  # a faulty launch has none: it would look fast for what it skips


class Comparison(NamedTuple):
    evaluations: list[Evaluation]
    heading: str
    reason: str
    caveats: list[str]
    tie: float = TIE  # the model cannot tell closer times apart
    expectation: str = ""  # the first pick's error band
    paste: str = ""


def of_schedules(schedules: Sequence[Schedule]) -> Comparison:
    is_one_kernel = len({schedule.setup.kernel for schedule in schedules}) == 1
    evaluations, caveats = [], [] if is_one_kernel else [_OTHER_KERNELS]
    for schedule, name in zip(schedules, _names(schedules), strict=True):
        findings, prediction = verify(schedule).findings, None
        if all(finding.kind in _HARMLESS for finding in findings):
            try:
                estimate, prediction = estimate_in_full(schedule)
                prediction = prediction._replace(seconds=estimate.seconds)  # as it is rounded
                caveats += estimate.caveats
            except SwizzleError as error:
                caveats.append(f"There is no prediction. {error}")
        evaluations.append(Evaluation(schedule, name, findings, prediction))
    failures = [f"{v.name} fails verification. {v.findings[0]}" for v in evaluations if v.findings]
    reason = " ".join(filter(None, [*failures[:1], _reason(evaluations)]))
    return Comparison(evaluations, _heading(schedules), printable(reason), _once_each(caveats))


def picks_shown(picks: Picks) -> list[int]:
    """The first few. If those are a tie, the last gives way to the one that the reason names."""
    shown = [*range(min(len(picks), _PICKS_SHOWN))]
    if _PICKS_SHOWN <= (rival := len(picks.tied)) < len(picks):
        shown[-1] = rival
    return shown


def of_picks(picks: Picks, schedules: Sequence[Schedule]) -> Comparison:
    evaluations = []
    for at, schedule in zip(picks_shown(picks), schedules, strict=True):
        name = printable(f"{at + 1}. {described(picks[at].config)}")
        prediction = picks[at]._prediction._replace(seconds=picks[at].seconds)
        evaluations.append(Evaluation(schedule, name, verify(schedule).findings, prediction))
    heading, caveats = _heading(schedules, with_tile=False), _once_each(picks.caveats)
    first = picks._expectation, picks.paste
    return Comparison(evaluations, heading, printable(picks.reason), caveats, KERNELS_TIE, *first)


def is_one_problem(evaluations: Sequence[Evaluation]) -> bool:
    """Only then are times ranked."""
    return len({each.schedule.setup.problem for each in evaluations}) == 1


def _reason(evaluations: Sequence[Evaluation]) -> str:
    timed = [(each.name, each.prediction) for each in evaluations if each.prediction]
    if not (timed and is_one_problem(evaluations)):
        return ""
    (name, best), *others = sorted(timed, key=lambda pair: pair[1].seconds)
    for rival_name, rival in others:
        if (gain := rival.seconds / best.seconds - 1) > TIE:
            return f"{name} is {gain:.1%} faster than {rival_name}, since {cause(best, rival)}."
    if others:
        return f"The predicted times are a tie: within {TIE:.1%}, and limited by {best.limit}."
    return f"{name} is limited by {best.limit}."


def _names(schedules: Sequence[Schedule]) -> list[str]:
    """The functor, and each option in which the schedules differ."""
    setups = [schedule.setup for schedule in schedules]
    options = [
        vars(setup.options) | {"tile": setup.tile, "device": setup.device.name} for setup in setups
    ]
    differing = [name for name in options[0] if len({each[name] for each in options}) > 1]
    names = []
    for schedule, own in zip(schedules, options, strict=True):
        words = ", ".join(_option(name, own[name]) for name in differing if own[name] is not None)
        names.append(printable(schedule.functor.name + (f" ({words})" if words else "")))
    return names


def _option(name: str, value: object) -> str:
    return f"{name}={'x'.join(map(str, value)) if isinstance(value, tuple) else value}"


def _once_each(texts: Iterable[str]) -> list[str]:
    return [*dict.fromkeys(map(printable, texts))]


def _heading(schedules: Sequence[Schedule], with_tile: bool = True) -> str:
    setups = [schedule.setup for schedule in schedules]
    sizes = " or ".join(_once_each(describe(setup.problem) for setup in setups))
    tiles = " or ".join(_once_each(_by(setup.tile) for setup in setups))
    devices = " or ".join(_once_each(setup.device.name for setup in setups))
    return f"{sizes}, tile {tiles}, {devices}" if with_tile else f"{sizes}, {devices}"


def _by(sides: Sequence[int]) -> str:
    return " x ".join(map(str, sides))
