"""The sweeps that the native kernel's constants are fitted to, and that fit.

Their layers are random, and `matmul` is scored on real models' layers, so no fit sees those.
"""

import itertools
import json
import math
import multiprocessing
import random
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import cutlass_swizzle as cs
from cutlass_swizzle._perf import correction
from cutlass_swizzle._perf.dram_traffic import traffic_of
from cutlass_swizzle._perf.duration import duration_of
from cutlass_swizzle._perf.fit import Constants, fitted
from cutlass_swizzle._perf.model import CostModel
from cutlass_swizzle._problems.kinds import as_matmul
from cutlass_swizzle._profiler import results_file
from cutlass_swizzle._profiler.candidates import ProfileCase, build_candidates, candidate
from cutlass_swizzle._profiler.fit_data import FitData
from cutlass_swizzle._profiler.gpu import Gpu
from cutlass_swizzle._profiler.health import check_card
from cutlass_swizzle._profiler.measure import measure_problem
from cutlass_swizzle._profiler.timer import Method
from cutlass_swizzle._runtime.selection import Layer, device_of
from cutlass_swizzle._search.candidates import Limits
from cutlass_swizzle._search.choose import Chooser

from ._common import DATA, ROOT, at_full_speed, mean_and_worst, print_table
from ._layers import LAYERS
from ._learning import learnt

KINDS = {
    "forward": dict(dtype="bf16"),
    "large": dict(dtype="bf16"),
    "decoding": dict(dtype="bf16"),
    "input gradient": dict(dtype="bf16", layout_b="row"),
    "weight gradient": dict(dtype="bf16", layout_a="column", layout_b="row"),
    "SwiGLU": dict(dtype="bf16", activation="swiglu"),
    "block scales": dict(dtype="e4m3", scaling="block"),
    "row scales": dict(dtype="e4m3", scaling="row"),
    "large, block scales": dict(dtype="e4m3", scaling="block"),
    "large, row scales": dict(dtype="e4m3", scaling="row"),
    "large, tensor scales": dict(dtype="e4m3", scaling="tensor"),
    "groups": dict(dtype="bf16", m=[1] * 32),
    "scaled groups": dict(dtype="e4m3", scaling="block", m=[1] * 32),
}
TURNS = [*["forward"] * 7, *KINDS, "block scales", "block scales"]
FOLDS, BATCH = 4, 4
# Where the fit starts from other values than the TMA kernels have.
START = {
    "launch_seconds": 1.5e-06,
    "grouped_seconds": 1.5e-06,
    "store_cost": 0.7,
    "group_seconds": 1e-07,
    "epilogue_seconds": 3e-07,
    "fix_up_seconds": 3e-07,
    "handover_seconds": 2e-07,
    "partial_seconds": 8e-07,
    "split_share": 0.2,
    "chain_power": 0.3,
    "share_chain": 1,
    "partial_cost": 0.02,
    "exclusive_seconds": 2e-07,
}
# Timed on every large problem, so that the fit sees them even if the search passes them over.
USUAL = {
    None: [
        ((128, 256, 64), (2, 1), None),
        ((256, 128, 64), (1, 2), None),
        ((128, 192, 64), (2, 1), "pingpong"),
    ],
    "block": [
        ((128, 256, 128), (2, 1), None),
        ((128, 192, 128), (2, 1), None),
        ((128, 128, 128), (2, 1), None),
        ((256, 128, 128), (1, 2), None),
    ],
}
USUAL["row"] = USUAL["tensor"] = USUAL["block"]
PRESETS = ROOT / "cutlass_swizzle/_hardware/presets"


