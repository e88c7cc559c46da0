"""The cute_dsl target on a Hopper GPU: the tiles that blocks take, and a real GEMM with it.

    python dsl.py FOLDER --build dense_gemm_persistent.py   # needs the CuTe DSL, and no GPU
    python dsl.py FOLDER                                    # needs PyTorch and a GPU, and no DSL
    python dsl.py --report ../tests/data/h100_dsl.json      # prints stored times again

The GEMM is in CUTLASS's repository, under examples/python/CuTeDSL/cute/hopper/kernel/dense_gemm.
"""

import argparse
import ctypes
import functools
import itertools
import json
import statistics
from pathlib import Path

import numpy as np
from turns import in_turns

import cutlass_swizzle as cs
from cutlass_swizzle._profiler.gpu import Gpu, LaunchError
from cutlass_swizzle._profiler.operands import Operands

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
ROUNDS = 15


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


def build(example, folder):
    import dsl_kernels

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
        raise LaunchError(f"{function.__name__} gave CUDA's error {error}.")


def check_walks(gpu, library):
    sms = gpu.properties.multi_processor_count
    launches = list(itertools.product(ORDERS, CLUSTERS, GRIDS))
    for order, cluster, (rows, cols, batch) in launches:
        clusters = sms // (cluster[0] * cluster[1])
        log = gpu.torch.full((sms, MOST_TURNS, 3), -1, dtype=gpu.torch.int32, device=gpu.device)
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


def run_gemms(gpu, library):
    rows = []
    for (tile, cluster), sizes in itertools.product(KERNELS, RAGGED + TIMED):
        m, n, k, batch = sizes
        operands = Operands(gpu, cs.GemmProblem(m=m, n=n, k=k, batch=batch, dtype="bf16"))
        clusters = gpu.properties.multi_processor_count // (cluster[0] * cluster[1])
        arguments = [operands.a, operands.b, operands.c], *sizes, clusters
        launches = [
            functools.partial(call, library[name_of("gemm", order, tile, cluster)], *arguments)
            for order in GEMM_ORDERS
        ]
        for launch in launches:
            operands.check(launch)
        if sizes in TIMED:
            us = [round(1e6 * each, 2) for each in in_turns(gpu, launches, ROUNDS)]
            times = dict(zip(GEMM_ORDERS, us, strict=True))
            rows.append({"tile": tile, "cluster": cluster, "m": m, "n": n, "k": k, "us": times})
    print(f"{len(KERNELS) * len(GEMM_ORDERS)} GEMM kernels gave right products on every shape.")
    return rows


def report(file):
    stored = json.loads(file.read_text())
    print(f"{stored['card']['name']}, {stored['card']['check_flops'] / 1e12:.0f} TFLOP/s; in us")
    print(" " * 36 + "".join(f"{order:>13}" for order in GEMM_ORDERS))
    for row in stored["rows"]:
        title = "{0[0]}x{0[1]} {1[0]}x{1[1]}  {m}x{n}x{k}".format(
            row["tile"], row["cluster"], **row
        )
        print(f"{title:36}" + "".join(f"{row['us'][order]:13.1f}" for order in GEMM_ORDERS))
    for ours, stock in SAME_WALK.items():
        ratios = [row["us"][ours] / row["us"][stock] for row in stored["rows"]]
        mean = statistics.geometric_mean(ratios)
        print(f"{ours} over {stock}: geomean {mean:.3f}, worst {max(ratios):.3f}")


def measure(folder):
    gpu, library = Gpu(), ctypes.CDLL(str((folder / "kernels.so").resolve()))
    check_walks(gpu, library)
    stored = {"card": gpu.card().model_dump(), "rows": run_gemms(gpu, library)}
    (folder / "times.json").write_text(json.dumps(stored))
    report(folder / "times.json")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("path", type=Path)
    parser.add_argument("--build", type=Path, metavar="EXAMPLE")
    parser.add_argument("--report", action="store_true")
    args = parser.parse_args()
    cs.register(padded)
    if args.build:
        build(args.build, args.path)
    else:
        (report if args.report else measure)(args.path)
