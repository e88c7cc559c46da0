"""The kernels that a table may hold, and their predicted times on every problem."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._base.arrays import FloatArray
from .._base.terminal import progress_bar
from .._families.config import Config
from .._functors.stock import is_stock
from .._kernels.kernel import functor_of, kernel_class
from .._problems.gemm import GemmProblem
from .._problems.signature import Signature
from .._search.choose import Chooser
from .records import LAUNCH_FIELDS, Build, build_of

_PICKS_A_PROBLEM = 4
_MOST_FIRST_LAUNCHES = 300  # of one signature; those picked most often are kept
_MANY_PROBLEMS = 500
Launch = tuple[Build, Config]  # a kernel, and a configuration that runs it


class Candidates:
    """Whatever a free search puts near the top for some problem, in the stock orders.

    A plugin's order is checked only on the grids that are weighed, and a range holds others too.
    """

    def __init__(self, problems: Sequence[GemmProblem], options: Mapping[str, Any]) -> None:
        self._problems, self._options = problems, options
        self._columns: dict[Signature, list[int]] = defaultdict(list)
        self._picked: dict[Signature, Counter[Config]] = defaultdict(Counter)
        self.free = np.empty(len(problems))
        self._noted: dict[str, set[tuple[int, int]]] = defaultdict(set)
        shown = progress_bar(problems, "searching", shown=len(problems) > _MANY_PROBLEMS)
        for column, picks in enumerate(Chooser(count=_PICKS_A_PROBLEM, **options).picks_for(shown)):
            signature = problems[column]._signature
            self._columns[signature].append(column)
            self._picked[signature].update(_in_stock_order(pick.config) for pick in picks)
            self.free[column] = picks[0].seconds
            for caveat in picks.caveats:
                if "EXTENDED_MMA" not in caveat:  # the header defines that macro itself
                    self._noted[caveat].add((problems[column].n, problems[column].k))

    def caveats(self) -> Iterator[str]:
        """One that is not true of every layer names the first of which it is."""
        layers = len({(problem.n, problem.k) for problem in self._problems})
        for caveat, sizes in self._noted.items():
            n, k = min(sizes)
            more = f" and {len(sizes) - 1} more" if len(sizes) > 1 else ""
            yield caveat if len(sizes) == layers else f"For N {n}, K {k}{more}: {caveat}"

    def as_picked(self) -> dict[Launch, FloatArray]:
        """Each kernel only as it was launched when it was picked: for a first pruning."""
        often = (each.most_common(_MOST_FIRST_LAUNCHES) for each in self._picked.values())
        return self._times([[config for config, _ in each] for each in often])

    def in_every_launch(self, kernels: Collection[Build]) -> dict[Launch, FloatArray]:
        """These kernels, with every order and split that was picked for any kernel."""
        configs = []
        for signature, picked in self._picked.items():
            ways = {tuple(getattr(config, name) for name in LAUNCH_FIELDS): 0 for config in picked}
            # A parallel split-K has no Stream-K, so at a large M it runs with one slice.
            if any(config.parallel_split_k for config in picked):
                ways |= {(config.functor, "split_k", 1): 0 for config in picked}
            own = []
            for build, picked_as in {
                build_of(config, signature): config for config in picked
            }.items():
                for way in ways if build in kernels else ():
                    config = picked_as.model_copy(update=dict(zip(LAUNCH_FIELDS, way, strict=True)))
                    if build_of(config, signature) == build:
                        own.append(config)
            configs.append(own)
        return self._times(configs)

    def _times(self, by_signature: list[list[Config]]) -> dict[Launch, FloatArray]:
        """Infinite on a problem that the launch cannot run."""
        times: dict[Launch, FloatArray] = {}
        for (signature, columns), configs in zip(self._columns.items(), by_signature, strict=True):
            if not configs:
                continue
            rows = {}
            for config in configs:
                launch = build_of(config, signature), config
                rows[config] = times.setdefault(launch, np.full(len(self.free), np.inf))
            shown = progress_bar(columns, "weighing", shown=len(columns) > _MANY_PROBLEMS)
            chooser = Chooser(among=configs, device=self._options["device"])
            rankings = chooser.picks_for(self._problems[column] for column in shown)
            for column, picks in zip(columns, rankings, strict=True):
                for pick in picks:
                    rows[pick.config][column] = pick.seconds
        return times


def _in_stock_order(config: Config) -> Config:
    if is_stock(functor_of(config)):
        return config
    return config.model_copy(update={"functor": kernel_class(config.kernel).default_functor})
