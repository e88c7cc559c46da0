"""Timing several kernels on one problem, in shuffled rounds so that drift hits them all alike."""

from __future__ import annotations

import math
import random
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._base.errors import SwizzleError
from .._families.options import options_of
from .._problems.kinds import Matmul
from .candidates import BuiltCandidate
from .gpu import Gpu, Launcher, LaunchError
from .health import UNHEALTHY, is_slowed
from .launchers import Bench, bench_for
from .records import Card, Mode, Record, Result

_BURST_ROUNDS = (7, 101)
_QUICK_ROUNDS = (2, 3)  # for all, and then for the contenders
_CONTENDER = 1.4  # times the fastest
_FLUSH_SECONDS = 3e-4
_SUSTAINED_ROUNDS = 4
_WARM_UP_SECONDS = 0.15


class Method(NamedTuple):
    mode: Mode = "burst"
    seconds: float | None = None  # for each kernel; None for a few launches


class GpuLostError(SwizzleError):
    """A kernel faulted, after which CUDA refuses every call of this process."""

    def __init__(self, built: BuiltCandidate, problem: Matmul, cause: Exception) -> None:
        self.built = built
        super().__init__(
            f"{built.config or built.functor} crashed on {problem.gemm_size}: "
            f"{str(cause).splitlines()[0]}. Run again without it."
        )


def time_kernels(
    gpu: Gpu, card: Card, problem: Matmul, kernels: Sequence[BuiltCandidate], method: Method
) -> Record:
    """Check each kernel's product, then time those that are right."""
    launchers: dict[int, Launcher] = {}
    found: list[dict[str, Any]] = [{} for _ in kernels]
    with bench_for(gpu, problem) as bench:
        for index, built in enumerate(kernels):
            try:
                launch, facts = bench.prepare(built)
                found[index].update(facts)
                _check(bench, launch, built, problem)
                launchers[index] = launch
            except LaunchError as error:
                found[index]["failure"] = str(error)
        rounds = _Rounds(gpu, launchers, seed=str(problem))
        if launchers:
            rounds.follow(method)
    reasons = {reason for _, held_by in rounds.states for reason in held_by}
    clocks = [clock for clock, _ in rounds.states]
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
                seconds=tuple(rounds.samples.get(index, ())),
                **found[index],
            )
            for index, built in enumerate(kernels)
        ),
    )


def _check(bench: Bench, launch: Launcher, built: BuiltCandidate, problem: Matmul) -> None:
    config = built.config
    # Without the Stream-K scheduler, each slice of K is added to the result in its own type.
    roundings = config.split_k if config and not options_of(config).decomposition else 1
    try:
        bench.check(launch, roundings)
    except RuntimeError as error:  # PyTorch's and Triton's
        if "illegal" in str(error) or "launch failure" in str(error) or "misaligned" in str(error):
            raise GpuLostError(built, problem, error) from None
        raise LaunchError(str(error).splitlines()[0]) from None


class _Rounds:
    def __init__(self, gpu: Gpu, launchers: dict[int, Launcher], seed: str) -> None:
        self._gpu, self._launchers = gpu, launchers
        # One sequence for all problems would put each kernel at one phase of the power cycle.
        self._random = random.Random(seed)
        self.samples: dict[int, list[float]] = {index: [] for index in launchers}
        self.states: list[tuple[int, list[str]]] = []

    def follow(self, method: Method) -> None:
        if method.seconds is None:
            self._quickly()
            return
        first = next(iter(self._launchers.values()))
        once = self._gpu.time_cold(first)
        if method.mode == "burst":
            fewest, most = _BURST_ROUNDS
            rounds = min(max(int(method.seconds / (2 * once + _FLUSH_SECONDS)), fewest), most)
            self._run(rounds, list(self._launchers), self._burst)
            return
        # The clock needs a while to settle at what each kernel's power allows.
        lead_in = math.ceil(method.seconds / _SUSTAINED_ROUNDS / 3 / once)
        self._gpu.time_warm(first, 1, math.ceil(_WARM_UP_SECONDS / once))
        self._run(
            _SUSTAINED_ROUNDS,
            list(self._launchers),
            lambda launch: self._gpu.time_warm(launch, 2 * lead_in, lead_in),
        )

    def _quickly(self) -> None:
        """Five launches; or, for a kernel that is far behind, the faster of two."""
        for_all, for_contenders = _QUICK_ROUNDS
        self._run(for_all, list(self._launchers), self._burst)
        limit = _CONTENDER * min(map(min, self.samples.values()))
        contenders = [index for index, times in self.samples.items() if min(times) <= limit]
        for index in self.samples.keys() - contenders:
            self.samples[index] = [min(self.samples[index])]
        self._run(for_contenders, contenders, self._burst)

    def _burst(self, launch: Launcher) -> float:
        seconds = self._gpu.time_cold(launch)
        time.sleep(seconds)  # half idle keeps the card under its power limit
        return seconds

    def _run(self, rounds: int, indices: list[int], take: Callable[[Launcher], float]) -> None:
        for _ in range(rounds):
            for index in self._random.sample(indices, len(indices)):
                self.samples[index].append(float(f"{take(self._launchers[index]):.6g}"))
            self.states.append(self._gpu.state())
