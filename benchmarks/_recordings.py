"""The timings in tests/data, as records, by card and by the set that they belong to."""

import sys

import cutlass_swizzle as cs
from cutlass_swizzle._profiler.records import Card, Record, Result

from ._common import DATA, read_lines

MODE = "burst"  # how every fitted timing was taken; a fit to two modes would be right for neither
KEPT_OUT = ("held_out",)  # never fitted to
SWEEPS = ("sm90", "sm90_fp8", "grouped", "triton")
H200 = Card(
    name="NVIDIA H200",
    driver="",
    sm_count=132,
    l2_bytes=60 * 2**20,
    compute_capability=90,
    check_flops=8e14,
)


def sweep(name):
    """For each shape of times_NAME.jsonl.gz, the problem and the seconds of each Config."""
    fp8 = {"dtype": "e4m3", "dtype_c": "bf16", "fast_accum": True}
    types = fp8 if "fp8" in name else {"dtype": "bf16"}
    kind = cs.GroupedProblem if name == "grouped" else cs.GemmProblem
    configs = {}
    for line in read_lines(DATA / f"times_{name}.jsonl.gz"):
        seconds = {}
        for kernel, orders in line["us"].items():
            if kernel in ("cublas", "torch"):
                continue
            for order, us in orders.items() if name != "triton" else [(None, orders)]:
                if (kernel, order) not in configs:
                    configs[kernel, order] = hopper(kernel, order) if order else triton(kernel)
                seconds[configs[kernel, order]] = us * 1e-6
        yield kind(m=line["m"], n=line["n"], k=line["k"], **types), seconds


def hopper(kernel, order):
    tile, cluster, *words = kernel.split(":")
    functor, _, splits = order.partition("/")
    return cs.Config(
        tile=tile.split("x"),
        cluster=cluster.split("x"),
        functor=functor,
        mainloop="pingpong" if "pingpong" in words else "cooperative",
        decomposition="heuristic" if "streamk" in words else None,
        split_k=int(splits or 1),
    )


def triton(kernel):
    tile, stages, warps, group = kernel.split(":")
    return cs.Config(
        kernel="triton",
        tile=tile.split("x"),
        stages=stages,
        warps=warps,
        functor=f"GroupedM{group}",
    )


def as_record(problem, seconds):
    """The sweeps are of CUTLASS 4.2, where a grouped kernel's swizzle does nothing."""
    timings = list(seconds.items())
    if isinstance(problem, cs.GroupedProblem):
        timings = [(c.model_copy(update={"functor": f"{c.functor[:-1]}1"}), t) for c, t in timings]
    results = [
        Result(functor=config.functor, build="", config=config, seconds=(time,))
        for config, time in timings
    ]
    return Record(mode="burst", card=H200, problem=problem, results=results)


def all_sets():
    """(card, name, records) of all that the shipped constants are fitted to."""
    for name in SWEEPS:
        yield "H200", name, [as_record(*each) for each in sweep(name)]
    for file in sorted(DATA.glob("h[12]00_*.jsonl.gz")):
        card, name = file.name.removesuffix(".jsonl.gz").split("_", 1)
        if name not in (*KEPT_OUT, "native"):  # which `native_fit` fits by itself
            records = [r for r in cs.read_profile(file) if not r.slowed and r.mode != "sustained"]
            if other := {record.mode for record in records} - {MODE, "dram"}:
                sys.exit(f"{file.name} holds {other.pop()} timings, and the fit is to {MODE} ones.")
            yield card.upper(), name, records
