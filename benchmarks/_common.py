"""What the cases share: stored results, Markdown tables, and ways to measure."""

import fileinput
import json
import sys
from pathlib import Path
from statistics import geometric_mean

import cutlass_swizzle as cs
from cutlass_swizzle._profiler.baseline import why_no_baseline
from cutlass_swizzle._profiler.candidates import BASELINE, ProfileCase, candidate
from cutlass_swizzle._profiler.runner import Runner
from cutlass_swizzle._profiler.timer import Method

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"


def read_lines(path):
    """JSON Lines, plain or .gz."""
    with fileinput.input(path, openhook=fileinput.hook_compressed) as file:
        return list(map(json.loads, file))


def print_table(headings, rows):
    """Rows appear as they are computed."""
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def mean_and_worst(ratios, digits=2):
    ratios = list(ratios)
    return f"{geometric_mean(ratios):.3f} ({max(ratios):.{digits}f})"


def profile_each(cases, output, *, mode="graph", seconds=None, dram=False):
    """`cs.profile`, with a list of `Config`s for each problem. cuBLAS comes last, if it can run."""
    cases = [
        ProfileCase(
            problem, [*map(candidate, configs), *[BASELINE] * (not why_no_baseline(problem))]
        )
        for problem, configs in cases
    ]
    runner = Runner(output, cache=None, progress=True)
    return at_full_speed(runner.measure(cases, Method(mode=mode, seconds=seconds), dram=dram))


def profile_orders(problems, orders, kernel, output, mode, dram=False):
    """`cs.profile` of functors in the `kernel` of a stored record."""
    options = kernel.model_dump(exclude={"family"}) | {"kernel": kernel.family, "dram": dram}
    options |= {"burst": mode == "burst", "sustained": mode == "sustained"}
    return at_full_speed(cs.profile(problems, orders, output=output, seconds=0.01, **options))


def by_kernel(records):
    """Records of functors, by a name for their kernel."""
    found = {}
    for record in records:
        kernel, cluster = record.kernel, "x".join(map(str, record.kernel.cluster))
        parts = [f"`{kernel.family}` {'x'.join(map(str, kernel.tile))}", record.problem.dtype]
        parts += [cluster] * (cluster != "1x1") + ["ping-pong"] * kernel.pingpong
        found.setdefault(", ".join(parts), []).append(record)
    return found


def at_full_speed(records):
    if slowed := [record.card for record in records if record.slowed]:
        sys.exit(f"The card is slowed, which hides how kernels differ: {slowed[0]}")
    return records


def microseconds(kernels, *operands, **options):
    """The median of each, by `cs.time_kernels`."""
    times = cs.time_kernels(kernels, *operands, **options)
    return {name: round(1e6 * each.median, 2) for name, each in times.items()}


def require_close(result, expected, what="The product"):
    error = (result.float() - expected.float()).norm() / expected.float().norm()
    if not error < 0.01:
        sys.exit(f"{what} is wrong, by {error:.3g} of its norm.")
