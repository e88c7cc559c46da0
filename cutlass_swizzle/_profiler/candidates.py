"""The candidates of a measurement: whole configurations, and a library as their baseline."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .._base.errors import InputError
from .._base.files import FilePath
from .._base.validated import Validated
from .._build.tools import BuildError
from .._cost.configs import fixed_inputs_of
from .._emit.kernels import functor_of
from .._emit.kernels.parts import Form, form_of
from .._families.config import Config
from .._families.kernels import FAMILIES
from .._hardware.devices import Device, get_device
from .._problems.grouped import GroupedProblem
from .._problems.kinds import Matmul
from .._schedule.functor import Functor
from .build import build_all
from .sources import Source, source_of

BASELINE_NAME = "cuBLAS"
_GROUPED_BASELINE_NAME = "torch._grouped_mm"


class Candidate(NamedTuple):
    """The functor stands beside its name, since it need not be registered."""

    config: Config | None = None
    functor: Functor | None = None


BASELINE = Candidate()


class ProfileCase(NamedTuple):
    problem: Matmul
    candidates: Sequence[Candidate]


class BuiltCandidate(Validated):
    functor: str
    config: Config | None = None
    path: Path | None = None
    settings: tuple[int, ...] = ()
    failure: str | None = None

    @property
    def build(self) -> str:
        return self.path.stem if self.path else ""


def candidate(config: Config) -> Candidate:
    return Candidate(config, functor_of(config))


def usual_device(config: Config) -> Device:
    """What stands for the card until there is one."""
    return get_device(FAMILIES[config.kernel].device)


def why_no_baseline(problem: Matmul) -> str | None:
    form = form_of(problem)
    is_usual = (form.a.layout, form.b.layout, form.c.layout) == ("row", "column", "row")
    if isinstance(problem, GroupedProblem):
        is_uniform = len(set(problem.n)) == len(set(problem.k)) == 1
        if not (is_usual and is_uniform and set(problem.dtypes) == {"bf16"}):
            return "PyTorch's grouped GEMM takes bf16, one n and k, and the layouts rcr"
    elif form.is_fp8:
        if not is_usual or problem.batch > 1 or problem.n % 16 or problem.k % 16:
            return "its FP8 GEMM takes no batch, the layouts rcr, and n and k in multiples of 16"
        if form.a.dtype == form.b.dtype == "e5m2":
            return "it cannot multiply e5m2 by e5m2"
    elif form.c.dtype != form.a.dtype:
        return "through PyTorch, its result has the operands' type"
    return None


def sources_of(
    cases: Sequence[ProfileCase], device: Device | None = None
) -> list[list[Source | None]]:
    """Each candidate's program, or None for the baseline. Refuses what cannot be written.

    An order that asks about the card is told of `device`, or else of its family's usual one.
    """
    cached = functools.cache(source_of)

    def written(problem: Matmul, form: Form, candidate: Candidate) -> Source | None:
        config, functor = candidate
        if config is None or functor is None:
            return None
        card = device or usual_device(config)
        return cached(config, functor, form, **fixed_inputs_of(config, functor, problem, card))

    sources = []
    for problem, candidates in cases:
        form = form_of(problem)
        if BASELINE in candidates and (reason := why_no_baseline(problem)):
            raise InputError(
                f"{BASELINE_NAME} cannot run {problem.gemm_size}: {reason}. Leave it out."
            )
        sources.append([written(problem, form, each) for each in candidates])
    return sources


def build_candidates(
    cases: Sequence[ProfileCase],
    arch: int,
    cache: FilePath | None,
    progress: bool,
    device: Device | None = None,
) -> list[list[BuiltCandidate]]:
    sources = sources_of(cases, device)
    outcomes = build_all((s for row in sources for s in row if s), arch, cache, progress)

    def built(problem: Matmul, candidate: Candidate, source: Source | None) -> BuiltCandidate:
        if source is None or candidate.functor is None:
            is_grouped = isinstance(problem, GroupedProblem)
            return BuiltCandidate(functor=_GROUPED_BASELINE_NAME if is_grouped else BASELINE_NAME)
        outcome = outcomes[source.text]
        fields: dict[str, Any] = {"functor": candidate.functor.name, "config": candidate.config}
        if isinstance(outcome, BuildError):
            return BuiltCandidate(**fields, failure=str(outcome))
        return BuiltCandidate(**fields, path=outcome, settings=source.settings)

    return [
        [built(problem, *pair) for pair in zip(candidates, row, strict=True)]
        for (problem, candidates), row in zip(cases, sources, strict=True)
    ]
