"""The candidates of a measurement: whole configurations, and a library as their baseline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .._base.errors import InputError
from .._base.files import FilePath
from .._build.tools import BuildError
from .._families.config import Config
from .._families.discovery import families
from .._hardware.devices import Device, get_device
from .._kernels.compile import in_parallel
from .._kernels.compiled import CompiledKernel
from .._kernels.kernel import Kernel, functor_of, kernel_for
from .._problems.kinds import Matmul
from .._schedule.functor import Functor
from .baseline import BASELINE_NAME, baseline_name, why_no_baseline


class Candidate(NamedTuple):
    """The functor stands beside its name, since it need not be registered."""

    config: Config | None = None
    functor: Functor | None = None


BASELINE = Candidate()


class ProfileCase(NamedTuple):
    problem: Matmul
    candidates: Sequence[Candidate]


class BuiltCandidate(NamedTuple):
    functor: str
    config: Config | None = None
    kernel: CompiledKernel | None = None
    failure: str | None = None

    @property
    def build(self) -> str:
        return self.kernel._build if self.kernel else ""


def candidate(config: Config) -> Candidate:
    return Candidate(config, functor_of(config))


def kernel_on(config: Config, problem: Matmul, device: Device | None) -> Kernel:
    """Until there is a card, the family's usual one stands for it."""
    card = device or get_device(families()[config.kernel].device)
    return kernel_for(config, problem._signature, card)


def refuse_unbuildable(cases: Sequence[ProfileCase], device: Device | None = None) -> None:
    """A compiler would take a minute to say the same, and less clearly."""
    for problem, candidates in cases:
        if BASELINE in candidates and (reason := why_no_baseline(problem)):
            raise InputError(
                f"{BASELINE_NAME} cannot run {problem.gemm_size}: {reason}. Leave it out."
            )
    distinct = {
        (each, case.problem._signature): case.problem for case in cases for each in case.candidates
    }
    for ((config, functor), _), problem in distinct.items():
        if config and functor:
            try:
                (kernel := kernel_on(config, problem, device)).can_implement()
                kernel.check_functor(functor)
                kernel.source(functor, {})
            except InputError as error:
                tile = "x".join(map(str, config.tile))
                raise InputError(f"The {config.kernel} kernel {tile} cannot run. {error}") from None


def build_candidates(
    cases: Sequence[ProfileCase], device: Device, cache: FilePath | None, progress: bool
) -> list[list[BuiltCandidate]]:
    def build(job: tuple[Candidate, Matmul]) -> BuiltCandidate:
        (config, functor), problem = job
        if config is None or functor is None:
            return BuiltCandidate(baseline_name(problem))
        kernel = kernel_on(config, problem, device)
        try:
            compiled = kernel.compile(functor, kernel.fixed_inputs(functor, problem), cache)
        except BuildError as error:
            return BuiltCandidate(functor.name, config, failure=str(error))
        return BuiltCandidate(functor.name, config, compiled)

    jobs = {(it, problem._signature): (it, problem) for problem, row in cases for it in row}
    kernels = in_parallel(
        build, jobs.values(), progress, lambda it: (it[0].config, it[1]._signature)
    )
    built = dict(zip(jobs, kernels, strict=True))
    return [[built[each, problem._signature] for each in row] for problem, row in cases]
