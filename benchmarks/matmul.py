"""`matmul` beside PyTorch and DeepGEMM, on real models' layers, in CUDA graphs.

Each is called as a user calls it, with no tuning. M is random in its logarithm.
"""

import functools
import importlib.util
import json
import math
import random
from pathlib import Path

import cutlass_swizzle as cs
from cutlass_swizzle._profiler.baseline import why_no_baseline

from ._common import DATA, mean_and_worst, microseconds, print_table, read_lines, require_close
from ._layers import EXPERTS, GATED, LAYERS

RESULTS = DATA / "matmul_times.jsonl.gz"
# Each kind of GEMM, its layers, and how many shapes are drawn.
KINDS = {
    "forward": (LAYERS, 112),
    "gradients": (LAYERS, 24),
    "batched": ([(128, 512), (512, 128), (1024, 1024), (2048, 128), (4096, 1024)], 12),
    "block scales": ([it for it in LAYERS if it[0] % 128 == it[1] % 128 == 0], 40),
    "tensor scales": (LAYERS, 20),
    "row scales": (LAYERS, 20),
    "SwiGLU": (GATED, 20),
    "bias": (LAYERS, 16),
    "residual": (LAYERS, 16),
    "groups": (EXPERTS, 16),
    "scaled groups": (EXPERTS, 16),
}


def shapes(kind):
    layers, count = KINDS[kind]
    rng, most = (
        random.Random(kind),
        512 if "groups" in kind else 2048 if kind == "batched" else 16384,
    )
    ms = [round(most ** ((at + rng.random()) / count)) for at in range(count)]
    rng.shuffle(ms)
    return [(m, *layer) for m, layer in zip(ms, rng.sample(layers * count, count), strict=True)]


@functools.cache
def _libraries():
    import torch

    has_deep_gemm = importlib.util.find_spec("deep_gemm")
    return torch, has_deep_gemm and importlib.import_module("deep_gemm")


def normal(*shape, dtype="bfloat16"):
    torch, _ = _libraries()
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16).to(getattr(torch, dtype))


def scales(*shape):
    return normal(*shape).abs().float() / 8 + 0.01


def into(out, function):
    """For a library that returns nothing."""
    return lambda *operands: (function(*operands, out), out)[1]


def dense(kind, m, n, k):
    """Kernels by name, and their operands."""
    torch, deep_gemm = _libraries()
    x, w = normal(m, k), normal(n, k)
    if kind == "batched":
        return {"ours": cs.matmul, "cuBLAS": torch.matmul}, normal(16, m, k), normal(16, n, k).mT
    if kind == "gradients":
        operands = (normal(m, n), w) if m % 2 else (normal(m, n).T, x)
        return {"ours": cs.matmul, "cuBLAS": torch.matmul}, *operands
    if kind in ("bias", "residual"):
        added = normal(n) if kind == "bias" else normal(m, n)
        kernels = {
            "ours": lambda a, b, c: cs.matmul(a, b, **{kind: c}),
            "cuBLAS": lambda a, b, c: torch.addmm(c, a, b),
        }
        return kernels, x, w.T, added
    if kind == "SwiGLU":
        return (
            {
                "ours": functools.partial(cs.matmul, activation="swiglu"),
                "cuBLAS": lambda a, b: _gate()(a @ b),
            },
            x,
            w.T,
        )
    kernels = {
        "ours": cs.matmul,
        "cuBLAS": torch.matmul,
        "invariant": functools.partial(cs.matmul, batch_invariant=True),
    }
    if deep_gemm:
        kernels["DeepGEMM"] = into(
            normal(m, n), lambda a, b, out: deep_gemm.bf16_gemm_nt(a, b.T, out)
        )
    return kernels, x, w.T


@functools.cache
def _gate():
    torch, _ = _libraries()
    return torch.compile(
        lambda y: torch.nn.functional.silu(y.chunk(2, -1)[0]) * y.chunk(2, -1)[1], dynamic=True
    )


