"""Hopper's CUTLASS kernels timed in CUDA graphs, and the correction that is learnt from that.

The layers are random, and the case `layouts` is scored on real models' layers.
"""

import itertools
import random
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cutlass_swizzle as cs
from cutlass_swizzle._kernels.kernel import compiled_part
from cutlass_swizzle._perf import correction, kernel_correction
from cutlass_swizzle._perf.fit import Constants, seconds_of
from cutlass_swizzle._perf.model import CostModel
from cutlass_swizzle._profiler.candidates import ProfileCase, candidate
from cutlass_swizzle._profiler.fit_data import FitData
from cutlass_swizzle._profiler.runner import only_build
from cutlass_swizzle._search.candidates import Limits
from cutlass_swizzle._search.choose import Chooser

from . import split_k
from ._common import DATA, at_full_speed, mean_and_worst, print_table, profile_each
from ._learning import learnt
from ._recordings import all_sets
from .accuracy import groups
from .cublas import LAYERS
from .layouts import passes
from .native_fit import contenders

KERNELS = {"Forward": 64, "Input gradient": 32, "Weight gradient": 24}  # nvcc takes a minute each
RESULTS = DATA / "graph_times.jsonl.gz"
FOLDS = 3
TRUST = 0.7  # a free search finds the kernels that the networks flatter, so they count for less
OVERLAP = 4e-6  # seconds of a lone launch that a graph hides
CONTENDERS, LONE_RIVALS = 1.35, 16  # lone timings are many, and are not to outweigh the graphs
SAMPLES, NEAR, RIVALS, BATCH = 400, 1.06, 24, 20


def random_problem(seed, name):
    rng = random.Random(f"{name} {seed}")

    def side(least, most, unit):
        return round(least * (most / least) ** rng.random() / unit) * unit

    while True:
        least = rng.choice((4, 64, 64))
        m = side(least, 16384, rng.choice((1, 1, least)))
        n, k = (side(700, 30_000, rng.choice((16, 128, 128, 256, 512, 1024))) for _ in "nk")
        if m * n * k < 5e11 and (n, k) not in LAYERS:
            return passes(m, n, k)[name]


def ranked(problem, device):
    return Chooser(device=device, count=500, limits=Limits(with_plugins=False)).picks(problem)


def pool_of(name, device):
    """The kernels that are most often near the best, where those taken before are not."""
    problems = [random_problem(seed, name) for seed in range(SAMPLES)]
    near = [
        {
            compiled_part(it.config): it.config
            for it in picks
            if it.seconds < NEAR * picks[0].seconds
        }
        for picks in (ranked(it, device) for it in problems)
    ]
    pool = {}
    while len(pool) < KERNELS[name]:
        votes = Counter()
        for own in near:
            votes.update(dict.fromkeys(own, 0.4 ** len(own.keys() & pool.keys())))
        best = next(it for it, _ in votes.most_common() if it not in pool)
        pool[best] = next(own[best] for own in near if best in own)
    return pool


def build(name: str, device: str):
    """Fills the cache for one pass, such as Forward. It needs no GPU."""
    configs = pool_of(name, device).values()
    only_build([ProfileCase(random_problem(0, name), [*map(candidate, configs)])], 90, None, False)


def run(name: str, device: str, output: Path, seconds: float, first: int = 0):
    """Times as many problems as fit in `seconds`, on that device, which is the one at hand."""
    deadline, pool, seeds = (
        time.monotonic() + seconds,
        pool_of(name, device),
        itertools.count(first),
    )

    def case(seed):
        problem = random_problem(seed, name)
        picks = [it for it in ranked(problem, device) if compiled_part(it.config) in pool]
        return problem, contenders(picks, random.Random(seed), RIVALS)

    while time.monotonic() < deadline:
        profile_each([*map(case, itertools.islice(seeds, BATCH))], output)


class Timings(NamedTuple):
    inputs: np.ndarray
    formulas: np.ndarray  # the seconds that they predict
    measured: np.ndarray
    ratios: np.ndarray  # what is to be learnt
    case: np.ndarray

    def some(self, index):
        return Timings(*(column[index] for column in self))


def timings_of(records, card, first_case):
    """Of each kernel that the correction covers, in the order that is predicted best."""
    data, model = FitData(), CostModel(cs.get_device(card))
    data.add(records, model.device)
    timed = data.timed()["tma"]
    constants = Constants(model.traffic_constants, {"tma": model.pipeline("tma").constants})
    seconds = seconds_of(timed, constants, "tma")
    best = [own[seconds[own].argmin()] for own in groups(timed.case * len(seconds) + timed.kernel)]
    every = Timings(
        kernel_correction.inputs_of(timed.launches, timed.card),
        *(seconds, timed.values, timed.values / seconds, first_case + timed.case),
    )
    return every.some(
        np.intersect1d(best, np.flatnonzero(kernel_correction.is_covered(timed.launches.job)))
    )


def in_graphs():
    """They say only how rivals compare, since the model's times are those of a lone launch."""
    records = at_full_speed(cs.read_profile(RESULTS) + cs.read_profile(split_k.RESULTS)[::2])
    timings = timings_of(records, "H200", 0)
    ratios = (timings.measured + OVERLAP) / timings.formulas
    for own in groups(timings.case):
        ratios[own] /= np.exp(np.log(ratios[own]).mean())
    return timings._replace(ratios=ratios)


def alone():
    """A sample of the contenders among the timings that the constants were fitted to."""
    rng, sets = np.random.default_rng(0), list(all_sets())
    for number, card in enumerate(("H100", "H200"), 1):
        records = [it for name, _, own in sets if name == card for it in own]
        timings, drawn = timings_of(records, card, number * 10**6), []
        for own in groups(timings.case):
            near = own[timings.measured[own] < CONTENDERS * timings.measured[own].min()]
            drawn += rng.permutation(near)[:LONE_RIVALS].tolist()
        yield timings.some(drawn)


def learnt_from(*sets):
    every = Timings(*map(np.concatenate, zip(*sets, strict=True)))
    networks = learnt(every.inputs, every.ratios, every.case, forgiven=0.9, epochs=150)
    return networks._replace(output=TRUST * networks.output)


def report():
    """The first pick over the best kernel timed in graphs, with each third fitted to the rest."""
    timings, lone = in_graphs(), list(alone())
    corrected = timings.formulas.copy()
    for fold in range(FOLDS):
        own = timings.case % FOLDS == fold
        corrected[own] *= learnt_from(timings.some(~own), *lone).factors(timings.inputs[own])

    def row(name, seconds):
        rivals = ((timings.measured[own], seconds[own]) for own in groups(timings.case))
        behind = np.array([times[ours.argmin()] / times.min() for times, ours in rivals])
        return name, len(behind), len(seconds), mean_and_worst(behind), (behind > 1.1).sum()

    print_table(
        ["Model", "Problems", "Timings", "Pick over best", "Problems past 1.10"],
        [row("The formulas", timings.formulas), row("With the correction", corrected)],
    )


def fit():
    """Writes the correction."""
    networks = learnt_from(in_graphs(), *alone())
    np.savez(correction.FOLDER / f"{kernel_correction.NAME}.npz", **networks._asdict())


ACTIONS = [report, build, run, fit]
