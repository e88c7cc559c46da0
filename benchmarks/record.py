"""Timings to fit the cost model to: python record.py FOLDER SECONDS [STAGE...]

Each stage times many kernels on an H100, with cuBLAS beside them, into FOLDER/STAGE.jsonl. It runs
in a process of its own while later stages compile, and it resumes.
"""

import random
import subprocess
import sys
import time
from pathlib import Path

import runs

import cutlass_swizzle as cs
from cutlass_swizzle._profiler import candidates
from cutlass_swizzle._profiler import timer as rounds
from cutlass_swizzle._profiler.runner import Runner

# N and K of linear layers in open language models.
LAYERS = [
    (4096, 4096),
    (6144, 4096),
    (28672, 4096),
    (4096, 14336),
    (1280, 5120),
    (7168, 16384),
    (2112, 7168),
    (768, 3072),
    (3072, 768),
    (512, 8192),
    (18944, 3584),
    (3584, 18944),
    (8192, 2048),
    (1024, 1024),
    (24576, 1536),
    (128256, 4096),
    (5120, 13824),
    (2560, 8192),
    (8192, 512),
    (10240, 8192),
    (1536, 1536),
    (2048, 5632),
    (256, 7168),
]
FEW_ROWS = [1, 4, 8, 16, 24, 32, 48, 64, 96, 128, 200, 256]
MANY_ROWS = [320, 512, 768, 1024, 1552, 2048, 3000, 4096, 8192, 16384]
BATCHED = [
    (1024, 1024, 1024, 32),
    (512, 4096, 7168, 8),
    (2048, 2048, 128, 32),
    (3000, 1408, 4096, 4),
    (16, 512, 128, 128),
    (64, 128, 512, 128),
    (128, 2048, 2048, 12),
    (512, 64, 512, 96),
]
HUGE = [(32768, 32768, 4096), (16384, 16384, 16384), (65536, 8192, 8192), (8192, 53248, 16384)]
EXPERTS = [
    (8, 14336, 4096),
    (64, 2816, 2048),
    (128, 1536, 4096),
    (32, 7168, 2048),
    (256, 512, 7168),
]
BF16, FP8 = {"dtype": "bf16"}, {"dtype": "e4m3", "dtype_c": "bf16"}
PLAIN_ORDERS = ["Sm90AlongM1", "Sm90AlongN1"]
BANDED_ORDERS = [f"Sm90Along{axis}{width}" for axis in "MN" for width in (2, 4, 8)]
SMS = 132


def layers(rows, each, types=BF16, most_flop=1.2e12):
    draw = random.Random(str((rows, each, types)))
    return [
        cs.GemmProblem(m=m, n=n, k=k, **types)
        for m in rows
        for n, k in draw.sample([nk for nk in LAYERS if 2 * m * nk[0] * nk[1] < most_flop], each)
    ]


def batched():
    return [cs.GemmProblem(m=m, n=n, k=k, batch=b, **BF16) for m, n, k, b in BATCHED]


def mixtures(types, mean_rows):
    draw = random.Random(str(types))
    return [
        cs.GroupedProblem(
            m=[round(mean * draw.gammavariate(2, 0.5)) for _ in range(groups)], n=n, k=k, **types
        )
        for groups, n, k in EXPERTS
        for mean in mean_rows
    ]


def hopper(names, **fields):
    """From names such as 128x256x64, 64x128x64:1x2:p (ping-pong) and 128x128x64:1x1:3 (stages)."""
    configs = []
    for name in names.split():
        tile, *rest = name.split(":")
        own = {"cluster": rest[0].split("x")} if rest else {}
        for word in rest[1:]:
            own |= {"mainloop": "pingpong"} if word == "p" else {"stages": int(word)}
        configs.append(cs.Config(tile=tile.split("x"), **own, **fields))
    return configs


def changed(config, **fields):
    return config.model_copy(update=fields)


