"""`matmul` as a citizen of PyTorch."""

import copy
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from manual.pages import blocks, example, write_readers_files
from runtime.exact import assert_close, exact, normal
from support import ROOT, unshortened

import cutlass_swizzle as cs
from cutlass_swizzle._runtime import operator, selection

pytestmark = pytest.mark.gpu


def kernels_of(call):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        call()
        torch.cuda.synchronize()
    return [it.name for it in profile.events() if it.device_type == torch.autograd.DeviceType.CUDA]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((64,), (64,)),
        ((64,), (3, 64, 24)),
        ((2, 5, 64), (64,)),
        ((2, 3, 5, 64), (64, 40)),
        ((5, 64), (3, 64, 40)),
        ((2, 1, 5, 64), (3, 64, 40)),
        ((33, 101), (101, 77)),
        ((0, 64), (64, 8)),
        ((8, 0), (0, 8)),
        ((70_000, 2, 6), (70_000, 6, 2)),
    ],
)
def test_it_takes_what_torch_matmul_takes(left, right):
    a, b = normal(*left), normal(*right)
    for _ in range(2):  # the second is a lookup
        found = cs.matmul(a, b)
        assert_close(found, exact(a, b))


def test_slices_broadcast_rows_and_unaligned_addresses():
    x, w = normal(200, 520), normal(520, 300)
    for a in (x[:, 1:257], x[::2, :256], x[:, :512:2], x[:1, :256].expand(9, -1), x[:, 8:264]):
        for b in (w[:256], w[3:259, 5:], w[:512:2, ::3]):
            assert_close(cs.matmul(a, b), exact(a, b))
    out = torch.zeros(200, 600, dtype=x.dtype, device="cuda")
    assert_close(cs.matmul(x, w, out=out[:, ::2]), exact(x, w))
    assert not out[:, 1::2].any()


@pytest.mark.parametrize("k", [64, 60])
def test_a_result_past_two_to_the_31_elements(k):
    a, b = normal(2**18 + 5, k), normal(8200, k).T
    assert_close(cs.matmul(a, b)[-300:], exact(a[-300:], b))


def test_an_operand_past_two_to_the_31_elements():
    a, b = torch.randn(2**18 + 5, 8256, device="cuda", dtype=torch.bfloat16), normal(64, 8256).T
    assert_close(cs.matmul(a, b)[-300:], exact(a[-300:], b))


def test_a_graph_captures_a_shapes_first_call():
    x, w = normal(37, 1472), normal(2112, 1472)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = cs.matmul(x, w.T, activation="gelu_tanh")
    x.copy_(normal(37, 1472))
    graph.replay()
    assert_close(y, exact(x, w.T, activation="gelu_tanh"))


def test_threads_each_on_a_stream():
    w = normal(1024, 1024)
    torch.cuda.synchronize()

    def work(_):
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(30):
                torch.cuda._sleep(100_000)  # a launch on another stream would see no x yet
                x = normal(48, 1024)
                assert_close(cs.matmul(x, w.T), exact(x, w.T))

    list(ThreadPoolExecutor(4).map(work, range(4)))


