"""`parallel_split_k` beside CUTLASS's own split-K, on random layers with few tiles and a long K."""

import random
import time
from pathlib import Path

import numpy as np

import cutlass_swizzle as cs
from cutlass_swizzle._perf.fit import Constants, with_refitted
from cutlass_swizzle._perf.model import CostModel
from cutlass_swizzle._profiler.candidates import ProfileCase, candidate
from cutlass_swizzle._profiler.fit_data import FitData
from cutlass_swizzle._profiler.runner import only_build

from ._common import DATA, mean_and_worst, print_table, profile_each
from .cublas import LAYERS

RESULTS = DATA / "split_k_times.jsonl.gz"
CONSTANTS = "slice_seconds", "flag_seconds", "gather_seconds"
SPLITS = 2, 3, 4, 5, 6, 8, 10, 12, 16
# The tile, the cluster, and whether A and B are swapped.
BOTH_WAYS = [
    ((128, 16, 128), (1, 1), True),
    ((128, 32, 128), (1, 1), True),
    ((128, 64, 64), (1, 1), True),
    ((128, 128, 64), (1, 1), False),
    ((128, 256, 64), (1, 1), False),
]
PARALLEL = [
    *BOTH_WAYS,
    ((128, 96, 64), (1, 1), True),
    ((128, 192, 64), (1, 1), True),
    ((128, 64, 128), (1, 2), True),
    ((128, 64, 64), (2, 1), True),
    ((128, 128, 64), (2, 1), True),
    ((128, 96, 64), (1, 2), False),
]
UNSPLIT = [
    ((64, 16, 256), (2, 1), True),
    ((64, 32, 256), (2, 1), True),
    ((64, 64, 128), (2, 1), True),
    ((64, 96, 128), (2, 1), True),
    ((64, 64, 128), (2, 2), False),
    ((64, 128, 64), (1, 1), False),
    ((128, 128, 64), (1, 1), False),
    ((128, 192, 64), (1, 1), False),
]


def configs(kernels, splits=(1,), **fields):
    return [
        cs.Config(tile=tile, cluster=cluster, swap_ab=swap_ab, split_k=split_k, **fields)
        for tile, cluster, swap_ab in kernels
        for split_k in splits
    ]


SORTS = {
    "parallel": configs(PARALLEL, SPLITS, parallel_split_k=True),
    "serial": configs(BOTH_WAYS, SPLITS),
    "Stream-K": configs(BOTH_WAYS, decomposition="stream_k"),
    "unsplit": configs(UNSPLIT),
}


def random_problem(seed):
    rng = random.Random(seed)

    def side(least, most, unit):
        return round(least * (most / least) ** rng.random() / unit) * unit

    m, n, k = side(8, 1500, 1), side(768, 10_000, 128), side(1024, 30_000, 128)
    return cs.GemmProblem(m=m, n=n + 128 * ((n, k) in LAYERS), k=k, dtype="bf16")


def contenders(problem, device):
    """The best predicted of each sort."""
    parallel, *others = (
        [it.config for it in cs.choose(problem, device=device, among=sort)]
        for sort in SORTS.values()
    )
    return parallel[:7] + parallel[8:24:3] + [it for sort in others for it in sort[:2]]


def build():
    """Fills the cache. It needs no GPU."""
    every = [candidate(it) for sort in SORTS.values() for it in sort]
    only_build([ProfileCase(random_problem(0), every)], 90, None, False)


def run(device: str, output: Path, seconds: float):
    """Times as many problems as fit in `seconds`, on that device, which is the one at hand."""
    deadline, seed = time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        problems = map(random_problem, range(seed, seed := seed + 20))
        profile_each([(it, contenders(it, device)) for it in problems], output)


def fit(results: Path = RESULTS):
    """Prints the constants of a parallel split-K, fitted to every second problem."""
    records, data = cs.read_profile(results)[::2], FitData()
    model = CostModel(cs.get_device(records[0].card.name))
    data.add(records, model.device)
    timed, start = data.timed()["tma"], {"tma": model.pipeline("tma").constants}
    near = timed.some(np.flatnonzero(timed.behind < 1.4))
    # The presets' launch is a cold one, and these overlap in a graph.
    names = ["launch_seconds", *CONSTANTS]
    fitted = with_refitted(Constants(model.traffic_constants, start), near, "tma", names, 0.05)
    print({name: getattr(fitted.pipelines["tma"], name) for name in CONSTANTS})


def times_of(record):
    return {it.config: it.seconds for it in record.timings()}


def over_cublas(record, with_parallel):
    """Of the first pick among the kernels that were timed."""
    times = times_of(record)
    among = [it for it in times if with_parallel or not it.parallel_split_k]
    pick = cs.choose(record.problem, device=record.card.name, among=among)[0]
    return times[pick.config] / record.peer_seconds


def over_serial(record):
    """Of each parallel split that was also timed as CUTLASS runs it."""
    times = times_of(record)
    for config, seconds in times.items():
        serial = config.model_copy(update={"parallel_split_k": False})
        if config.parallel_split_k and serial in times:
            yield seconds / times[serial]


def report(results: Path = RESULTS):
    """The first pick on the problems that `fit` leaves out, and the two splits side by side."""
    records = cs.read_profile(results)
    unseen = records[1::2]
    searches = {"CUTLASS's own schedulers": False, "With `parallel_split_k`": True}
    rows = [
        (name, len(unseen), mean_and_worst(over_cublas(it, with_parallel) for it in unseen))
        for name, with_parallel in searches.items()
    ]
    print_table([f"On the {records[0].card.name}", "Shapes", "First pick / cuBLAS"], rows)

    pairs = [ratio for record in records for ratio in over_serial(record)]
    print_table(
        ["Pairs that differ in nothing else", "Parallel / CUTLASS's split-K"],
        [(len(pairs), mean_and_worst(pairs))],
    )


ACTIONS = [report, build, run, fit]
