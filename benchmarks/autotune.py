"""Triton's autotuner with `shortlist`, beside its full sweep."""

import contextlib
import functools
import itertools
import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean, mean

import torch
import triton
import triton.language as tl
from triton.runtime.errors import OutOfResources

from ._common import DATA, mean_and_worst, microseconds, print_table, read_lines, require_close

# N and K of layers that no fitted timing has, and that the rule was not tuned on.
LAYERS = [(5376, 21504), (12288, 3072), (4608, 3584), (2880, 4096), (11008, 2048), (1152, 6912)]
TOKENS = [1, 24, 96, 400, 1500, 6000]
# Each six in a row run from skinny to large. The first six get a full sweep.
SHAPES = [(m, *LAYERS[(at + turn) % 6]) for turn in range(6) for at, m in enumerate(TOKENS)]
SWEPT = SHAPES[:6]
COUNTS = (4, 6, 8)
CONFIGS = {
    f"{m}x{n}x{k}:{stages}:{warps}:8": triton.Config(
        {"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k, "GROUP_M": 8}, warps, stages
    )
    for m, n, k, stages, warps in itertools.product(
        (16, 32, 64, 128), (32, 64, 128, 256), (64, 128), (3, 4), (4, 8)
    )
}
FINALISTS = 4


@triton.jit(do_not_specialize=["M"])
def matmul(
    a,
    b,
    c,
    M,
    N,
    K,
    b_down,
    b_across,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    GROUP_M: tl.constexpr,
):
    in_band = GROUP_M * tl.cdiv(N, BLOCK_N)
    top = tl.program_id(0) // in_band * GROUP_M
    height = min(tl.cdiv(M, BLOCK_M) - top, GROUP_M)
    place = tl.program_id(0) % in_band
    i = (top + place % height) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    j = place // height * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    step = tl.arange(0, BLOCK_K)
    a += i % M * K + step[None, :]
    b += j % N * b_across + step[:, None] * b_down
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for done in range(0, K, BLOCK_K):
        left = tl.load(a, step[None, :] < K - done, 0.0)
        right = tl.load(b, step[:, None] < K - done, 0.0)
        total = tl.dot(left, right, total)
        a += BLOCK_K
        b += BLOCK_K * b_down
    tl.store(c + i * N + j, total.to(c.dtype.element_ty), (i < M) & (j < N))


@triton.jit
def nothing(a):
    pass


def arguments_for(m, n, k):
    """B is a linear layer's weights."""
    sizes = ((m, k), (n, k), (m, n))
    a, weights, c = (torch.randn(size, dtype=torch.bfloat16, device="cuda") for size in sizes)
    return a, weights.T, c, m, n, k, *weights.T.stride()


def grid(meta):
    return (triton.cdiv(meta["M"], meta["BLOCK_M"]) * triton.cdiv(meta["N"], meta["BLOCK_N"]),)


def tune(how, count, shapes, cache):
    """In a new process with an empty cache. The adapter's import is timed too."""
    os.environ["TRITON_CACHE_DIR"] = cache
    names, in_timer = {config: name for name, config in CONFIGS.items()}, []

    def bench(call, quantiles):
        call()  # compiles it
        began = time.perf_counter()
        times = triton.testing.do_bench(call, quantiles=quantiles)
        in_timer.append(time.perf_counter() - began)
        return times

    nothing[(1,)](torch.empty(1, device="cuda"))  # Triton builds its driver and hashes itself
    kernel, lines = None, []
    for shape in shapes:
        arguments = arguments_for(*shape)
        in_timer.clear()
        began = time.perf_counter()
        if kernel is None:
            options = {"key": ["M", "N", "K"], "do_bench": bench}
            if how != "full":
                from cutlass_swizzle_autotune import shortlist

                options["prune_configs_by"] = shortlist(count)
            kernel = triton.autotune(list(names), **options)(matmul)
        kernel[grid](*arguments)
        torch.cuda.synchronize()
        line = {"how": how, "count": count, "shape": shape, "seconds": time.perf_counter() - began}
        require_close(arguments[2], arguments[0] @ arguments[1])
        tried, winner = [names[each] for each in kernel.configs_timings], names[kernel.best_config]
        lines.append(line | {"in_timer": sum(in_timer), "tried": tried, "winner": winner})
    return lines


def compare(tuned, shape):
    """Times every configuration, and then the winners again beside the fastest few."""
    a, b, *rest = arguments_for(*shape)
    launches = {}
    for name, config in CONFIGS.items():
        with contextlib.suppress(OutOfResources):
            launch = functools.partial(launch_with, config, rest)
            launch(a, b)
            launches[name] = launch
    us = microseconds(launches, a, b, seconds=None)
    winners = [line["winner"] for line in tuned if line["shape"] == shape]
    finalists = [*winners, *sorted(us, key=us.get)[:FINALISTS]]
    again = microseconds({name: launches[name] for name in finalists}, a, b)
    card = torch.cuda.get_device_name()
    return {"how": "compare", "card": card, "shape": shape, "us": us, "again": again}


def launch_with(config, rest, a, b):
    matmul[grid](a, b, *rest, **config.all_kwargs())


def run(output: Path):
    """Tunes in one new process after another. Each of the six full sweeps takes over a minute."""
    jobs = [("full", len(CONFIGS), [shape]) for shape in SWEPT] + [("many", 6, SHAPES)]
    jobs += [("first", count, [shape]) for shape in SWEPT for count in COUNTS]
    with tempfile.TemporaryDirectory() as caches, output.open("x", buffering=1) as out:
        tuned = []
        for at, job in enumerate(jobs):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                tuned += process.submit(tune, *job, f"{caches}/{at}").result()
        out.writelines(f"{json.dumps(line)}\n" for line in tuned)
        os.environ["TRITON_CACHE_DIR"] = f"{caches}/0"
        out.writelines(f"{json.dumps(compare(tuned, shape))}\n" for shape in SHAPES)
    report(output)


def report(results: Path = DATA / "autotune_triton.jsonl.gz"):
    """Prints the tables."""
    lines = read_lines(results)

    def by_shape(how, **fields):
        wanted = ({"how": how} | fields).items()
        return {tuple(line["shape"]): line for line in lines if wanted <= line.items()}

    full, many, compared = map(by_shape, ("full", "many", "compare"))
    first, timer = (mean(line[key] for line in full.values()) for key in ("seconds", "in_timer"))

    def behind(line, baseline=None):
        """Its winner's time over the baseline's winner's, or over the fastest finalist's."""
        us = compared[tuple(line["shape"])]["again"]
        return us[line["winner"]] / (us[baseline["winner"]] if baseline else min(us.values()))

    def first_shape(count):
        pairs = [(line, full[shape]) for shape, line in by_shape("first", count=count).items()]
        gains = [whole["seconds"] / ours["seconds"] for ours, whole in pairs]
        seconds = mean(ours["seconds"] for ours, _ in pairs)
        loss = mean_and_worst((behind(*pair) for pair in pairs), 3)
        return count, f"{seconds:.1f}", f"{geometric_mean(gains):.1f} ({min(gains):.1f})", loss

    def many_shapes(count):
        own = list(many.values())[:count]
        # A full sweep compiles for the first shape. For each other shape, only its timer runs.
        ours, whole = sum(line["seconds"] for line in own), first + (count - 1) * timer
        compiled = len({name for line in own for name in line["tried"]})
        loss = mean_and_worst(map(behind, own), 3)
        return count, compiled, f"{ours:.0f}", f"{whole:.0f}", f"{whole / ours:.1f}", loss

    rows = [("All 128", f"{first:.1f}", "", ""), *map(first_shape, COUNTS)]
    print_table(["`count`", "Seconds", "Times shorter", "Winner / full sweep's"], rows)
    headings = ["Shapes", "Kernels compiled", "Seconds", "Full sweep", "Times shorter"]
    print_table([*headings, "Winner / fastest"], map(many_shapes, (len(full), len(many))))


ACTIONS = [report, run]