@pytest.mark.parametrize("activation", [None, "swiglu"])
@pytest.mark.parametrize("grouped", [False, True])
def test_gradients_are_right_and_on_our_kernels(activation, grouped):
    x, w, bias = normal(203, 256), normal(*[3] * grouped, 384, 256) / 16, normal(384)
    residual = normal(203, 384 // (2 if activation else 1))
    ends = [torch.tensor([50, 50, 203], dtype=torch.int32, device="cuda")] * grouped

    def gradients(multiply, dtype):
        leaves = [it.to(dtype).requires_grad_() for it in map(torch.clone, (x, w, bias, residual))]
        a, b, *rest = leaves
        y = multiply(a, b.mT, *ends, bias=rest[0], residual=rest[1], activation=activation)
        return torch.autograd.grad(y, leaves, residual.to(dtype))

    ours = cs.grouped_matmul if grouped else cs.matmul
    for found, expected in zip(
        gradients(ours, x.dtype), gradients(exact, torch.float64), strict=True
    ):
        assert (found - expected).norm() < 0.01 * expected.norm()
    names = kernels_of(lambda: gradients(ours, x.dtype))
    assert sum(name in ("gemm", "_kernel") for name in names) == 3
    assert not any("nvjet" in name or "cutlass" in name for name in names)


def test_torch_compile_with_a_dynamic_m():
    w, bias = normal(512, 256).requires_grad_(), normal(512)
    config = cs.Config(kernel="native", tile=(64, 64, 64), stages=4)

    def layers(x):
        y = cs.matmul(x, w.T, bias=bias, activation="relu", functor="SnakeM4")
        return cs.matmul(y, w, config=config).sin()

    compiled = torch.compile(layers, fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for m in (5, 77, 300):
            x = normal(2, m, 256) / 256
            torch.testing.assert_close(compiled(x), layers(x))
    (found,), (expected,) = (torch.autograd.grad(it(x).sum(), w) for it in (compiled, layers))
    assert (found - expected).norm() < 0.02 * expected.norm()


def test_the_operator_passes_opcheck():
    a, b, bias = (normal(*it).requires_grad_() for it in ((24, 64), (64, 40), (40,)))
    torch.library.opcheck(
        operator.matmul, (a, b, bias, None, None, None, None, None, False, a.dtype, "", False, None)
    )


def test_autocast_casts_and_f32_goes_to_pytorch():
    a, b = normal(16, 64, dtype=torch.float32), normal(64, 32, dtype=torch.float32)
    assert torch.equal(cs.matmul(a, b), a @ b)
    with torch.autocast("cuda", torch.bfloat16):
        assert_close(cs.matmul(a, b), exact(a.bfloat16(), b.bfloat16()))
        assert "gemm" in kernels_of(lambda: cs.matmul(a, b))


@pytest.mark.parametrize("kernel", ["triton", "sm90"])
def test_a_config_of_another_family(kernel, request):
    if kernel == "sm90":
        request.getfixturevalue("cutlass_42")
    a, b = normal(200, 1040), normal(784, 1040).T
    residual, config = normal(200, 784), cs.Config(kernel=kernel, tile=(128, 128, 64))
    assert_close(cs.matmul(a, b, config=config, residual=residual), exact(a, b, residual=residual))


@pytest.mark.parametrize("k", [64, 60])
def test_a_faulty_order_is_refused_before_it_runs(k):
    config = cs.Config(kernel="native" if k == 64 else "triton", tile=(64, 64, 64), stages=4)
    with pytest.raises(cs.PluginError, match="Unshortened"):
        cs.matmul(normal(64 * 9, k), normal(256, k).T, functor=unshortened, config=config)


@pytest.mark.parametrize("k", [512, 500])
def test_a_budget_of_sms_is_kept(k, tmp_path):
    a, b = normal(4000, k), normal(4096, k).T
    assert_close(cs.matmul(a, b, sm_count=50), exact(a, b))
    with torch.profiler.profile() as profile:
        cs.matmul(a, b, sm_count=50)
        torch.cuda.synchronize()
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    (grid,) = re.findall(r'"grid": \[(\d+), 1, 1\]', (tmp_path / "trace.json").read_text())
    assert 40 <= int(grid) <= 50


def test_a_patched_model_agrees_and_needs_no_compiling_once_warm():
    layers = torch.nn.Linear(256, 512), torch.nn.GELU(), torch.nn.Linear(512, 256, bias=False)
    model = torch.nn.Sequential(*layers).cuda().bfloat16()
    patched = cs.patch_linear(copy.deepcopy(model))
    assert cs.warm_up(patched, progress=False) > 10
    compiled = selection._compiled.cache_info().misses
    with torch.no_grad():
        for m in (1, 50, 1234, 40_000):
            x = normal(m, 256)
            torch.testing.assert_close(patched(x), model(x), atol=0.01, rtol=0.02)
    assert selection._compiled.cache_info().misses == compiled


def test_the_manuals_examples(tmp_path):
    pytest.importorskip("z3")
    readme = blocks(ROOT / "README.md")[1][1] + example("README.md", "cs.matmul")
    checks = """
x32, w32 = x.float(), w.float()
for found in (y, {}):
    assert (found - x32 @ w32.T).norm() < 0.05 * (x32 @ w32.T).norm()
"""
    running = example("docs/running.md", "cs.grouped_matmul")
    for script in (readme + checks.format("skewed_y"), running + checks.format("scaled")):
        (tmp_path / "example.py").write_text(script)
        subprocess.run([sys.executable, tmp_path / "example.py"], check=True)


def test_the_serving_guide(tmp_path, monkeypatch, cli):
    pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    write_readers_files(tmp_path)
    command = example("docs/how-to/serving.md", "cutlass-swizzle profile").split()[1:]
    code, printed, _ = cli(*command, "--json")
    assert code == 0
    for row in json.loads(printed):
        assert row["limit_seconds"] < min(row["seconds"], row["pytorch_seconds"])
    exec(example("docs/how-to/serving.md", "cs.patch_linear("), names := {})
    assert names["logits"].isfinite().all() and names["logits"].shape == (1, 3, 32000)
