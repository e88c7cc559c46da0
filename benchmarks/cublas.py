"""`choose`'s first pick beside cuBLAS and nvMatmulHeuristics' first pick, on an H100."""

import json
import random
from pathlib import Path

import cutlass_swizzle as cs

from ._common import DATA, mean_and_worst, print_table, profile_each

# N and K of linear layers in open language models. No recording that was fitted has any of them.
LAYERS = [
    (12288, 4096),
    (22016, 4096),
    (4096, 11008),
    (15360, 5120),
    (6912, 2560),
    (4608, 3584),
    (3584, 3584),
    (9216, 3072),
    (16384, 3072),
    (2560, 9728),
    (2880, 2880),
    (11264, 2048),
    (17920, 1536),
    (1536, 8960),
    (7168, 5120),
    (5120, 17408),
    (32000, 4096),
    (2304, 9216),
]
ROWS = [1, 2, 8, 16, 32, 64, 128, 256, 384, 512, 1000, 1024, 2048, 4096, 8192, 16384]
BANDS = {"1 to 64": (1, 64), "128 to 512": (65, 512), "Over 512": (513, 2**31), "All": (1, 2**31)}


def shapes():
    draw = random.Random(0)
    return [
        cs.GemmProblem(m=m, n=n, k=k, dtype="bf16") for m in ROWS for n, k in draw.sample(LAYERS, 4)
    ]


def report(results: Path = DATA / "cublas.jsonl.gz"):
    """Prints the table."""
    records = cs.read_profile(results)

    def row(name, fewest, most):
        own = [record for record in records if fewest <= record.problem.m <= most]
        times = [[result.median for result in record.results] for record in own]
        ratios = [(ours / cublas, nvmmh / cublas, ours / nvmmh) for ours, nvmmh, cublas in times]
        return name, len(own), *map(mean_and_worst, zip(*ratios, strict=True))

    print(f"{records[0].card.name}, {records[0].mode}\n")
    headings = ["`choose` / cuBLAS", "nvMatmulHeuristics / cuBLAS", "`choose` / nvMatmulHeuristics"]
    print_table(["M", "Shapes", *headings], (row(name, *band) for name, band in BANDS.items()))


def plan(file: Path):
    """Writes the two picks for each shape. Needs nvidia-matmul-heuristics, and no GPU."""
    from ._nvmmh import Search

    search = Search()
    picks = [(it, cs.choose(it, device="H100")[0].config, search.pick(it)) for it in shapes()]
    file.write_text(json.dumps([[each.model_dump() for each in row] for row in picks]))


def run(plan: Path, output: Path, *, mode="graph"):
    """Builds and times the picks of a plan."""
    cases = [
        (cs.GemmProblem(**problem), [cs.Config(**each) for each in configs])
        for problem, *configs in json.loads(plan.read_text())
    ]
    profile_each(cases, output, mode=mode, seconds=0.02)
    report(output)


ACTIONS = [report, plan, run]