def random_problem(seed):
    rng, kind = random.Random(seed), TURNS[seed % len(TURNS)]
    fields, most = KINDS[kind], 3 if kind == "large" else 1

    def side(least, most, unit):
        return max(
            unit, round(math.exp(rng.uniform(math.log(least), math.log(most))) / unit) * unit
        )

    while True:
        m = side(1, 16384, 1) if rng.random() < 0.5 else side(32, 16384, 1)
        unit = 256 if "scaling" in fields or "activation" in fields else rng.choice((64, 256, 512))
        n, k = (
            side(700, rng.choice((30000, 30000, 120000)), unit),
            side(600, 24000, rng.choice((16, 128, 128, 512, 1024))),
        )
        if "m" in fields:
            m, n, k = side(32, 16384, 1), side(512, 7168, 256), side(512, 7168, 128)
        if kind == "large":
            m, n, k = side(1024, 16384, 1), side(2048, 200000, 128), side(1024, 24000, 128)
        if kind.startswith("large, "):
            m, n, k = side(400, 16384, 1), side(1024, 60000, 256), side(768, 20000, 128)
        if kind == "decoding":
            m, k = side(1, 200, 1), side(512, 28000, rng.choice((128, 256, 512, 1024)))
        if fields.get("layout_a"):
            m, k = -(-k // 64) * 64, m
        fits = m * n * k < 1.2e12 * most and n * k < (2e7 if "m" in fields else 5e8 * most)
        if fits and (n, k) not in LAYERS:
            break
    signature = as_matmul(dict(m=64, n=n, k=1024) | fields)._signature
    return Layer(signature, n, k, 1, 0, False, None).problem(m)


def contenders(picks, rng, count):
    """The first picks, and others that differ from them in form."""
    chosen, forms = list(picks[: count // 3]), set()
    near = [pick for pick in picks[count // 3 :] if pick.seconds < 1.3 * picks[0].seconds]
    for pick in sorted(near, key=lambda pick: pick.seconds * rng.uniform(1, 1.15)):
        it = pick.config
        loop = it.persistent, it.mainloop, it.stages is None
        form = it.tile[0], it.swap_ab, it.cluster, it.decomposition, it.split_k, *loop
        if form not in forms and len(chosen) < count:
            chosen.append(pick)
            forms.add(form)
    configs = [pick.config for pick in chosen]
    if picks[0].seconds > 4e-5 and picks[0].config.persistent:
        widths = rng.sample((1, 2, 4, 8, 16, 32), 1 + 2 * (picks[0].seconds > 2e-4))
        configs += [configs[0].model_copy(update={"functor": f"GroupedM{it}"}) for it in widths]
    return list(dict.fromkeys(configs))


def run(output: Path, seconds: float, first: int, *kinds):
    """Times kernels on as many problems as fit in `seconds`, from the seed `first` on."""
    deadline, gpu = time.monotonic() + seconds, Gpu()
    card, device = check_card(gpu), device_of(0)
    seeds = (it for it in itertools.count(first) if not kinds or TURNS[it % len(TURNS)] in kinds)
    batches = iter(lambda: [*itertools.islice(seeds, BATCH)], None)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        ahead = deque(pool.submit(prepared, device, next(batches)) for _ in range(3))
        while time.monotonic() < deadline:
            cases = ahead.popleft().result()
            ahead.append(pool.submit(prepared, device, next(batches)))
            for case, built in zip(
                cases, build_candidates(cases, device, None, False), strict=True
            ):
                results_file.append(
                    output, measure_problem(gpu, card, case.problem, built, Method())
                )
        pool.shutdown(cancel_futures=True)


def prepared(device, seeds, count=27):
    """Chooses, and fills the cache, while the GPU is timing others."""
    chooser = Chooser(device=device, kernel="native", count=250, limits=Limits(with_plugins=False))
    cases = []
    for seed in seeds:
        picks = chooser.picks(problem := random_problem(seed))
        some = contenders(
            picks, random.Random(seed), count if picks[0].seconds < 1e-4 else count // 2
        )
        if problem.flops > 2e10 and not problem.activation:
            fields = dict(kernel="native", persistent=True, functor="GroupedM8")
            usual = [
                cs.Config(
                    tile=tile,
                    cluster=(1, 1) if problem._grouped else cluster,
                    mainloop=loop,
                    **fields,
                )
                for tile, cluster, loop in USUAL.get(problem.scaling, ())
            ]
            some = list(dict.fromkeys(some + usual))
        cases.append(ProfileCase(problem, [*map(candidate, some)]))
    build_candidates(cases, device, None, False)
    return cases


def recorded():
    return at_full_speed(
        [it for file in sorted(DATA.glob("*_native.jsonl.gz")) for it in cs.read_profile(file)]
    )


def gathered(records):
    data = FitData()
    for name in sorted({record.card.name for record in records}):
        data.add([record for record in records if record.card.name == name], cs.get_device(name))
    return data


def fitted_to(timed):
    """The constants, which start from those of CUTLASS's TMA kernels, and then the correction."""
    model = CostModel(cs.get_device("H100"))
    start = model.pipeline("tma").constants.model_copy(update=START)
    constants = fitted(
        {"plain": timed}, None, Constants(model.traffic_constants, {"plain": start}), 0.6
    )
    constants = constants.pipelines["plain"]
    seconds, inputs = uncorrected(timed, constants)
    return constants, learnt(inputs, timed.values / seconds, timed.case)


def uncorrected(timed, constants):
    launches, card = timed.launches, timed.card
    traffic = traffic_of(launches, card, CostModel(cs.get_device("H100")).traffic_constants)
    duration = duration_of(launches, traffic, card, constants)
    return duration.seconds, correction.inputs_of(duration, launches, card)


def kept_out(timed):
    """Each launch's predicted time, by a fit that saw nothing of its problem."""
    predicted = np.empty(len(timed.values))
    for fold in range(FOLDS):
        own, others = (np.flatnonzero((timed.case % FOLDS == fold) == it) for it in (True, False))
        constants, networks = fitted_to(timed.some(others))
        seconds, inputs = uncorrected(timed.some(own), constants)
        predicted[own] = seconds * networks.factors(inputs)
    return predicted


def report():
    """The first pick over the best kernel measured, with each quarter fitted to the rest."""
    timed = gathered(recorded()).timed()["native"]
    print_scores(timed, kept_out(timed))


def print_scores(timed, seconds):
    behind = timed.behind
    cases = (np.flatnonzero(timed.case == case) for case in np.unique(timed.case))
    picks = [behind[own[seconds[own].argmin()]] for own in cases]
    errors = np.quantile(np.abs(seconds / timed.values - 1), (0.5, 0.9))
    row = len(picks), len(seconds), mean_and_worst(picks), *(f"{it:.1%}" for it in errors)
    print_table(["Problems", "Timings", "Pick over best", "Median error", "9 in 10"], [row])


def fit():
    """Writes the constants into the presets of the H100 and the H200, and the correction."""
    records = recorded()
    timed = gathered(records).timed()["native"]
    print_scores(timed, seconds := kept_out(timed))
    errors = np.abs(seconds / timed.values - 1)[timed.behind < 1.4]
    median, large = np.quantile(errors, (0.5, 0.9)).round(3).tolist()
    constants, networks = fitted_to(timed)
    np.savez(correction.FOLDER / "native.npz", **networks._asdict())
    for file in (PRESETS / "h100.json", PRESETS / "h200.json"):
        preset = json.loads(file.read_text())
        own = [it for it in records if cs.get_device(it.card.name).name == preset["name"]]
        calibration = preset["calibration"]
        calibration["pipelines"]["native"] = dict(
            constants=constants.model_dump(), median_error=median, large_error=large
        )
        seen = {kind for kind in gathered(own).kinds if "native" in kind}
        others = (kind for kind in calibration["measured"] if "native" not in kind)
        calibration["measured"] = sorted(seen.union(others))
        file.write_text(json.dumps(preset, indent=2) + "\n")


ACTIONS = [report, run, fit]
