"""Tile orders in a fixed kernel: which to pick, what an emitted one costs, and DRAM estimates."""

from collections import defaultdict
from pathlib import Path

import numpy as np

import cutlass_swizzle as cs

from ._common import DATA, by_kernel, mean_and_worst, print_table, profile_orders

STORED = DATA / "h200_held_out.jsonl.gz"
NARROW = DATA / "narrow_held_out.jsonl.gz"  # one more kernel, on the large shapes
LARGE_SHAPES = 48  # a kernel's records hold these first, and then the small shapes
STOCK = ["Identity1", "Identity2", "Identity4", "Identity8", "Horizontal", "StreamK"]
STOCK += [f"Sm90Along{axis}{size}" for axis in "MN" for size in (1, 2, 4, 8)]
TWINS = {"GroupedN8": "Identity8", "GroupedM8": "Sm90AlongN8"}


def values(record):
    """By functor. Of one that was measured twice, the first."""
    return {each.functor: each.dram_read_bytes or each.median for each in reversed(record.results)}


def options_of(record):
    """The arguments with which `schedule` and `recommend` model a record's kernel."""
    kernel = record.kernel
    options = {"kernel": kernel.family, "mainloop": "pingpong" if kernel.pingpong else None}
    options |= {"occupancy": record.occupancy, "device": record.card.name}
    return options | kernel.model_dump(include={"tile", "cluster", "split_k", "persistent"})


def plan(name, record):
    return cs.schedule(name, record.problem, **options_of(record))


def usual(record, swizzle):
    """CUTLASS's C++ default with that swizzle, by the name that it was measured under."""
    if record.kernel.family != "sm90":
        return f"Identity{swizzle}"
    along_n, *_ = plan(f"Sm90Heuristic{swizzle}", record)._model.walk.order.bands()
    return f"Sm90Along{'N' if along_n else 'M'}{swizzle}"


def picks(kernels, library):
    def losses(record):
        times, kernel = values(record), record.kernel
        among = [name for name in STOCK if name in times]
        ours = cs.recommend(record.problem, among=among, **options_of(record))[0].functor
        problem, is_3x = record.problem.model_dump(), kernel.family == "sm90"
        theirs = library.pick(problem, kernel.tile, kernel.cluster, is_3x)
        fastest = min(map(times.get, among))
        return [times[it] / fastest for it in (ours, theirs, usual(record, 1), usual(record, 8))]

    for name, records in kernels.items():
        yield name, *map(mean_and_worst, zip(*map(losses, records[:LARGE_SHAPES]), strict=True))
    for family in ("gemm_universal", "sm90"):
        small = (it for own in kernels.values() for it in own[LARGE_SHAPES:])
        columns = zip(*(losses(it) for it in small if it.kernel.family == family), strict=True)
        yield f"Small shapes, every `{family}` kernel", *map(mean_and_worst, columns)


def emitted_costs(kernels):
    ratios = defaultdict(list)
    for name, records in kernels.items():
        for record in records[:LARGE_SHAPES]:
            times = values(record)
            for emitted in TWINS.keys() & times:
                if np.array_equal(*(plan(it, record).work() for it in (emitted, TWINS[emitted]))):
                    ratios[name].append(times[emitted] / times[TWINS[emitted]])
    return [(name, len(own), mean_and_worst(own)) for name, own in ratios.items()]


def report(results: Path = STORED):
    """Prints the tables. The H100's times are in tests/data/h100_held_out.jsonl.gz."""
    from ._nvmmh import Heuristics

    records = cs.read_profile(results)
    kernels = by_kernel(record for record in records if record.mode != "dram")
    library = Heuristics(cs.get_device(records[0].card.name).name)
    headings = ["Kernel", "`recommend`", "nvMatmulHeuristics", "Default", "Swizzle 8"]
    narrow = by_kernel(cs.read_profile(NARROW)) if results == STORED else {}
    print_table(headings, picks(kernels | narrow, library))
    print_table(["Kernel", "Shapes", "Emitted / stock"], emitted_costs(kernels))
    if errors := [
        abs(cs.estimate(plan(name, record)).dram_read_bytes / counted - 1)
        for record in records
        if record.mode == "dram"
        for name, counted in values(record).items()
    ]:
        median, large = np.percentile(errors, [50, 90])
        print(f"`dram_read_bytes` errs by {median:.1%}, and {large:.1%} at the 90th percentile,")
        print(f"over {len(errors):,} launches.")


def run(output: Path, *, mode="graph", dram=False):
    """Measures the stored kernels, orders and shapes again. --dram also counts DRAM reads."""
    for records in by_kernel(it for it in cs.read_profile(STORED) if it.mode != "dram").values():
        problems, orders = [each.problem for each in records], list(values(records[0]))
        profile_orders(problems, orders, records[0].kernel, output, mode, dram)


ACTIONS = [report, run]
