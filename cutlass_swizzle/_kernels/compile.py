"""`compile()`: the one way from a `Config` to a built kernel."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from .._base.files import FilePath
from .._base.terminal import progress_bar
from .._base.validated import validated
from .._families.config import Config
from .._families.discovery import families
from .._hardware.devices import DeviceLike, get_device
from .._problems.kinds import ProblemLike, as_matmul
from .._problems.signature import Signature
from .compiled import CompiledKernel
from .kernel import compiled_part, kernel_for

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_BYTES_A_COMPILER = 4 * 2**30  # what nvcc takes with Hopper's extended instructions


def compile(
    config: Config | Mapping[str, Any],
    problem: ProblemLike,
    *,
    device: DeviceLike | None = None,
    cache: FilePath | None = None,
) -> CompiledKernel:
    """Build a kernel, or find it in the cache. It needs no GPU.

    problem  its types, layouts, scales and epilogue are compiled in, and its sizes are not
    device   by default the family's usual card
    cache    the folder of built kernels
    """
    config, problem = validated(Config, config), as_matmul(problem)
    card = get_device(families()[config.kernel].device if device is None else device)
    kernel = kernel_for(config, problem._signature, card)
    kernel.can_implement()
    kernel.check_functor(functor := kernel.functor)
    return kernel.compile(functor, kernel.fixed_inputs(functor, problem), cache)


def in_parallel(
    build: Callable[[_Job], _Result],
    jobs: Iterable[_Job],
    progress: bool,
    kernel_of: Callable[[_Job], tuple[Config | None, Signature]],
) -> list[_Result]:
    """Threads are enough: each compiler is another process, or lets go of the GIL.

    Kernels that differ only in their order or their split may share a binary. The repeats start
    last, or they would hold up a thread while they wait for it.
    """
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    pool = ThreadPoolExecutor(
        max(1, min(len(os.sched_getaffinity(0)), memory // _BYTES_A_COMPILER))
    )
    try:
        started, builds, repeats = set(), {}, {}
        for number, job in enumerate(jobs):
            config, signature = kernel_of(job)
            if (key := (config and compiled_part(config._without_order), signature)) in started:
                repeats[number] = job
            else:
                started.add(key)
                builds[number] = pool.submit(build, job)
        builds |= {number: pool.submit(build, job) for number, job in repeats.items()}
        done = {at: builds[at].result() for at in progress_bar(builds, "compiling", shown=progress)}
        return [done[number] for number in range(len(done))]
    finally:
        pool.shutdown(cancel_futures=True)
