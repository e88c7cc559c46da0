"""`CacheAware` beside each shape's best stock order, on shapes that its rule was not tuned on."""

from collections import defaultdict
from pathlib import Path

import cutlass_swizzle as cs

from ._common import DATA, by_kernel, mean_and_worst, print_table, profile_orders

STORED = DATA / "cache_aware.jsonl.gz"
STOCK = {
    "sm90": [f"Sm90Along{axis}{width}" for axis in "MN" for width in (1, 2, 4, 8)],
    "gemm_universal": ["Identity1", "Identity2", "Identity4", "Identity8", "Horizontal"],
    "triton": [f"GroupedM{width}" for width in (1, 2, 4, 8, 16, 32)],
}


def row(name, records):
    ratios = []
    for record in records:
        best, default, adaptive, ours, again = (result.median for result in record.results[:5])
        ratios.append((ours / best, adaptive / best, default / best, again / ours))
    ours, *others = map(mean_and_worst, zip(*ratios, strict=True))
    return name, ours, sum(first > 1.05 for first, *_ in ratios), *others


def report(results: Path = STORED):
    """Prints the table."""
    headings = ["Kernel", "`CacheAware`", "Shapes past 1.05", "`Adaptive`", "Default", "Noise"]
    print_table(headings, (row(*each) for each in by_kernel(cs.read_profile(results)).items()))


def run(output: Path, *, mode="graph"):
    """Measures the stored kernels and shapes again."""
    for records in by_kernel(cs.read_profile(STORED)).values():
        kernel, problems = records[0].kernel, [record.problem for record in records]
        # Picking the best stock order in the rounds that score it would favour it by their noise.
        wins = defaultdict(list)
        for record in profile_orders(problems, STOCK[kernel.family], kernel, None, mode):
            wins[min(record.results, key=lambda each: each.median).functor].append(record.problem)
        others = [result.functor for result in records[0].results[1:]]
        for best, won in wins.items():
            profile_orders(won, [best, *others], kernel, output, mode)
    report(output)


ACTIONS = [report, run]
