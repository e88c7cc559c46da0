"""`choose --measure`: the model's first picks, built and timed beside cuBLAS."""

from __future__ import annotations

import math
from collections.abc import Iterable

from .._base.files import FilePath
from .._families.config import Config
from .._problems.kinds import Matmul
from .baseline import why_no_baseline
from .candidates import BASELINE, ProfileCase, candidate
from .records import Record
from .runner import Runner, check
from .timer import Method

_SECONDS = 0.05  # for each


def measure_picks(
    problem: Matmul,
    configs: Iterable[Config],
    *,
    cache: FilePath | None = None,
    output: FilePath | None = None,
    progress: bool = True,
) -> Record:
    """The results are fastest first and failures last. cuBLAS is the one with no `config`."""
    baselines = [] if why_no_baseline(problem) else [BASELINE]
    cases = [ProfileCase(problem, [*map(candidate, configs), *baselines])]
    check(cases)
    (record,) = Runner(output, cache, progress).measure(cases, Method(seconds=_SECONDS))
    ranked = sorted(record.results, key=lambda result: result.median or math.inf)
    return record.model_copy(update={"results": tuple(ranked)})
