"""Builds a seeded sample of what `choose` offers: python offered.py [--run OUT.jsonl] [KERNEL...]

With --run, on a Hopper GPU, those that the card can run also have their products checked.
"""

import argparse
import random

import cutlass_swizzle as cs
from cutlass_swizzle._profiler import candidates
from cutlass_swizzle._profiler.runner import Runner
from cutlass_swizzle._profiler.timer import Method

# The family, the card and how many.
SAMPLE = [
    ("sm90", "H100", 14),
    ("gemm_universal", "H100", 10),
    ("gemm_grouped", "H100", 2),
    ("triton", "H100", 24),
    ("sm100", "B200", 2),
    ("sm120", "RTX 5090", 1),
]
TYPES = [{"dtype": "f16"}, {"dtype": "bf16"}, {"dtype": "e4m3", "dtype_c": "bf16"}]
DEPTH = 200  # the draw is among this many of each search's best


def random_problem(draw, kernel):
    m = round(2 ** draw.uniform(0, 13))
    n, k = (64 * round(2 ** draw.uniform(2, 7)) for _ in "nk")
    types = TYPES[-1] if kernel == "sm120" else draw.choice(TYPES)
    kind = draw.choice(["dense", "dense", "batched", "grouped"])
    if kernel == "gemm_grouped" or (kind == "grouped" and kernel in ("sm90", "triton")):
        return cs.GroupedProblem(m=[m, 0, m // 3, 2 * m + 1], n=n, k=k, **types)
    return cs.GemmProblem(m=m, n=n, k=k, batch=3 if kind == "batched" else 1, **types)


def sample(kernel, card, count):
    draw, contests = random.Random(kernel), []
    for _ in range(count):
        problem = random_problem(draw, kernel)
        pick = draw.choice(cs.choose(problem, device=card, kernel=kernel, count=DEPTH))
        contests.append(candidates.ProfileCase(problem, [candidates.candidate(pick.config)]))
    return contests


def main(kernels, output):
    rig, failures = output and Runner(output, None, True), 0
    for kernel, card, count in SAMPLE:
        if kernels and kernel not in kernels:
            continue
        contests, arch = sample(kernel, card, count), cs.get_device(card).compute_capability
        built = candidates.build_candidates(contests, arch, None, True)
        outcomes, verb = [each for (each,) in built], "built"
        if rig and rig.arch == arch:
            records = rig.measure(contests, Method())
            outcomes, verb = [record.results[0] for record in records], "built and right"
        failed = [each for each in outcomes if each.failure]
        print(f"{kernel}: {count - len(failed)} of {count} {verb}", flush=True)
        for each in failed:
            print(" ", each.config.model_dump(exclude_defaults=True), each.failure[:400])
        failures += len(failed)
    return failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--run", metavar="OUT.jsonl")
    args = parser.parse_args()
    raise SystemExit(bool(main(args.kernels, args.run)))
