"""The GPU runs behind docs/figures.md: python measure.py FOLDER STAGE...

Stages: tuning (for calibrate), then on held-out shapes burst (or the shorter main_burst), dram,
sustained and triton.
Results go to FOLDER as they come, and a stage resumes. report.py turns them into figures.
"""

import sys
from collections import defaultdict
from pathlib import Path

import cutlass_swizzle as cs
from cutlass_swizzle._profiler import build, candidates, records
from cutlass_swizzle._profiler.runner import Runner
from cutlass_swizzle._profiler.timer import Method
from cutlass_swizzle._workloads.shape_file import ShapeFile

STOCK_2X = ["Identity1", "Identity2", "Identity4", "Identity8", "Horizontal", "StreamK"]
STOCK_3X = [f"Sm90Along{axis}{size}" for axis in "MN" for size in (1, 2, 4, 8)]
MAIN_KERNELS = [
    {"kernel": "gemm_universal", "tile": (128, 128, 32)},
    {"kernel": "sm90", "tile": (128, 256, 64), "cluster": (2, 1)},
    {"kernel": "sm90", "tile": (128, 128, 64)},
]
UNFITTED_KERNELS = [
    {"kernel": "gemm_universal", "tile": (128, 64, 32)},
    {"kernel": "sm90", "tile": (64, 256, 64), "cluster": (2, 1), "pingpong": True},
    {"kernel": "sm90", "tile": (256, 128, 64), "cluster": (1, 2)},
]
BATCHED = [
    (1024, 1024, 1024, 32),
    (4096, 4096, 2048, 4),
    (512, 4096, 7168, 16),
    (2048, 2048, 128, 64),
    (3000, 1408, 4096, 8),
]
FOR_SPLIT_K = [
    (1024, 1024, 65536, 1),
    (2048, 2560, 32768, 1),
    (512, 640, 8192, 1),
    (4096, 4096, 16384, 1),
]

BY_HAND = """
import triton
import triton.language as tl

@triton.jit
def by_hand(i, rows, cols):
    top = i // (8 * cols) * 8
    height = tl.minimum(rows - top, 8)
    within = i % (8 * cols)
    return top + within % height, within // height
"""


def shapes(name):
    return [shape.problem for shape in ShapeFile(Path(__file__).with_name(f"{name}.csv"), {})]


def stock(kernel):
    return STOCK_3X if kernel["kernel"] == "sm90" else STOCK_2X


def measure(file, problems, among, dram=False, **options):
    for record in cs.profile(problems, among, output=file, dram=dram, progress=False, **options):
        if record.slowed:
            sys.exit(f"The card is slowed: {record.card}")


def tuning(folder):
    large, small = shapes("tuning"), shapes("tuning_small")
    batched, long_k = (
        [dict(zip([*"mnk", "batch"], size, strict=True)) for size in sizes]
        for sizes in (BATCHED, FOR_SPLIT_K)
    )
    runs = [
        (large + small, stock(kernel), kernel)
        for kernel in [*MAIN_KERNELS, {"kernel": "gemm_universal", "tile": (128, 256, 64)}]
    ]
    runs += [
        (large[::3] + small, STOCK_2X, {"tile": (64, 64, 64)}),
        (batched, STOCK_2X, {}),
        (long_k, STOCK_2X, {"split_k": 4}),
        (
            large[1::3],
            ["GroupedM4", "GroupedM8", "GroupedN8", "SnakeM16", "SnakeN32"],
            {"kernel": "triton"},
        ),
    ]
    for problems, among, kernel in runs:
        measure(folder / "tuning.jsonl", problems, among, seconds=0.01, **kernel)
    for problems, among, kernel in runs[:4]:
        measure(folder / "tuning.jsonl", problems[: len(large) : 2], among, True, **kernel)


def contenders(kernel):
    """Adaptive twice, for the noise floor; and the emitted order that equals a stock one."""
    twin = "GroupedM8" if kernel["kernel"] == "sm90" else "GroupedN8"
    return [*stock(kernel), "Adaptive", "Adaptive", twin]


def burst(folder, kernels=MAIN_KERNELS + UNFITTED_KERNELS):
    problems = shapes("held_out") + shapes("held_out_small")
    for kernel in kernels:
        is_main = kernel in MAIN_KERNELS
        if is_main:
            measure(
                folder / "choosing.jsonl", shapes("held_out"), stock(kernel), seconds=0.01, **kernel
            )
        among = contenders(kernel) if is_main else [*stock(kernel), stock(kernel)[3]]
        measure(
            folder / "held_out.jsonl", problems, among, seconds=0.02 if is_main else 0.01, **kernel
        )


def main_burst(folder):
    burst(folder, MAIN_KERNELS)


def dram(folder):
    for kernel in MAIN_KERNELS:
        measure(folder / "held_out.jsonl", shapes("held_out"), contenders(kernel), True, **kernel)


def sustained(folder):
    """Too slow for all orders, so the best stock order is the one that the burst run chose."""
    groups = defaultdict(list)
    for record in cs.read_profile(folder / "choosing.jsonl"):
        best = min((r for r in record.results if r.functor != "StreamK"), key=lambda r: r.median)
        usual = (
            ["Sm90Heuristic1", "Sm90Heuristic8"]
            if record.kernel.family == "sm90"
            else ["Identity1", "Identity8"]
        )
        among = (*dict.fromkeys([best.functor, *usual]), "Adaptive", "Adaptive")
        groups[record.kernel, among].append(record.problem)
    for (kernel, among), problems in groups.items():
        options = {"kernel": kernel.family, "tile": kernel.tile, "cluster": kernel.cluster}
        measure(folder / "held_out.jsonl", problems, among, sustained=True, seconds=0.24, **options)


def triton(folder):
    """The emitted GroupedM8 twice, beside the same order as people write it."""
    rig, problems = Runner(folder / "held_out.jsonl", None, False), shapes("held_out")
    for persistent in (False, True):
        kernel = records.SharedKernel(family="triton", tile=(128, 128, 64), persistent=persistent)
        contests = [
            candidates.ProfileCase(problems[0], [candidates.candidate(kernel.config("GroupedM8"))])
        ]
        ((emitted,),), ((source,),) = rig.build(contests), candidates.sources_of(contests)
        text = BY_HAND + source.text.replace("= GroupedM8_tile(", "= by_hand(")
        path = build.compile_source(source._replace(text=text), rig.arch, None)
        by_hand = candidates.BuiltCandidate(
            functor="ByHand", config=kernel.config("ByHand"), path=path
        )
        for problem in problems:
            rig.recorder.time(problem, [emitted, emitted, by_hand], Method(seconds=0.02), kernel)


if __name__ == "__main__":
    stages = {
        stage.__name__: stage for stage in (tuning, burst, main_burst, dram, sustained, triton)
    }
    for name in sys.argv[2:]:
        stages[name](Path(sys.argv[1]))
        print(name, "done", flush=True)
