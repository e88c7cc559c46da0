"""`time_kernels()`: the one timer. Kernels run in shuffled rounds, so that drift hits all alike."""

from __future__ import annotations

import functools
import math
import random
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from .._base.errors import InputError
from .._base.validated import Positive, Validated
from .events import EventTimer, Key, Launcher, Operands, Sampler, cuda_torch

TimingMode = Literal["graph", "burst", "sustained"]

_FEWEST_ROUNDS, _MOST_ROUNDS = 7, 101
_QUICK_ROUNDS = (2, 3)  # for all, and then for the contenders
_CONTENDER = 1.4  # times the fastest
_FLUSH_SECONDS = 3e-4
_SUSTAINED_ROUNDS = 4
_WARM_UP_SECONDS = 0.15


def mode_of(burst: bool, sustained: bool) -> TimingMode:
    if burst and sustained:
        raise InputError("burst and sustained are two ways to time. Give one of them, or neither.")
    return "burst" if burst else "sustained" if sustained else "graph"


class Method(Validated):
    mode: TimingMode = "graph"
    seconds: Annotated[float, Field(gt=0, le=3600)] | None = None  # a kernel's; None: a few rounds


class Measurement(Validated):
    """The times of one kernel.

    seconds  of one launch, for each round
    """

    seconds: tuple[Positive, ...] = ()

    @property
    def median(self) -> float | None:
        """In seconds."""
        return statistics.median(self.seconds) if self.seconds else None

    @property
    def spread(self) -> float | None:
        """The interquartile range, as a share of the median."""
        if len(self.seconds) < 2:
            return None
        low, middle, high = statistics.quantiles(self.seconds, method="inclusive")
        return (high - low) / middle


def time_kernels(
    kernels: Mapping[Key, Callable[..., Any]],
    *operands: Any,
    operand_sets: Sequence[Sequence[Any]] | None = None,
    mode: str = "graph",
    seconds: float | None = 0.05,
) -> dict[Key, Measurement]:
    """Time callables side by side, by default back to back in a CUDA graph and with L2 cold.

    kernels       by name; each is called as `kernel(*operands)`, and launches on PyTorch's current
                  stream
    operands      the tensors among them are copied, and launches rotate through the copies; a
                  tensor that a kernel closes over stays the same, and may stay in L2
    operand_sets  your own copies, in place of `operands`: for a kernel that reads only part of a
                  tensor, or whose speed depends on the data
    mode          "graph"; or, on the first set of operands alone, "burst" or "sustained"
    seconds       about how long to time each kernel; None for five rounds, and two for a kernel
                  that is 1.4 times behind the fastest
    """
    method = Method.model_validate({"mode": mode, "seconds": seconds})
    if not isinstance(kernels, Mapping) or not all(map(callable, kernels.values())):
        raise InputError('kernels is a dict of callables, such as {"cuBLAS": torch.matmul}.')
    if operand_sets is not None and (operands or not operand_sets):
        raise InputError("Give either operands, or operand_sets with at least one set in it.")
    timer = EventTimer(cuda_torch())
    sets = operand_sets or sets_for(timer, operands, method)
    return time_in_rounds(timer, kernels, sets, method)


def sets_for(timer: EventTimer, operands: Operands, method: Method) -> list[Operands]:
    return timer.rotating(operands) if method.mode == "graph" else [operands]


def time_in_rounds(
    timer: EventTimer,
    kernels: Mapping[Key, Launcher],
    operand_sets: Sequence[Operands],
    method: Method,
    after_round: Callable[[], object] = lambda: None,
    seed: str = "",
) -> dict[Key, Measurement]:
    """One seed for all problems would put each kernel at one phase of the card's power cycle."""
    if not kernels:
        return {}
    samplers = _samplers(timer, kernels, operand_sets, method)
    samples: dict[Key, list[float]] = {key: [] for key in kernels}
    shuffler = random.Random(seed)

    def run(rounds: int, keys: Iterable[Key]) -> None:
        order = list(keys)
        for _ in range(rounds):
            shuffler.shuffle(order)
            for key in order:
                samples[key].append(float(f"{samplers[key].take():.6g}"))
            after_round()

    if method.mode == "sustained":
        run(_SUSTAINED_ROUNDS, kernels)
    elif method.seconds:
        rounds = method.seconds / statistics.median(each.seconds for each in samplers.values())
        run(min(max(int(rounds), _FEWEST_ROUNDS), _MOST_ROUNDS), kernels)
    else:
        run(_QUICK_ROUNDS[0], kernels)
        limit = _CONTENDER * min(map(min, samples.values()))
        samples |= {key: [min(times)] for key, times in samples.items() if min(times) > limit}
        run(_QUICK_ROUNDS[1], (key for key, times in samples.items() if min(times) <= limit))
    return {key: Measurement(seconds=tuple(times)) for key, times in samples.items()}


def _samplers(
    timer: EventTimer,
    kernels: Mapping[Key, Launcher],
    operand_sets: Sequence[Operands],
    method: Method,
) -> dict[Key, Sampler]:
    if method.mode == "graph":
        return timer.graphs(kernels, operand_sets)
    launches = {key: functools.partial(kernel, *operand_sets[0]) for key, kernel in kernels.items()}
    for launch in launches.values():
        launch()  # a first call may compile
    first = next(iter(launches.values()))
    once = max(timer.time_cold(first), 1e-6)

    def burst(launch: Launcher) -> float:
        seconds = timer.time_cold(launch)
        time.sleep(seconds)  # half idle keeps the card under its power limit
        return seconds

    take: Callable[[Launcher], float] = burst
    cost = 2 * once + _FLUSH_SECONDS
    if method.mode == "sustained":
        # The clock needs a while to settle at what each kernel's power allows.
        cost = (method.seconds or _WARM_UP_SECONDS) / _SUSTAINED_ROUNDS
        lead_in = math.ceil(cost / 3 / once)
        timer.time_warm(first, 1, math.ceil(_WARM_UP_SECONDS / once))
        take = functools.partial(timer.time_warm, launches=2 * lead_in, lead_in=lead_in)
    return {key: Sampler(functools.partial(take, each), cost) for key, each in launches.items()}
