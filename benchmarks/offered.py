"""Whether a seeded sample of what `choose` offers builds, and gives the right product."""

import random
from pathlib import Path

import cutlass_swizzle as cs

from ._common import print_table, profile_each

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
    draw = random.Random(kernel)
    for _ in range(count):
        problem = random_problem(draw, kernel)
        pick = draw.choice(cs.choose(problem, device=card, kernel=kernel, count=DEPTH))
        yield problem, [pick.config]


def build(*kernels):
    """Compiles the sample, or that of the named families. Needs no GPU."""
    for kernel, card, count in SAMPLE:
        if kernel in kernels or not kernels:
            for case in sample(kernel, card, count):
                cs.profile(*case, build_only=True, arch=cs.get_device(card).compute_capability)
            print(f"{kernel}: all {count} built", flush=True)


def run(output: Path, *, card="H100"):
    """Builds that card's part of the sample, and checks its products."""
    cases = [case for part in SAMPLE if part[1] == card for case in sample(*part)]
    results = [record.results[0] for record in profile_each(cases, output)]
    failures = [(each.config, " ".join(each.failure.split())) for each in results if each.failure]
    print(f"{len(results) - len(failures)} of {len(results)} gave the right product.\n")
    if failures:
        print_table(["Kernel", "Failure"], failures)
        raise SystemExit(1)


ACTIONS = [build, run]
