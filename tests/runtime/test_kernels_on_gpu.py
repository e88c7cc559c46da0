"""The native kernel's results and tiles, over its whole search space."""

import dataclasses
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from native_kernels import KINDS, sample
from runtime.exact import TYPES, assert_close, exact, normal, strided
from seeing_orders import PADDED, TELLING

import cutlass_swizzle as cs
from cutlass_swizzle._backends.native.launch import PreparedLaunch
from cutlass_swizzle._backends.native.order import as_compiled
from cutlass_swizzle._backends.native.source import kernel_source
from cutlass_swizzle._build.nvrtc import build_cubin
from cutlass_swizzle._build.tools import find_tool
from cutlass_swizzle._kernels.kernel import kernel_for
from cutlass_swizzle._profiler.operands import Operands
from cutlass_swizzle._runtime.selection import device_of

pytestmark = pytest.mark.gpu
KERNELS, SIZES_EACH = 520, 4


def random_call(kind, rng):
    """The operands, the other arguments, and the buffer round `out`."""
    m, n, k = (
        16 * rng.randint(1, rng.choice(most)) for most in ((2, 20, 200), (20, 250), (8, 150))
    )
    layout_a, layout_b, layout_c = (
        kind.get(f"layout_{x}", usual)
        for x, usual in zip("abc", ("row", "column", "row"), strict=True)
    )
    m -= rng.randint(0, 15) * (layout_a == layout_c == "row")
    n -= 3 * ("alignment_c" in kind)
    scaling, gated = kind.get("scaling"), kind.get("activation") in ("swiglu", "geglu")
    n = max(256, n // 256 * 256) if scaling == "block" else n
    batch, groups, options = kind.get("batch", 0), len(kind.get("m", ())), {}
    if groups:
        rows = torch.tensor([rng.choice((0, 1, 7, 60, 300)) for _ in range(groups - 1)] + [3])
        m, options["offsets"] = int(rows.sum()), rows.cumsum(0).int().cuda()
    dtype_c = TYPES[kind.get("dtype_c", "bf16" if scaling else kind["dtype"])]
    a, _ = strided(batch, m, k, layout_a, rng.choice((0, 16)), TYPES[kind["dtype"]])
    b, _ = strided(
        batch or groups,
        k,
        n,
        layout_b,
        rng.choice((0, 48)),
        TYPES[kind.get("dtype_b", kind["dtype"])],
    )
    out, buffer = strided(batch, m, n >> gated, layout_c, rng.choice((0, 8)), dtype_c)
    if scaling:
        deep, wide = (-(-k // 128), n // 128) if scaling == "block" else (1, n)
        shapes = (
            [(), ()] if scaling == "tensor" else [(m, deep), (*[groups] * (groups > 0), deep, wide)]
        )
        options["scale_a"], options["scale_b"] = (
            (0.5 + torch.rand(it, device="cuda")) / k**0.25 for it in shapes
        )
    if kind.get("bias"):
        options["bias"] = normal(n, dtype=dtype_c)
    if kind.get("residual"):
        options["residual"] = normal(*out.shape, dtype=dtype_c)
    return (
        a,
        b,
        options
        | {"out": out, "activation": kind.get("activation"), "fast_accum": "fast_accum" in kind},
        buffer,
    )


def check_kernel(seed, sizes):
    (kind, kernel), rng = sample(seed), random.Random(seed)
    for _ in range(sizes):
        a, b, options, buffer = random_call(kind, rng)
        out, multiply = options["out"], cs.grouped_matmul if "m" in kind else cs.matmul
        out.zero_()
        before = buffer.clone()
        out.fill_(float("nan"))
        multiply(a, b, config=kernel.config, **options)
        assert_close(
            out,
            exact(a, b, **options),
            100 if "fast_accum" in kind else 8 if "scaling" in kind else 1,
        )
        out.zero_()
        assert torch.equal(buffer, before), "it wrote outside the result"


@pytest.mark.parametrize("seed", range(KERNELS))
def test_random_sizes_and_strides(seed):
    check_kernel(seed, SIZES_EACH)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_a_sample_under_the_sanitizer(tool):
    code = "import runtime.test_kernels_on_gpu as t\n"
    code += f"for seed in range({len(KINDS)}): t.check_kernel(seed, 1)"
    command = [
        find_tool("compute-sanitizer"),
        "--tool",
        tool,
        "--error-exitcode=1",
        "--report-api-errors=no",  # the bindings probe for functions that a driver may lack
        "--kernel-name",
        "kne=gemm",
    ]
    environment = {"PYTHONPATH": ":".join(sys.path), "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    done = subprocess.run(
        [
            "env",
            *(f"{x}={it}" for x, it in environment.items()),
            *command,
            sys.executable,
            "-c",
            code,
        ],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[:3000]


@pytest.mark.parametrize("order", ["GroupedM4", "SnakeN4", TELLING, PADDED], ids=str)
@pytest.mark.parametrize(
    "fields",
    [
        dict(cluster=(2, 1), persistent=True, swap_ab=True),
        dict(cluster=(1, 2), split_k=3),
        dict(split_k=2, persistent=True),
        dict(persistent=True, mainloop="pingpong"),
    ],
)
def test_blocks_take_the_modelled_tiles(order, fields):
    problem, order = (
        cs.GemmProblem(m=1100, n=1200, k=1000, batch=2, dtype="bf16"),
        cs.get_functor(order),
    )
    kernel = kernel_for(
        cs.Config(kernel="native", tile=(128, 80, 64), **fields), problem._signature, device_of(0)
    )
    spec, operands = dataclasses.replace(kernel.spec, traced=True), Operands(torch, problem)
    image = build_cubin(kernel_source(spec, as_compiled(order)), 90).image
    launch = PreparedLaunch(image, spec, order, operands.geometry, operands.tensors)
    trace = torch.zeros(64, launch.blocks, 5, dtype=torch.int32, device="cuda")
    launch.params.trace = trace.data_ptr()
    operands.check(lambda *_: launch(operands.tensors))

    taken = []
    for block, turn in np.argwhere(trace[..., 4].T.cpu().numpy()):
        m, n, batch, k, _ = trace[turn, block].tolist()
        if m < launch.params.m and n < launch.params.n:
            taken.append([block, *spec.turned(m // 128, n // 80), batch, k])
    plan = cs.Schedule(order, kernel.setup(problem))
    assert taken == plan.work()[:, :5].tolist()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("size", [(7, 1024, 16384), (300, 1280, 8192), (2048, 2048, 4096)])
def test_the_error_is_no_more_than_cublass(dtype, size):
    m, n, k = size
    a, b = normal(m, k, dtype=dtype), normal(n, k, dtype=dtype).T
    ours, theirs = ((it.double() - exact(a, b)).norm() for it in (cs.matmul(a, b), a @ b))
    assert ours <= 1.1 * theirs


@pytest.mark.parametrize("m", [16, 1024])
@pytest.mark.parametrize("draw", [torch.rand, torch.randn])
def test_fp8_sums_are_as_accurate_as_pytorchs(m, draw):
    a, w = (draw(rows, 16384, device="cuda").to(TYPES["e4m3"]) for rows in (m, 2048))
    scales = dict(scale_a=torch.ones((), device="cuda"), scale_b=torch.ones((), device="cuda"))
    results = (
        cs.matmul(a, w.T, **scales),
        torch._scaled_mm(a, w.T, **scales, out_dtype=torch.bfloat16),
    )
    ours, theirs = ((it.double() - exact(a, w.T)).norm() for it in results)
    assert ours <= 1.1 * theirs


@pytest.mark.parametrize("size", [(4096, 4096), (1280, 8192), (2048, 2560), (512, 1001)])
@pytest.mark.parametrize("scaled", [False, True])
def test_a_rows_bits_are_the_same_at_every_m_and_position(size, scaled):
    (n, k), dtype = size, TYPES["e4m3" if scaled else "bf16"]
    x, w = normal(3000, k, dtype=dtype), normal(n, k, dtype=dtype)
    scale_x, scale_w = (
        torch.rand(3000, -(-k // 128), device="cuda"),
        torch.rand(-(-k // 128), n // 128, device="cuda"),
    )

    def rows(first, count):
        part = slice(first, first + count)
        scales = dict(scale_a=scale_x[part], scale_b=scale_w) if scaled else {}
        return cs.matmul(x[part], w.T, bias=w[:, 0].bfloat16(), batch_invariant=True, **scales)

    whole = rows(0, 3000)
    for first, count in ((0, 1), (77, 5), (5, 33), (1000, 130), (301, 700)):
        assert torch.equal(rows(first, count), whole[first : first + count])


@pytest.mark.parametrize("in_graph", [False, True])
def test_each_launch_of_a_chain_waits_for_the_one_before(in_graph):
    """Under PDL, with each result as the next one's input, and then as its weights."""
    x, w = normal(1024, 1024), normal(1024, 1024) / 32

    def chain(wait):
        y = x
        for step in range(24):
            y = cs.matmul(y, w.T) if step % 2 else cs.matmul(w, y)
            wait()
        return y

    expected = chain(torch.cuda.synchronize)
    for _ in range(10):
        if in_graph:
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                found = chain(lambda: None)
            graph.replay()
        else:
            found = chain(lambda: None)
        assert torch.equal(found, expected)


@pytest.mark.parametrize(("k", "swap_ab"), [(256, False), (256, True), (250, None)])  # None: Triton
@pytest.mark.parametrize(
    "ends", [[40, 10, 90, 80], [-5, 0, 10**9, 50], [0, 0, 0, 100], [3, 3, 9, 20]]
)
def test_any_offsets_stay_inside_the_result(ends, k, swap_ab):
    a, b = normal(100, k), normal(4, 192, k).mT
    out, buffer = strided(0, 100, 192, "row", 0, torch.bfloat16)
    offsets, before = torch.tensor(ends, dtype=torch.int32, device="cuda"), buffer.clone()
    fields = dict(kernel="native", tile=(128, 64, 64), swap_ab=swap_ab)
    cs.grouped_matmul(a, b, offsets, out=out, config=None if swap_ab is None else fields)
    sound = offsets.clamp(0, 100).cummax(0).values
    assert_close(out[: sound[-1]], exact(a, b, sound))
    out[: sound[-1]] = before[4096:-4096].view(100, 192)[: sound[-1]]
    assert torch.equal(buffer, before)
