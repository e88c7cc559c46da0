"""The kernels that a table may hold, and their predicted times on every problem."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._base.arrays import FloatArray
from .._base.errors import InputError
from .._base.terminal import progress_bar
from .._choose.choose import Chooser
from .._choose.notes import NEEDS_EXTENDED_MMA
from .._emit.kernels import functor_of, writer_of
from .._emit.kernels.parts import Form, form_of
from .._families.config import Config
from .._functors.stock import is_stock
from .._problems.gemm import GemmProblem
from .records import LAUNCH_FIELDS, text_of

_PICKS_A_PROBLEM = 4
_MOST_FIRST_LAUNCHES = 300  # of one form; those picked most often are kept
_MANY_PROBLEMS = 500
Launch = tuple[str, Config]  # the kernel's text, and a configuration that runs it


class Candidates:
    """Whatever a free search puts near the top for some problem, in the stock orders.

    A plugin's order is checked only on the grids that are weighed, and a range holds others too.
    """

    def __init__(self, problems: Sequence[GemmProblem], wishes: Mapping[str, Any]) -> None:
        self._problems, self._wishes = problems, wishes
        self._columns: dict[Form, list[int]] = defaultdict(list)
        self._picked: dict[Form, Counter[Config]] = defaultdict(Counter)
        self.free = np.empty(len(problems))
        self._noted: dict[str, set[tuple[int, int]]] = defaultdict(set)
        shown = progress_bar(problems, "searching", shown=len(problems) > _MANY_PROBLEMS)
        for column, picks in enumerate(Chooser(count=_PICKS_A_PROBLEM, **wishes).picks_for(shown)):
            form = form_of(problems[column])
            self._columns[form].append(column)
            self._picked[form].update(_in_stock_order(pick.config) for pick in picks)
            self.free[column] = picks[0].seconds
            for caveat in picks.caveats:
                if caveat != NEEDS_EXTENDED_MMA:  # the header defines that macro itself
                    self._noted[caveat].add((problems[column].n, problems[column].k))

    def caveats(self) -> Iterator[str]:
        """One that is not true of every layer names the first of which it is."""
        layers = len({(problem.n, problem.k) for problem in self._problems})
        for caveat, sizes in self._noted.items():
            n, k = min(sizes)
            more = f" and {len(sizes) - 1} more" if len(sizes) > 1 else ""
            yield caveat if len(sizes) == layers else f"For N {n}, K {k}{more}: {caveat}"

    def as_picked(self) -> dict[Launch, FloatArray]:
        """Each kernel only as it was launched when it was picked: a first sieve."""
        often = (each.most_common(_MOST_FIRST_LAUNCHES) for each in self._picked.values())
        return self._times([[config for config, _ in each] for each in often])

    def in_every_launch(self, kernels: Collection[str]) -> dict[Launch, FloatArray]:
        """These kernels, with every order and split that was picked for any kernel."""
        configs = []
        for form, picked in self._picked.items():
            ways = {tuple(getattr(config, name) for name in LAUNCH_FIELDS): 0 for config in picked}
            builds = {text_of(config, form).shared: config for config in picked}
            own = []
            for text in (text for text in builds if text in kernels):
                for way in ways:
                    fields = dict(zip(LAUNCH_FIELDS, way, strict=True))
                    config = builds[text].model_copy(update=fields)
                    with suppress(InputError):  # such as a split of a ping-pong kernel
                        if text_of(config, form).shared == text:
                            own.append(config)
            configs.append(own)
        return self._times(configs)

    def _times(self, by_form: list[list[Config]]) -> dict[Launch, FloatArray]:
        """Infinite on a problem that the launch cannot run."""
        times: dict[Launch, FloatArray] = {}
        for (form, columns), configs in zip(self._columns.items(), by_form, strict=True):
            if not configs:
                continue
            rows = {}
            for config in configs:
                launch = text_of(config, form).shared, config
                rows[id(config)] = times.setdefault(launch, np.full(len(self.free), np.inf))
            shown = progress_bar(columns, "weighing", shown=len(columns) > _MANY_PROBLEMS)
            chooser = Chooser(among=configs, device=self._wishes["device"])
            rankings = chooser.picks_for(self._problems[column] for column in shown)
            for column, picks in zip(columns, rankings, strict=True):
                for pick in picks:
                    rows[id(pick.config)][column] = pick.seconds
        return times


def _in_stock_order(config: Config) -> Config:
    if is_stock(functor_of(config)):
        return config
    return config.model_copy(update={"functor": writer_of(config.kernel).default_functor})
