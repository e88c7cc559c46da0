"""`matmul`'s kernel over the fastest of a wide sweep, on real models' layers that no fit saw."""

import time
from pathlib import Path

import cutlass_swizzle as cs
from cutlass_swizzle._problems.kinds import as_matmul
from cutlass_swizzle._profiler import results_file
from cutlass_swizzle._profiler.candidates import ProfileCase, build_candidates, candidate
from cutlass_swizzle._profiler.gpu import Gpu
from cutlass_swizzle._profiler.health import check_card
from cutlass_swizzle._profiler.measure import measure_problem
from cutlass_swizzle._profiler.timer import Method
from cutlass_swizzle._search.candidates import Limits
from cutlass_swizzle._search.choose import Chooser

from ._common import DATA, mean_and_worst, print_table
from .matmul import shapes

RESULTS = DATA / "native_sweep.jsonl.gz"
ORDERS = [f"GroupedM{width}" for width in (1, 2, 4, 8, 16, 32)]


def swept(layer, m, count):
    """`matmul`'s own kernel, that kernel in other orders, and the `count` next predicted."""
    from cutlass_swizzle._runtime.selection import configs_for, device_of

    (own,) = configs_for(layer, [m])
    limits = Limits(with_plugins=False)
    chooser = Chooser(device=device_of(0), kernel="native", count=10_000, limits=limits)
    others = {}
    for pick in chooser.picks(layer.problem(m)):
        others.setdefault(pick.config.model_copy(update={"functor": ORDERS[0]}), pick.config)
    reordered = (own.model_copy(update={"functor": name}) for name in ORDERS)
    return list(dict.fromkeys([own, *reordered, *[*others.values()][:count]]))


def run(output: Path, seconds: float, *, count: int = 150):
    """Sweeps as many of the case `matmul`'s forward shapes as fit in `seconds`."""
    from cutlass_swizzle._runtime.selection import Layer, device_of  # the report needs no torch

    deadline, gpu = time.monotonic() + seconds, Gpu()
    card = check_card(gpu)
    for m, n, k in shapes("forward"):
        if time.monotonic() > deadline:
            return
        signature = as_matmul(dict(m=m, n=n, k=k, dtype="bf16"))._signature
        layer = Layer(signature, n, k, 1, 0, False, None)
        case = ProfileCase(layer.problem(m), [*map(candidate, swept(layer, m, count))])
        (built,) = build_candidates([case], device_of(0), None, False)
        results_file.append(output, measure_problem(gpu, card, case.problem, built, Method()))


def report(results: Path = RESULTS):
    """The first result of each record is `matmul`'s own kernel."""
    records = cs.read_profile(results)
    times = [[each.median for each in record.results if each.median] for record in records]
    row = len(times), sum(map(len, times)), mean_and_worst(each[0] / min(each) for each in times)
    print_table(["Shapes", "Kernels timed", "Pick over best"], [row])


ACTIONS = [report, run]
