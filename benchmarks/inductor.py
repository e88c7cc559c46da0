"""Inductor's max-autotune with `shortlist`, beside the stock search."""

import functools
import json
import os
import time
from pathlib import Path
from statistics import geometric_mean

from ._common import DATA, mean_and_worst, microseconds, print_table, read_lines, require_close

# The op, whether the persistent TMA templates are on, and M, N, K and the batch.
CASES = [
    ("mm", False, 24, 4608, 3584),
    ("addmm", True, 1500, 2880, 4096),
    ("bmm", False, 1024, 1024, 128, 24),
    ("mm", False, 400, 11008, 2048),
    ("mm, GELU", False, 6000, 6912, 1152),
    ("addmm", False, 96, 12288, 3072),
    ("scaled_mm", False, 1500, 4608, 3584),
    ("mm", True, 6000, 4608, 3584),
    ("addmm", False, 400, 1152, 6912),
    ("bmm", False, 96, 1536, 2048, 40),
    ("mm, GELU", False, 96, 11008, 2048),
    ("mm", False, 1500, 12288, 3072),
]
BOTH, ALONE = ({"max_autotune_gemm_backends": each} for each in ("ATEN,TRITON", "TRITON"))
# Whether it is shortlisted, and its other options.
VARIANTS = {
    "stock": (False, BOTH),
    "shortlist": (True, BOTH),
    "stock, Triton alone": (False, ALONE),
    "shortlist, Triton alone": (True, ALONE),
    "exhaustive shortlist, Triton alone": (
        True,
        ALONE | {"max_autotune_gemm_search_space": "EXHAUSTIVE"},
    ),
}


def problem_of(torch, op, m, n, k, batch=1):
    """A function and its arguments."""
    F = torch.nn.functional
    randn = functools.partial(torch.randn, dtype=torch.bfloat16, device="cuda")
    if op == "bmm":
        return (lambda a, b: a @ b), (randn(batch, m, k), randn(batch, k, n))
    x, weights, bias = randn(m, k), randn(n, k) / k**0.5, randn(n)
    if op == "scaled_mm":
        x, weights = (each.to(torch.float8_e4m3fn) for each in (x, randn(n, k)))
        scales = torch.rand(m, 1, device="cuda"), torch.rand(1, n, device="cuda")
        scaled = functools.partial(torch._scaled_mm, out_dtype=torch.bfloat16, use_fast_accum=True)
        return (lambda x, w, rows, cols: scaled(x, w.T, rows, cols)), (x, weights, *scales)
    return {
        "mm": ((lambda x, w: F.linear(x, w)), (x, weights)),
        "addmm": ((lambda x, w, b: F.linear(x, w, b)), (x, weights, bias)),
        "mm, GELU": ((lambda x, w: F.gelu(F.linear(x, w))), (x, weights)),
    }[op]


def compiled(torch, function, arguments, is_shortlisted, options):
    """The compiled function, and the seconds to its first result with empty caches."""
    from cutlass_swizzle_inductor import shortlist
    from torch._inductor.utils import fresh_cache

    options = torch._inductor.list_mode_options("max-autotune-no-cudagraphs") | options
    with fresh_cache():
        began = time.perf_counter()
        if is_shortlisted:
            options["inductor_choices_class"] = shortlist()
        kernel = torch.compile(function, options=options, dynamic=False, fullgraph=True)
        result = kernel(*arguments)
        torch.cuda.synchronize()
        seconds = time.perf_counter() - began
    require_close(result, function(*arguments))
    return kernel, round(seconds, 2)


def measure(torch, case, variants):
    op, tma, *sizes = case
    torch.compiler.reset()
    function, arguments = problem_of(torch, op, *sizes)
    kernels, seconds = {"eager": function}, {}
    for name, (is_shortlisted, options) in variants:
        options = options | {"triton.enable_persistent_tma_matmul": tma}
        kernels[name], seconds[name] = compiled(torch, function, arguments, is_shortlisted, options)
    machine = {"card": torch.cuda.get_device_name(), "cores": len(os.sched_getaffinity(0))}
    return machine | {"case": case, "seconds": seconds, "us": microseconds(kernels, *arguments)}


def run(output: Path):
    """Compiles and times each case, and adds it to OUTPUT."""
    import torch
    from torch._inductor.async_compile import AsyncCompile
    from torch._inductor.runtime.compile_tasks import _set_triton_ptxas_path

    # Inductor's workers use PyTorch's ptxas. A parent that uses Triton's misses their cache and
    # compiles every candidate again, one by one, which would flatter the shortlist.
    _set_triton_ptxas_path()
    AsyncCompile.wait_pool_ready()
    compiled(torch, *problem_of(torch, "mm, GELU", 16, 16, 16), *VARIANTS["stock"])  # warms up
    with output.open("a", buffering=1) as out:
        for number, case in enumerate(CASES):
            variants = list(VARIANTS.items())[:: -1 if number % 2 else 1]
            print(json.dumps(measure(torch, case, variants)), file=out)
    report(output)


def report(results: Path = DATA / "autotune_inductor.jsonl.gz"):
    """Prints the table."""
    lines = read_lines(results)

    def row(ours):
        stock = "stock, Triton alone" if "alone" in ours else "stock"
        gains = [line["seconds"][stock] / line["seconds"][ours] for line in lines]
        return (
            ours,
            *(f"{sum(line['seconds'][name] for line in lines):.0f}" for name in (ours, stock)),
            f"{geometric_mean(gains):.1f} ({min(gains):.1f})",
            mean_and_worst((line["us"][ours] / line["us"][stock] for line in lines), 3),
        )

    rows = (row(name) for name, (is_shortlisted, _) in VARIANTS.items() if is_shortlisted)
    print_table(["Search", "Seconds", "Stock's", "Times shorter", "Run time / stock's"], rows)


ACTIONS = [report, run]