def tiles(config, problem):
    m, n, _ = problem.gemm_size
    rows, cols = (n, m) if config.swap_ab else (m, n)
    return -(-rows // config.tile[0]), -(-cols // config.tile[1])


def in_orders(kernels, problem, banded=2):
    draw = random.Random(str(problem))
    for kernel in kernels:
        if kernel.functor:
            yield kernel
            continue
        is_a_line = min(tiles(kernel, problem)) == 1
        others = draw.sample(BANDED_ORDERS, 0 if is_a_line else banded)
        yield from (changed(kernel, functor=order) for order in PLAIN_ORDERS + others)


def in_decompositions(kernels, problem):
    for kernel in kernels:
        rows, cols = tiles(kernel, problem)
        count, depth = rows * cols * problem.batch, problem.k // kernel.tile[2]
        for mode in ("heuristic", "stream_k", "data_parallel"):
            yield changed(kernel, functor="Sm90Heuristic1", decomposition=mode)
        for splits in (2, 3, 4, 6, 8, 16):
            if count * splits <= 4 * SMS and 2 * splits <= depth:
                yield changed(
                    kernel, functor="Sm90Heuristic1", decomposition="split_k", split_k=splits
                )


def near(kernels, problem):
    """Without the kernels whose narrow tile would need more than eight to span M."""
    return [kernel for kernel in kernels if not kernel.swap_ab or tiles(kernel, problem)[1] <= 8]


def swapped():
    whole = hopper(
        "64x8x128:1x1:p 64x8x256:1x1:p 64x16x64:1x1:p 64x16x128:1x1:p 64x16x256:1x1:p "
        "64x16x256:2x1:p 64x32x128:1x1:p 64x32x256:2x1:p 64x64x64:1x1:p 64x64x128:2x1:p "
        "64x48x128:4x1:p 64x128x64:2x1:p 64x64x256:1x2:p 128x8x128 128x16x64 128x16x128:2x1 "
        "128x32x128 128x64x64:2x1 128x128x64:2x1 128x256x64 256x16x64 128x32x64:1x1:p",
        swap_ab=True,
    )
    whole += hopper("64x64x128:1x1:p 64x32x256:1x1:p 128x128x64")
    split = hopper(
        "128x8x128 128x16x64 128x16x128 128x32x128 128x64x64 128x128x64",
        swap_ab=True,
        decomposition="heuristic",
    )
    split += hopper("128x64x64:1x1 128x32x128", decomposition="heuristic")
    for problem in layers(FEW_ROWS, 10) + layers([512], 6) + batched()[4:7]:
        yield (
            problem,
            [
                *in_orders(near(whole, problem), problem, 1),
                *in_decompositions(near(split, problem), problem),
            ],
        )


def dense():
    whole = hopper(
        "128x256x64:2x1 128x128x64 128x208x64:2x1:p 64x128x64:1x2:p 64x64x128:1x1:p "
        "64x32x256:1x1:p 128x48x64:1x2 128x80x64:2x1 128x112x64 128x144x64:2x1 128x176x64:1x2 "
        "128x192x64:2x1 128x208x64:2x2 128x240x64:2x1 256x96x64:1x2 256x128x64:1x2 "
        "256x160x64:1x2 256x192x64:1x2 64x48x128:1x2:p 64x80x64:2x1:p 64x112x128:2x1:p "
        "64x160x64:4x1:p 64x224x64:2x1:p 128x96x64:1x1:p 128x160x64:1x2:p 128x192x64:2x1:p "
        "128x128x64:2x1 128x128x64:2x1:3 128x256x64:2x1:3 64x128x64:1x1:p:4 128x64x64:2x2"
    )
    split = hopper("128x256x64:2x1 128x64x64 128x128x64", decomposition="heuristic")
    for problem in layers([1, 16, 64, 128, 200, 256], 4) + layers(MANY_ROWS, 7) + batched():
        yield problem, [*in_orders(whole, problem), *in_decompositions(split, problem)]


def triton():
    draw, kernels = random.Random(0), {}
    while len(kernels) < 40:
        m, n = (draw.choice([16, 32, 64, 64, 128, 128, 256]) for _ in "mn")
        k, stages, warps = (
            draw.choice(c) for c in ([32, 64, 64, 128, 256], range(2, 7), [2, 4, 8])
        )
        if 2 * (m + n) * k * stages <= 232_448 and 4 <= m * n / (32 * warps) <= 128:
            kernel = cs.Config(kernel="triton", tile=(m, n, k), stages=stages, warps=warps)
            kernels[kernel] = draw.choice([4, 8, 16, 32])
    for tile, stages, warps in (
        ((128, 256, 64), 3, 8),
        ((128, 128, 64), 4, 4),
        ((64, 64, 256), 3, 4),
    ):
        kernels[cs.Config(kernel="triton", tile=tile, stages=stages, warps=warps)] = 8
    configs = [
        changed(kernel, functor=f"GroupedM{width}")
        for kernel, group in kernels.items()
        for width in (1, group)
    ]
    large = list(kernels)[-3:-1]
    configs += [changed(kernel, functor="GroupedM8", persistent=True) for kernel in large]
    configs += [changed(kernel, functor="Adaptive") for kernel in large]
    problems = layers(FEW_ROWS[::2], 5) + layers(MANY_ROWS, 4, most_flop=4e11) + batched()[::2]
    for problem in problems:
        yield problem, configs


def fp8():
    whole = hopper("64x16x256:1x1:p 64x32x128:2x1:p 128x16x128 64x64x256:1x1:p", swap_ab=True)
    whole += hopper(
        "128x256x128:2x1 128x128x128:2x1:p 128x192x128:1x2 256x128x128:2x1 64x256x128:2x1:p "
        "128x64x128 64x64x128:1x2:p 128x128x256:2x1 64x128x256:1x1:p"
    )
    split = hopper("128x16x256", swap_ab=True, decomposition="heuristic")
    for problem in layers(FEW_ROWS[::2], 6, FP8) + layers(MANY_ROWS, 4, FP8):
        yield (
            problem,
            [
                *in_orders(near(whole, problem), problem),
                *in_decompositions(near(split, problem), problem),
            ],
        )


def grouped():
    wide = hopper("128x256x64:2x1 128x128x64 128x192x64:1x2 64x128x128:1x1:p 128x128x64:2x1:p")
    wide += hopper("64x256x64:1x2:p 64x64x128:1x1:p") + hopper("128x128x64:2x1", swap_ab=True)
    narrow = hopper("128x16x128 128x32x64 128x64x64:2x1 64x16x256:1x1:p", swap_ab=True)
    wide_fp8 = hopper("128x256x128:2x1 64x128x128:1x2:p")
    narrow_fp8 = hopper("128x16x128", swap_ab=True)
    in_triton = [
        cs.Config(kernel="triton", tile=tile, stages=3, warps=warps, functor="GroupedM8")
        for tile, warps in (((16, 64, 128), 4), ((64, 128, 64), 4), ((128, 256, 64), 8))
    ]
    for types, always, for_few_rows, means in (
        (BF16, wide + in_triton, narrow, (2, 12, 40, 150, 600)),
        (FP8, wide_fp8, narrow_fp8, (4, 60, 400)),
    ):
        for problem in mixtures(types, means):
            kernels = always + for_few_rows if sum(problem.m) < 200 * problem.groups else always
            yield problem, list(in_orders(kernels, problem, 0))


def universal():
    sizes = [(128, 128, 32), (128, 256, 32), (256, 128, 64), (64, 64, 64), (64, 128, 32)]
    sizes += [(128, 64, 64), (32, 128, 64)]
    kernels = [cs.Config(kernel="gemm_universal", tile=tile) for tile in sizes]
    for problem in layers(FEW_ROWS[::2], 3) + layers(MANY_ROWS, 2, most_flop=5e11) + batched()[::3]:
        configs = [changed(k, functor=f) for k in kernels for f in ("Identity1", "Identity8")]
        configs += [changed(kernel, functor="StreamK") for kernel in kernels[::3]]
        if problem.batch == 1 and problem.m <= 1024:
            configs += [changed(k, functor="Identity1", split_k=s) for k in kernels for s in (2, 4)]
        yield problem, configs


def orders():
    """Every stock order beside plugins', on large problems and a few huge ones."""
    kernels = hopper("128x256x64:2x1 128x128x64 64x128x64:1x2:p")
    names = [*PLAIN_ORDERS, *BANDED_ORDERS, "Adaptive", "GroupedM8", "SnakeN16"]
    configs = [changed(kernel, functor=name) for kernel in kernels for name in names]
    for problem in layers(MANY_ROWS[3:], 3):
        yield problem, configs
    for m, n, k in HUGE:
        yield cs.GemmProblem(m=m, n=n, k=k, **BF16), configs[: 2 * len(names)]


STAGES = {s.__name__: s for s in (triton, swapped, dense, grouped, fp8, orders, universal)}


def contests(stage):
    found = []
    for problem, configs in STAGES[stage]():
        peers = [] if candidates.why_no_baseline(problem) else [candidates.BASELINE]
        found.append(candidates.ProfileCase(problem, [*map(candidates.candidate, configs), *peers]))
    # A stage that runs out of time has then still met every kind of problem.
    random.Random(0).shuffle(found)
    return found


def time_stage(folder, stage):
    """A kernel that crashes takes the process with it, so it is noted and then left out."""
    noted = folder / f"{stage}.crashed"
    crashed = noted.read_text().split() if noted.exists() else []
    rig = Runner(folder / f"{stage}.jsonl", None, False)
    wanted, failures = runs.only_built(contests(stage)), {}
    built = candidates.build_candidates(wanted, 90, None, False)
    for contest, kernels in zip(wanted, built, strict=True):
        kernels = [kernel for kernel in kernels if (kernel.build or kernel.functor) not in crashed]
        try:
            record = rig.recorder.time(contest.problem, kernels, rounds.Method())
        except rounds.GpuLostError as error:
            noted.write_text(" ".join([*crashed, error.built.build or error.built.functor]))
            sys.exit(str(error))
        failures |= {r.build: (r.failure, r.config) for r in record.results if r.failure}
    for failure, config in failures.values():
        print(failure[:200], config and config.model_dump(exclude_defaults=True))


def main(folder, seconds, stages):
    began = time.monotonic()

    def left():
        return max(0.01, began + seconds - time.monotonic())

    compilers = runs.Compilers()
    started = {stage: compilers.start(contests(stage)) for stage in stages}
    for stage in stages:
        runs.wait_for(started[stage], left() - 30)
        print(f"{stage}: built after {time.monotonic() - began:.0f} s", flush=True)
        for _ in range(3):
            try:
                command = [sys.executable, __file__, str(folder), "time", stage]
                if subprocess.run(command, timeout=min(left(), 120)).returncode == 0:
                    break
            except subprocess.TimeoutExpired:
                print(f"{stage}: out of time", flush=True)
                break
        file = folder / f"{stage}.jsonl"
        count = sum(len(r.timings()) for r in cs.read_profile(file)) if file.exists() else 0
        print(f"{stage}: {count:,} timings after {time.monotonic() - began:.0f} s", flush=True)
        if not count and stage in stages[:2]:
            break  # the fault is then not one stage's own
    compilers.stop()


if __name__ == "__main__":
    folder, seconds, *stages = sys.argv[1:]
    if seconds == "time":
        time_stage(Path(folder), *stages)
    else:
        main(Path(folder), float(seconds), stages or list(STAGES))
