"""What `choose` answers with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._base.notebook import as_printed
from .._base.tables import table
from .._families.config import Config
from .._perf.cases import Case
from .._perf.prediction import Prediction, cause
from .._schedule.schedule import Schedule

TIE = 0.01  # the model cannot tell closer kernels apart
_ROWS_SHOWN = 10


@dataclass(frozen=True)
class Pick:
    """One configuration that `choose` ranked.

    config                                 the `Config`
    seconds, dram_read_bytes, wasted_work  as in an `Estimate`
    """

    config: Config
    seconds: float
    dram_read_bytes: int
    wasted_work: float
    _prediction: Prediction = field(repr=False, compare=False)
    _case: Case = field(repr=False, compare=False)

    @property
    def limit(self) -> str:
        """What would take longest if it ran alone, such as "DRAM" or "L2 bandwidth"."""
        return self._prediction.limit

    @property
    def breakdown(self) -> dict[str, float]:
        """The latency breakdown: seconds by cause, such as "wave quantization". They add up."""
        rounding = self.seconds / self._prediction.seconds
        return {name: part * rounding for name, part in self._prediction.breakdown.items()}


class Picks(list[Pick]):
    """A list of `Pick`, best first. Printing it gives the table, the reason and what to paste.

    error_band  the seconds between which the first pick's time falls nine times in ten, going by
                kernels that were kept out of the fit; None where nothing like it was measured
    caveats     what about this device or problem was never measured
    refused     the reason for each `Config` of `among` that cannot run
    """

    def __init__(
        self,
        picks: Sequence[Pick],
        count: int | None,
        caveats: Sequence[str],
        refused: Mapping[Config, str],
        error: float | None,
    ) -> None:
        super().__init__(picks[:count])
        self._all = picks  # the reason and the ties do not depend on how many were asked for
        self.caveats, self.refused = list(caveats), dict(refused)
        seconds = self[0].seconds
        self.error_band = (seconds / (1 + error), seconds * (1 + error)) if error else None

    @property
    def tied(self) -> list[Config]:
        """The configurations within 1% of the first, which the model cannot tell apart."""
        return [pick.config for pick in self._all if pick.seconds <= self[0].seconds * (1 + TIE)]

    @property
    def paste(self) -> str:
        """The first pick as C++ types and arguments that compile, or as a `triton.Config`."""
        return self._paste_of(self[0].config)

    def _paste_of(self, config: Config) -> str:
        problem, kernel, functor = next(pick._case for pick in self if pick.config == config)
        return kernel.source(functor, kernel.fixed_inputs(functor, problem)).pasted

    @property
    def reason(self) -> str:
        """What limits the first pick, and where it gains most on the next one outside the tie."""
        best, tied = self[0], len(self.tied)
        opening = f"{described(best.config)} is limited by {best.limit}."
        if len(self._all) == 1:
            return f"{opening} It is the only candidate."
        if tied == len(self._all):
            who = "Both" if tied == 2 else f"All {tied}"
            return f"{opening} {who} are within {TIE:.0%} of it."
        rival = self._all[tied]
        return (
            f"{opening} It is {rival.seconds / best.seconds - 1:.1%} faster than number "
            f"{tied + 1}, since {cause(best._prediction, rival._prediction)}."
        )

    def _schedules(self, count: int) -> list[Schedule]:
        return [pick._case.schedule for pick in self[:count]]

    def _text(self, most_rows: int | None = None) -> str:
        rows = [
            (
                f"{number:>2}",
                kernel_name(pick.config),
                pick.config.functor or "default",
                pick.limit,
                f"{pick.seconds * 1e6:,.1f}",
                f"{pick.dram_read_bytes / 1e6:,.1f}",
                f"{pick.wasted_work:.0%}",
            )
            for number, pick in enumerate(self[:most_rows], 1)
        ]
        kernel = f"{' or '.join(dict.fromkeys(pick.config.kernel for pick in self))} kernel"
        headings = [" #", kernel, "order", "limited by", "time us", "DRAM MB", "wasted"]
        lines = [table(headings, rows, left=4)]
        if len(rows) < len(self):
            lines.append(
                f"... and {len(self) - len(rows)} more, up to {self[-1].seconds * 1e6:,.1f} us"
            )
        lines += ["", self.reason]
        if 1 < (tied := len(self.tied)) < len(self._all):
            lines.append(f"The first {tied} are a tie: within {TIE:.0%}.")
        return "\n".join([*lines, self._expectation, *(f"Note: {it}" for it in self.caveats)])

    @property
    def _expectation(self) -> str:
        if not self.error_band:
            return "There is no error band, since nothing like this was measured."
        low, high = (f"{seconds * 1e6:,.1f}" for seconds in self.error_band)
        return f"Expect {low} to {high} us on a cold cache, nine times in ten."

    def __str__(self) -> str:
        return f"{self._text(_ROWS_SHOWN)}\n\n{self.paste.rstrip()}"

    _repr_pretty_ = as_printed


def kernel_name(config: Config) -> str:
    """
    >>> kernel_name(Config(tile=(128, 16, 64), cluster=(2, 1), split_k=4, swap_ab=True))
    '128x16x64, 2x1, split-K 4, swapped'
    """
    words = {
        "x".join(map(str, config.tile)): True,
        "x".join(map(str, config.cluster)): config.cluster != (1, 1),
        "ping-pong": config.mainloop == "pingpong",
        "two SMs": config.two_sm,
        "persistent": config.persistent,
        "1 stage": config.stages == 1,
        f"{config.stages} stages": (config.stages or 0) > 1,
        f"{config.warps} warps": config.warps,
        "Stream-K": config.decomposition == "stream_k",
        "Stream-K heuristic": config.decomposition == "heuristic",
        "data-parallel": config.decomposition == "data_parallel",
        f"split-K {config.split_k}": config.split_k > 1 or config.decomposition == "split_k",
        "parallel": config.parallel_split_k,
        "swapped": config.swap_ab,
        "extended": config.extended_mma,
    }
    return ", ".join(word for word, applies in words.items() if applies)


def described(config: Config) -> str:
    return kernel_name(config) + (f" in {config.functor}" if config.functor else "")
