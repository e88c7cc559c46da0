"""`profile()`: build, check, time and count, resuming from what a results file holds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Annotated, Any

from pydantic import Field

from .._base.errors import InputError, listed, warn
from .._base.files import FilePath
from .._base.validated import Validated, Whole, plain, validated
from .._families.config import Config
from .._families.discovery import families, kernel_family
from .._functors.registry import FunctorLike
from .._functors.registry import candidates as functors_among
from .._problems.kinds import Matmul, ProblemLike, as_matmul
from .._workloads.runnable import runnable
from .._workloads.shape_file import Shape
from .baseline import BASELINE_NAME
from .candidates import BASELINE, Candidate, ProfileCase, candidate
from .records import Record, SharedKernel
from .runner import Runner, check, only_build
from .sweep import sweep_cases
from .timer import Method, mode_of

_SECONDS = 0.2
_USUAL_FAMILY = next(iter(families()))
_KERNEL_DEFAULTS = {
    "kernel": _USUAL_FAMILY,
    "tile": None,
    "cluster": (1, 1),
    "split_k": 1,
    "pingpong": False,
    "persistent": False,
}


class _Numbers(Validated):
    arch: Annotated[Whole, Field(ge=1, le=999)] | None = None


def profile(
    problems: ProblemLike | Iterable[ProblemLike] | None = None,
    among: Iterable[FunctorLike | Config | Mapping[str, Any]] | None = None,
    *,
    kernel: str = _USUAL_FAMILY,
    tile: Sequence[int] | None = None,
    cluster: Sequence[int] = (1, 1),
    split_k: int = 1,
    pingpong: bool = False,
    persistent: bool = False,
    burst: bool = False,
    sustained: bool = False,
    seconds: float = _SECONDS,
    dram: bool = True,
    output: FilePath | None = None,
    cache: FilePath | None = None,
    build_only: bool = False,
    arch: int | None = None,
    progress: bool = True,
    sweep: bool = False,
) -> list[Record]:
    """Build kernels, check their products, and time them on the GPU.

    problems               one, or several
    among                  whole `Config`s, "cuBLAS", and functors; name one twice to see the noise
    kernel, tile, cluster  the kernel that those functors go in
    split_k, pingpong      the same
    persistent             the same, in Triton
    burst                  time single launches on a cold L2, in place of a CUDA graph of them
    sustained              time long runs on the same operands, at the power limit
    seconds                about how long to time each kernel on each problem
    dram                   also count DRAM reads, if Nsight Compute is there
    output                 records go there as they come; those it holds are not measured again
    cache                  the folder of built kernels
    build_only, arch       only fill the cache, for `arch` (by default 90); that needs no GPU
    progress               show progress bars
    sweep                  measure the built-in problems and kernels that `calibrate` needs
    """
    mode = mode_of(burst, sustained)
    method = Method(mode=mode, seconds=seconds)
    options = {
        "kernel": kernel,
        "tile": tile,
        "cluster": cluster,
        "split_k": split_k,
        "pingpong": pingpong,
        "persistent": persistent,
    }
    if sweep:
        others = {"problems": problems is not None, "among": among is not None}
        others |= {"sustained": sustained, "seconds": seconds != _SECONDS}
        if unused := [name for name, is_given in others.items() if is_given] + _changed(options):
            raise InputError(f"The sweep is fixed, so leave {listed(unused)} out.")
        if build_only:
            only_build(list(chain(*sweep_cases(_target(arch)))), _target(arch), cache, progress)
            return []
        runner = _runner(output, cache, progress, arch)
        timed, counted = sweep_cases(runner.arch)
        runner.build([*timed, *counted])
        return runner.measure(timed, Method(mode=mode)) + runner.measure(
            counted, Method(mode=mode), dram=dram
        )
    candidates, shared = _candidates(among, options)
    cases = [ProfileCase(problem, candidates) for problem in _matmuls(problems)]
    if build_only:
        only_build(cases, _target(arch), cache, progress)
        return []
    check(cases)
    runner = _runner(output, cache, progress, arch)
    return runner.measure(cases, method, dram=dram, shared=shared)


def runnable_problems(shapes: list[Shape], among: object, kernel: dict[str, Any]) -> list[Matmul]:
    """Those of a workload that all of `among` can run. The others are named in a warning."""
    candidates, _ = _candidates(among, _KERNEL_DEFAULTS | kernel)
    kept, left_out = runnable(shapes, lambda problem: check([ProfileCase(problem, candidates)]))
    for each in left_out:
        warn(str(each))
    return [shape.problem for shape in kept]


def _runner(
    output: FilePath | None, cache: FilePath | None, progress: bool, arch: int | None
) -> Runner:
    runner = Runner(output, cache, progress)
    if arch not in (None, runner.arch):
        warn(f"arch = {arch} is only for build_only. Kernels are built for this GPU.")
    return runner


def _target(arch: int | None) -> int:
    return _Numbers(arch=arch).arch or 90


def _changed(options: dict[str, Any]) -> list[str]:
    return [name for name, usual in _KERNEL_DEFAULTS.items() if _differs(options[name], usual)]


def _differs(given: object, usual: object) -> bool:
    given = plain(given)
    return (tuple(given) if isinstance(given, list) else given) != usual


def _matmuls(problems: object) -> list[Matmul]:
    if problems is None:
        problems = []
    elif isinstance(problems, Mapping | Validated | str) or not isinstance(problems, Iterable):
        problems = [problems]
    if not (found := [as_matmul(problem) for problem in problems]):
        raise InputError("There is no problem to profile.")
    return found


def _candidates(
    among: object, options: dict[str, Any]
) -> tuple[list[Candidate], SharedKernel | None]:
    """Also the kernel, if all are functors in one."""
    kernel = _kernel(options)
    if among is None:
        return [
            Candidate(kernel.config(f.name), f) for f in functors_among(None, kernel.family)
        ], kernel
    if isinstance(among, str | Mapping | Config) or not isinstance(among, Iterable):
        raise InputError(f"among takes a list of functors or Configs, such as [{among!r:.60}].")
    candidates, functors, configs = [], 0, 0
    for item in among:
        if isinstance(item, Config | Mapping):
            candidates.append(candidate(validated(Config, item)))
            configs += 1
        elif isinstance(item, str) and item.strip().lower() == BASELINE_NAME.lower():
            candidates.append(BASELINE)
        else:
            (functor,) = functors_among([item], kernel.family)
            candidates.append(Candidate(kernel.config(functor.name), functor))
            functors += 1
    if not candidates:
        raise InputError("among is empty. Name a functor or a Config, or leave it out.")
    if not functors and (unused := _changed(options)):
        raise InputError(
            f"{listed(unused)} would do nothing, as among names no bare functor. Set it in each "
            "Config."
        )
    return candidates, kernel if functors and not configs else None


def in_kernel(
    among: Iterable[str] | None, options: dict[str, Any], details: dict[str, Any]
) -> list[Config | str]:
    """Functors as whole `Config`s, which also hold the fields that `profile` has no option for."""
    candidates, _ = _candidates(among, _KERNEL_DEFAULTS | options)
    if all(each == BASELINE for each in candidates):
        raise InputError(f"{listed(details)} would do nothing, as among names no functor.")
    return [
        Config(**vars(each.config) | details) if each.config else BASELINE_NAME
        for each in candidates
    ]


def _kernel(options: dict[str, Any]) -> SharedKernel:
    fields = dict(options)
    family = kernel_family(fields.pop("kernel"))
    if fields["tile"] is None:
        fields["tile"] = families()[family].tile
    return SharedKernel(family=family, **fields)