def scaled(kind, m, n, k):
    """Scales lie as each library wants them, so none pays for a pass over them."""
    torch, deep_gemm = _libraries()
    x, w, kernels = normal(m, k, dtype="float8_e4m3fn"), normal(n, k, dtype="float8_e4m3fn"), {}
    sa, sb = (scales(m, 1), scales(1, n)) if kind == "row scales" else (scales(), scales())
    if kind == "block scales":
        sa, sb = scales(k // 128, -(-m // 4) * 4).T[:m], scales(n // 128, k // 128).T
    kernels["ours"] = functools.partial(cs.matmul, scale_a=sa, scale_b=sb)
    theirs = functools.partial(torch._scaled_mm, scale_a=sa, scale_b=sb, out_dtype=torch.bfloat16)
    problem = cs.GemmProblem(m=m, n=n, k=k, dtype="e4m3", scaling=kind.split()[0])
    if not why_no_baseline(problem):
        kernels["cuBLAS"] = theirs
    if deep_gemm and kind == "block scales":
        kernels["DeepGEMM"] = into(
            normal(m, n), lambda a, b, out: deep_gemm.fp8_gemm_nt((a, sa), (b.T, sb.T), out)
        )
    return kernels, x, w.T


def grouped(kind, rows, groups, n, k):
    """`rows` is the mean of a skewed routing."""
    (torch, deep_gemm), rng = _libraries(), random.Random(rows)
    weights = [rng.lognormvariate(0, 1) for _ in range(groups)]
    counts = torch.bincount(
        torch.tensor(rng.choices(range(groups), weights, k=rows * groups)), minlength=groups
    )
    offsets, m = counts.cumsum(0).int().cuda(), rows * groups
    if kind == "groups":
        kernels = {
            "ours": lambda a, b: cs.grouped_matmul(a, b, offsets),
            "cuBLAS": lambda a, b: torch._grouped_mm(a, b, offsets),
        }
        return kernels, normal(m, k), normal(groups, n, k).mT
    padded = (counts + 127) // 128 * 128
    sa, sb = scales(k // 128, int(padded.sum())).T, scales(groups, n // 128, k // 128)
    kernels = {
        "ours": lambda a, b: cs.grouped_matmul(a[:m], b, offsets, scale_a=sa[:m], scale_b=sb.mT)
    }
    if deep_gemm:
        owner = torch.arange(groups).repeat_interleave(padded).int().cuda()
        multiply = deep_gemm.m_grouped_fp8_gemm_nt_contiguous
        kernels["DeepGEMM"] = into(
            normal(len(owner), n), lambda a, b, out: multiply((a, sa), (b.mT, sb), out, owner)
        )
    return (
        kernels,
        normal(len(sa), k, dtype="float8_e4m3fn"),
        normal(groups, n, k, dtype="float8_e4m3fn").mT,
    )


def prepared(kind, shape):
    return (grouped if "groups" in kind else scaled if "scales" in kind else dense)(kind, *shape)


def compile_ahead(part: int = 0, parts: int = 1):
    """Calls each kernel once. Several of these side by side fill the libraries' caches sooner."""
    for kind, shape in [(it, size) for it in KINDS for size in shapes(it)][part::parts]:
        kernels, *operands = prepared(kind, shape)
        for kernel in kernels.values():
            kernel(*operands)


def run(output: Path, *kinds):
    """Measures the kinds that are named, or all."""
    torch, _ = _libraries()
    small, card = torch.zeros(4096, device="cuda"), torch.cuda.get_device_name()
    for kind, shape in ((it, size) for it in kinds or KINDS for size in shapes(it)):
        kernels, *operands = prepared(kind, shape)
        for name in kernels.keys() - {"ours"} if kind != "scaled groups" else ():
            require_close(kernels["ours"](*operands), kernels[name](*operands), f"{kind} {shape}")
        for name in ("ours", "cuBLAS") if kind == "forward" else ():
            kernels[f"{name}, between"] = lambda a, b, it=kernels[name]: (it(a, b), small.add_(1))
        row = dict(
            card=card, kind=kind, shape=shape, us=microseconds(kernels, *operands, seconds=0.02)
        )
        with output.open("a") as file:
            print(json.dumps(row), file=file)


def report(results: Path = RESULTS):
    """Our time over each peer's."""
    rows = read_lines(results)
    cards = sorted({it["card"] for it in rows})

    def line(title, kind, ours="ours", peers=("cuBLAS",), least=0, most=math.inf):
        ratios = {card: [] for card in cards}
        for row in (it for it in rows if it["kind"] == kind and least < it["shape"][0] <= most):
            if (us := row["us"]).keys() & {*peers} and ours in us:
                ratios[row["card"]].append(us[ours] / min(us[it] for it in peers if it in us))
        over = " or ".join(peers).replace(", between", "")
        means = (mean_and_worst(it) if it else "" for it in ratios.values())
        return title, over, min(map(len, ratios.values())), *means

    both = "cuBLAS", "DeepGEMM"
    lines = [
        line("Forward, bf16", "forward"),
        line("M up to 64", "forward", most=64),
        line("M up to 1,024", "forward", least=64, most=1024),
        line("M above", "forward", least=1024),
        line("With a plain kernel between", "forward", "ours, between", ["cuBLAS, between"]),
        line("`batch_invariant=True`", "forward", "invariant"),
        line("Forward, bf16", "forward", peers=["DeepGEMM"]),
        line("Both gradients", "gradients"),
        line("Batched", "batched"),
        line("FP8, block scales", "block scales", peers=both),
        line("M up to 64", "block scales", peers=both, most=64),
        line("FP8, tensor scales", "tensor scales"),
        line("FP8, row scales", "row scales"),
        line("With a bias", "bias"),
        line("With a residual", "residual"),
        line("With SwiGLU", "SwiGLU"),
        line("Grouped, bf16", "groups"),
        line("Grouped, block scales", "scaled groups", peers=["DeepGEMM"]),
    ]
    print_table(["", "Over", "Shapes", *(it.split()[1] for it in cards)], lines)


ACTIONS = [report, run, compile_ahead]
