"""Our schedulers in the CuTe DSL, on Hopper: the tiles that blocks take, and a GEMM's time."""

import ctypes
import functools
import itertools
import json
from pathlib import Path

import numpy as np

import cutlass_swizzle as cs

from ._common import DATA, mean_and_worst, microseconds, print_table, require_close

ORDERS = ["GroupedM1", "GroupedM8", "SnakeM8", "SnakeN4", "Adaptive", "Padded"]
CLUSTERS = [(1, 1), (2, 1), (1, 2), (2, 2), (4, 2)]
GRIDS = [(1, 1, 1), (3, 70, 2), (37, 29, 1), (64, 48, 3), (211, 5, 1)]
MOST_TURNS = 128

KERNELS = [((128, 128), (1, 1)), ((128, 256), (2, 1))]
# On the timed shapes each pair walks alike, so they differ only in the scheduler's own cost.
SAME_WALK = {"GroupedM1": "Sm90AlongN1", "GroupedM8": "Sm90AlongN8"}
GEMM_ORDERS = [*SAME_WALK.values(), *SAME_WALK, "SnakeM8", "Adaptive", "Padded"]
RAGGED = [(40, 24, 8, 1), (2700, 776, 200, 3), (4700, 5256, 520, 1)]
TIMED = [(8192, 8192, 128, 1), (8192, 8192, 1024, 1), (4096, 4096, 4096, 1), (4096, 14336, 4096, 1)]


@cs.tile_order(
    name="Padded",
    parameters={"width": [3, 4]},
    padding=lambda rows, cols, width: (rows, (cols + width - 1) // width * width),
)
def padded(i, rows, cols, width=3):
    """Down M in whole bands of columns, so that a kernel meets tiles outside its problem."""
    sweep, offset = divmod(i, width)
    band, m = divmod(sweep, rows)
    return m, band * width + offset


def name_of(kind, order, *shapes):
    return "_".join([kind, order, *(f"{m}x{n}" for m, n in shapes)])


def build(example: Path, folder: Path):
    """Needs the CuTe DSL, and no GPU. EXAMPLE is dense_gemm_persistent.py, from CUTLASS's
    examples/python/CuTeDSL/cute/hopper/kernel/dense_gemm.
    """
    from . import _dsl_kernels as dsl_kernels

    cs.register(padded, replace=True)
    folder.mkdir(exist_ok=True)
    kernels = {
        name_of("walk", order, cluster): dsl_kernels.walk(order, cluster)
        for order, cluster in itertools.product(ORDERS, CLUSTERS)
    }
    for order, kernel in itertools.product(GEMM_ORDERS, KERNELS):
        kernels[name_of("gemm", order, *kernel)] = dsl_kernels.gemm(example, folder, order, *kernel)
    dsl_kernels.build(kernels, folder)


def call(function, tensors, *numbers):
    if error := function(*(ctypes.c_void_p(each.data_ptr()) for each in tensors), *numbers):
        raise SystemExit(f"{function.__name__} gave CUDA's error {error}.")


def check_walks(torch, library, sms):
    launches = list(itertools.product(ORDERS, CLUSTERS, GRIDS))
    for order, cluster, (rows, cols, batch) in launches:
        clusters = sms // (cluster[0] * cluster[1])
        log = torch.full((sms, MOST_TURNS, 3), -1, dtype=torch.int32, device="cuda")
        walk = library[name_of("walk", order, cluster)]
        call(walk, [log] * 3, rows, cols, MOST_TURNS, batch, clusters)
        log = log.cpu().numpy()
        block, turn = np.nonzero((log[..., 0] >= 0) & (log[..., 0] < rows) & (log[..., 1] < cols))
        problem = {"m": 128 * rows, "n": 128 * cols, "k": 64, "batch": batch}
        options = {"cluster": cluster, "max_active_clusters": clusters, "device": {"sm_count": sms}}
        modelled = cs.schedule(order, problem, kernel="sm90", **options).work()[:, :4]
        np.testing.assert_array_equal(
            np.column_stack([block, log[block, turn]]), modelled, f"{walk.__name__} on {problem}"
        )
    print(f"In {len(launches)} launches, every block took the tiles that the model says.")


def run_gemms(torch, library, sms):
    for (tile, cluster), sizes in itertools.product(KERNELS, RAGGED + TIMED):
        m, n, k, batch = sizes
        a, b, c = (
            torch.randn(batch, *sides, dtype=torch.bfloat16, device="cuda")
            for sides in ((m, k), (n, k), (m, n))
        )
        arguments = [a, b, c], *sizes, sms // (cluster[0] * cluster[1])
        launches = {
            it: functools.partial(call, library[name_of("gemm", it, tile, cluster)], *arguments)
            for it in GEMM_ORDERS
        }
        for order, launch in launches.items():
            c.fill_(float("nan"))
            launch()
            require_close(c, a @ b.mT, f"{order}'s product on {sizes}")
        if sizes in TIMED:  # in bursts, as the library launches on the default stream
            us = microseconds(launches, mode="burst")
            yield {"tile": tile, "cluster": cluster, "m": m, "n": n, "k": k, "us": us}


def report(results: Path = DATA / "h100_dsl.json"):
    """Prints the table."""
    times = [row["us"] for row in json.loads(results.read_text())["rows"]]
    rows = (
        (ours, stock, mean_and_worst(us[ours] / us[stock] for us in times))
        for ours, stock in SAME_WALK.items()
    )
    print_table(["Ours", "Stock", "Ratio"], rows)


def run(folder: Path):
    """Checks and times what `build` left in FOLDER. Needs PyTorch and a GPU, and no DSL."""
    import torch

    cs.register(padded, replace=True)
    library = ctypes.CDLL(str((folder / "kernels.so").resolve()))
    card = torch.cuda.get_device_properties(0)
    check_walks(torch, library, card.multi_processor_count)
    rows = list(run_gemms(torch, library, card.multi_processor_count))
    (folder / "times.json").write_text(json.dumps({"card": {"name": card.name}, "rows": rows}))
    report(folder / "times.json")


ACTIONS = [report, build, run]
