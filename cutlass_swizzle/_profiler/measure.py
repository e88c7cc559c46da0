"""One problem's record: each kernel is checked, and those that are right are timed."""

from __future__ import annotations

import contextlib
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from .._base.errors import InputError, SwizzleError
from .._kernels.compiled import LaunchError
from .._problems.kinds import Matmul
from .baseline import baseline
from .candidates import BuiltCandidate
from .events import Launcher
from .gpu import Gpu
from .health import UNHEALTHY, is_slowed
from .operands import Operands
from .records import Card, Record, Result
from .timer import Method, sets_for, time_in_rounds

_GROUPED_MM_ON_DEVICE = (90, 100)  # on other cards torch._grouped_mm reads its offsets on the host

_FACTS = ("stages", "shared_bytes", "registers", "local_bytes")


class GpuLostError(SwizzleError):
    """A kernel faulted, after which CUDA refuses every call of this process."""

    def __init__(self, built: BuiltCandidate, problem: Matmul, cause: Exception) -> None:
        self.built = built
        super().__init__(
            f"{built.config or built.functor} crashed on {problem.gemm_size}: "
            f"{str(cause).splitlines()[0]}. Run again without it."
        )


def measure_problem(
    gpu: Gpu, card: Card, problem: Matmul, kernels: Sequence[BuiltCandidate], method: Method
) -> Record:
    names = [f"{built.functor} (candidate {number})" for number, built in enumerate(kernels, 1)]
    launchers: dict[str, Launcher] = {}
    states: list[tuple[int, list[str]]] = []
    found: list[dict[str, Any]] = [{} for _ in kernels]
    with operands_for(gpu, problem) as operands:
        for index, built in enumerate(kernels):
            try:
                if method.mode == "graph":
                    _require_capturable(built, problem, gpu.arch)
                if kernel := built.kernel:
                    found[index] = {name: getattr(kernel, name) for name in _FACTS}
                    found[index]["occupancy"] = kernel._occupancy
                launchers[names[index]] = _checked_launcher(operands, built)
            except LaunchError as error:
                found[index]["failure"] = str(error)
        sets = sets_for(gpu.timer, operands.inputs, method)
        times = time_in_rounds(
            gpu.timer, launchers, sets, method, lambda: states.append(gpu.state()), str(problem)
        )
    reasons = {reason for _, held_by in states for reason in held_by}
    clocks = [clock for clock, _ in states]
    return Record(
        mode=method.mode,
        card=card,
        problem=problem,
        sm_clock_mhz=statistics.median_low(clocks) if clocks else None,
        throttle_reasons=tuple(sorted(reasons)),
        slowed=is_slowed(card) or bool(reasons & UNHEALTHY),
        results=tuple(
            Result(
                functor=built.functor,
                build=built.build,
                config=built.config,
                seconds=times[names[index]].seconds if names[index] in times else (),
                **found[index],
            )
            for index, built in enumerate(kernels)
        ),
    )


@contextlib.contextmanager
def operands_for(gpu: Gpu, problem: Matmul) -> Iterator[Operands]:
    try:
        yield Operands(gpu.torch, problem, gpu.device)
    except gpu.torch.cuda.OutOfMemoryError:
        raise LaunchError(f"{problem.gemm_size} does not fit in the GPU's memory.") from None


def _checked_launcher(operands: Operands, built: BuiltCandidate) -> Launcher:
    if built.failure:
        raise LaunchError(built.failure)
    try:
        launch = operands.launcher(built.kernel) if built.kernel else baseline(operands)
        operands.check(launch)
    except InputError as error:
        raise LaunchError(str(error)) from None
    except (RuntimeError, ValueError) as error:  # PyTorch's and Triton's
        if "illegal" in str(error) or "launch failure" in str(error) or "misaligned" in str(error):
            raise GpuLostError(built, operands.problem, error) from None
        raise LaunchError(str(error).splitlines()[0]) from None
    return launch


def _require_capturable(built: BuiltCandidate, problem: Matmul, arch: int) -> None:
    is_grouped_mm = built.config is None and problem._grouped
    if is_grouped_mm and arch not in _GROUPED_MM_ON_DEVICE:
        raise LaunchError("on this card it waits for the GPU, so only --burst can time it")
