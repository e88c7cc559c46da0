"""The sweeps that the native kernel's constants are fitted to, and that fit.

Their layers are random, and `matmul` is scored on real models' layers, so no fit sees those.
"""

import json
import math
import random
import time
from pathlib import Path

import numpy as np

import cutlass_swizzle as cs
from cutlass_swizzle._perf.fit import Constants, fitted, seconds_of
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

KINDS = {
    "forward": dict(dtype="bf16"),
    "input gradient": dict(dtype="bf16", layout_b="row"),
    "weight gradient": dict(dtype="bf16", layout_a="column", layout_b="row"),
    "SwiGLU": dict(dtype="bf16", activation="swiglu"),
    "block scales": dict(dtype="e4m3", scaling="block"),
    "row scales": dict(dtype="e4m3", scaling="row"),
    "groups": dict(dtype="bf16", m=[1] * 32),
    "scaled groups": dict(dtype="e4m3", scaling="block", m=[1] * 32),
}
TURNS = [*["forward"] * 7, *KINDS, "block scales", "block scales"]
PRESETS = ROOT / "cutlass_swizzle/_hardware/presets"


def random_problem(seed):
    rng, fields = random.Random(seed), KINDS[TURNS[seed % len(TURNS)]]

    def side(least, most, unit):
        return max(
            unit, round(math.exp(rng.uniform(math.log(least), math.log(most))) / unit) * unit
        )

    while True:
        m = side(1, 16384, 1) if rng.random() < 0.5 else side(32, 6000, 1)
        unit = 256 if "scaling" in fields or "activation" in fields else rng.choice((64, 256, 512))
        n, k = side(700, 30000, unit), side(600, 16000, rng.choice((16, 128, 128, 512, 1024)))
        if "m" in fields:
            m, n, k = side(32, 16384, 1), side(512, 7168, 256), side(512, 7168, 128)
        if fields.get("layout_a"):
            m, k = -(-k // 64) * 64, m
        if (n, k) not in LAYERS and m * n * k < 3e11 and n * k < (2e7 if "m" in fields else 2e8):
            break
    signature = as_matmul(dict(m=64, n=n, k=1024) | fields)._signature
    return Layer(signature, n, k, 1, 0, False, None).problem(m)


def contenders(picks, rng, count):
    """The first picks, and others that differ from them in form."""
    chosen, forms = list(picks[: count // 3]), set()
    near = [pick for pick in picks[count // 3 :] if pick.seconds < 1.3 * picks[0].seconds]
    for pick in sorted(near, key=lambda pick: pick.seconds * rng.uniform(1, 1.15)):
        it = pick.config
        form = it.tile[0], it.cluster, it.split_k, it.persistent, it.mainloop, it.stages is None
        if form not in forms and len(chosen) < count:
            chosen.append(pick)
            forms.add(form)
    return [pick.config for pick in chosen]


def run(output: Path, seconds: float, first: int = 0, count: int = 36):
    """Times `count` kernels on each of as many problems as fit in `seconds`."""
    deadline, gpu = time.monotonic() + seconds, Gpu()
    card, device = check_card(gpu), device_of(0)
    chooser = Chooser(device=device, kernel="native", count=250, limits=Limits(with_plugins=False))
    while time.monotonic() < deadline:
        problems = [random_problem(seed) for seed in range(first, first + 12)]
        cases, first = [], first + 12
        for problem in problems:
            picks = chooser.picks(problem)
            some = contenders(
                picks, random.Random(first), count if picks[0].seconds < 2e-4 else count // 2
            )
            cases.append(ProfileCase(problem, [*map(candidate, some)]))
        for problem, built in zip(
            problems, build_candidates(cases, device, None, False), strict=True
        ):
            if time.monotonic() < deadline:
                results_file.append(output, measure_problem(gpu, card, problem, built, Method()))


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
    model = CostModel(cs.get_device("H100"))
    constants = Constants(model.traffic_constants, {"native": model.pipeline("native").constants})
    for _ in range(3):
        constants = fitted({"native": timed}, None, constants, anchor=0.05)
    return constants


def kept_out(timed):
    """Each launch's predicted time, by a fit that saw nothing of its problem."""
    seconds = np.empty(len(timed.values))
    for fold in range(2):
        own, others = (np.flatnonzero((timed.case % 2 == fold) == it) for it in (True, False))
        seconds[own] = seconds_of(timed.some(own), fitted_to(timed.some(others)), "native")
    return seconds


def report():
    """The first pick over the best kernel measured, with each half fitted to the other."""
    timed = gathered(recorded()).timed()["native"]
    seconds, behind = kept_out(timed), timed.behind
    cases = (np.flatnonzero(timed.case == case) for case in np.unique(timed.case))
    picks = [behind[own[seconds[own].argmin()]] for own in cases]
    errors = np.quantile(np.abs(seconds / timed.values - 1), (0.5, 0.9))
    row = len(picks), len(seconds), mean_and_worst(picks), *(f"{it:.1%}" for it in errors)
    print_table(["Problems", "Timings", "Pick over best", "Median error", "9 in 10"], [row])


def fit():
    """Writes the constants into the presets of the H100 and the H200."""
    records = recorded()
    timed = gathered(records).timed()["native"]
    errors = np.abs(kept_out(timed) / timed.values - 1)[timed.behind < 1.4]
    median, large = np.quantile(errors, (0.5, 0.9)).round(3).tolist()
    constants = fitted_to(timed).pipelines["native"].model_dump()
    for file in (PRESETS / "h100.json", PRESETS / "h200.json"):
        preset = json.loads(file.read_text())
        own = [it for it in records if cs.get_device(it.card.name).name == preset["name"]]
        calibration = preset["calibration"]
        calibration["pipelines"]["native"] = dict(
            constants=constants, median_error=median, large_error=large
        )
        seen = {kind for kind in gathered(own).kinds if "native" in kind}
        calibration["measured"] = sorted(seen.union(calibration["measured"]))
        file.write_text(json.dumps(preset, indent=2) + "\n")


ACTIONS = [report, run, fit]
