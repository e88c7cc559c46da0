"""Argument checks, the way to PyTorch for CPU tensors, choosing, and Triton in its interpreter."""

import doctest
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from runtime.exact import assert_close, exact, normal

import cutlass_swizzle as cs
from cutlass_swizzle._runtime import operator, selection, strides

pytestmark = pytest.mark.adapters
FP8 = torch.float8_e4m3fn


def cpu(*shape, dtype=torch.float32):
    return normal(*shape, dtype=dtype, device="cpu")


BATCHES = st.lists(st.sampled_from([1, 3]), max_size=2)


@given(
    BATCHES, BATCHES, st.sampled_from([[], [0], [5]]), st.sampled_from([[], [4]]), st.integers(0, 3)
)
def test_shapes_are_torch_matmuls(left, right, rows, columns, k):
    a = cpu(*(left if rows else []), *rows, k)
    b = cpu(*(right if columns else []), k, *columns)
    residual = cpu(*(a @ b).shape[-1:])
    torch.testing.assert_close(cs.matmul(a, b, residual=residual), a @ b + residual)


@pytest.mark.parametrize("shapes", [((), ()), ((9, 1), (1, 256)), ((9, 3), (3, 2))])
def test_scales_and_an_epilogue_on_the_cpu(shapes):
    a, b, bias = cpu(9, 300, dtype=FP8), cpu(300, 256, dtype=FP8), cpu(256)
    options = dict(
        scale_a=torch.rand(shapes[0]), scale_b=torch.rand(shapes[1]), bias=bias, activation="geglu"
    )
    assert_close(cs.matmul(a, b, **options), exact(a, b, **options))


def test_groups_on_the_cpu():
    a, b, offsets = cpu(9, 8), cpu(3, 8, 4), torch.tensor([2, 2, 9], dtype=torch.int32)
    assert_close(cs.grouped_matmul(a, b, offsets), exact(a, b, offsets))


A, B = cpu(8, 16), cpu(16, 8)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (dict(b=A), r"\(8, 16\), cannot be multiplied"),
        (dict(a=cpu(2, 8, 16), b=cpu(3, 16, 8)), "do not broadcast"),
        (dict(b=B.half()), "float32 and b is torch.float16"),
        (dict(b=B.to("meta")), "b is on meta"),
        (dict(b=B.numpy()), "must be a PyTorch tensor"),
        (dict(b=B.to_sparse()), "dense"),
        (dict(bias=cpu(7)), "bias, .* does not broadcast"),
        (dict(residual=cpu(2, 8, 8)), "residual, .* does not broadcast"),
        (dict(activation="tanh"), "one of relu"),
        (dict(b=B[:, :7], activation="swiglu"), "7 columns"),
        (dict(out=cpu(8, 7)), "out has the shape"),
        (dict(out=A[:, 8:]), "out overlaps a"),
        (dict(out=cpu(1, 8).expand(8, 8)), "share their memory"),
        (dict(out=cpu(8, 8), out_dtype=torch.half), "out is torch.float32"),
        (dict(a=A.clone().requires_grad_(), out=cpu(8, 8)), "no gradient with out"),
        (dict(scale_a=1.0, scale_b=1.0), "with FP8"),
        (dict(a=A.to(FP8), b=B.to(FP8), scale_a=cpu(8, 2), scale_b=cpu(1, 8)), "Give one number"),
        (dict(functor="SnakeM4"), "functor needs one of this package's kernels"),
        (dict(functor="Snak"), "Unknown functor"),
        (dict(config=cs.Config(tile=(64, 64, 64))), "config needs"),
        (dict(batch_invariant=True), "batch_invariant needs"),
        (dict(sm_count=0), "sm_count = 0"),
    ],
)
def test_bad_arguments_get_the_cause(arguments, cause):
    with pytest.raises(cs.InputError, match=cause):
        cs.matmul(**dict(a=A, b=B) | arguments)


@given(st.lists(st.integers(0, 6), min_size=8, max_size=8))
def test_no_overlap_is_missed_and_blocks_of_columns_are_told_apart(ends):
    whole = torch.zeros(8, 8)
    one, other = (
        whole[r : r + 2 + dr % 3, c : c + 1 + dc] for r, dr, c, dc in (ends[:4], ends[4:])
    )
    one += 1
    assert strides._overlap(one, other) or not other.any()
    assert not strides._overlap(whole[:, :3], whole[:, 3:])


def test_the_operator_and_its_gradients_pass_opcheck():
    a, b, bias, residual = (
        cpu(*it).double().requires_grad_() for it in ((5, 6), (6, 4), (4,), (5, 4))
    )
    rest = None, None, None, None, False, a.dtype, "", False, None
    torch.library.opcheck(operator.matmul, (a, b, bias, residual, *rest))
    assert torch.autograd.gradcheck(
        lambda *given: operator.matmul(*given, *rest), (a, b, bias, residual)
    )


def test_torch_compile_traces_it_whole(monkeypatch):
    monkeypatch.setattr("cutlass_swizzle._runtime.eager._gpu_of", lambda tensor: 0)
    graphs, w = [], cpu(32, 16, dtype=torch.bfloat16)

    def backend(graph, _):
        graphs.append(graph.code)
        return lambda *_: [None]

    def layer(x):
        return cs.matmul(
            x, w.T, bias=w[:, 0], activation="swiglu", functor="SnakeM4", config=CONFIG
        )

    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=backend)
    for m in (5, 9):
        compiled(cpu(2, m, 16, dtype=torch.bfloat16))
    assert ["cutlass_swizzle.matmul" in code for code in graphs] == [True]


CONFIG = cs.Config(kernel="native", tile=(128, 64, 64), swap_ab=True)


def test_patching_keeps_the_state_and_leaves_subclasses():
    class Own(torch.nn.Linear):
        pass

    model, x = torch.nn.Sequential(torch.nn.Linear(8, 8), Own(8, 8)), cpu(3, 8)
    expected, state = model(x), model.state_dict()
    cs.patch_linear(model)
    assert [type(layer).__module__.startswith("cutlass") for layer in model] == [True, False]
    assert model.state_dict().keys() == state.keys()
    torch.testing.assert_close(model(x), expected)


@pytest.mark.parametrize(
    ("device", "fields", "family"),
    [("H100", {}, "native"), ("H100", {"k": 1001}, "triton"), ("A100", {}, "triton")],
)
def test_the_family_follows_the_card_and_the_alignment(monkeypatch, device, fields, family):
    monkeypatch.setattr(selection, "device_of", lambda gpu: cs.get_device(device))
    problem = cs.GemmProblem(**dict(m=8, n=1280, k=8192, dtype="bf16") | fields)
    layer = selection.Layer(problem._signature, problem.n, problem.k, 1, hash(device), True, None)
    configs = selection.configs_for(layer, [1, 300, 9000])
    assert {config.kernel for config in configs} == {family}
    # Batch invariance: K is cut at the same places, and in Triton the kernel is the same.
    assert len({(it.split_k, it.persistent and it.split_k > 1) for it in configs}) == 1
    assert len(set(configs)) == (1 if family == "triton" else 3)


@pytest.mark.parametrize("n", [2752, 2688])
def test_a_config_does_not_let_up_start_inside_a_block_of_scales(monkeypatch, n):
    monkeypatch.setattr(selection, "device_of", lambda gpu: cs.get_device("H100"))
    fields = dict(m=8, n=2816, k=256, dtype="e4m3", scaling="block", activation="swiglu")
    layer = selection.Layer(cs.GemmProblem(**fields)._signature, n, 256, 1, -1, False, None)
    config = cs.Config(kernel="native", tile=(128, 64, 128), swap_ab=True)
    with pytest.raises(cs.InputError, match="256"):
        selection.compiled_for(layer, 8, config, None)


def test_warm_up_compiles_what_any_m_will_run(monkeypatch):
    monkeypatch.setattr(selection, "device_of", lambda gpu: cs.get_device("H100"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: -2)
    loaded = []

    def stand_in(kernel, functor, inputs):
        return SimpleNamespace(_build=kernel.config, _load=lambda gpu: loaded.append(kernel.config))

    monkeypatch.setattr(selection, "_compiled", stand_in)
    assert cs.warm_up([(1280, 8192), (4096, 512)]) == len(set(loaded)) > 20
    for m in (1, 77, 1234, 99_999):
        assert selection.config_for(cs.GemmProblem(m=m, n=4096, k=512, dtype="bf16")) in loaded


def test_the_triton_path_in_its_interpreter():
    environment = os.environ | {"TRITON_INTERPRET": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "runtime.interpreted"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def test_the_examples_in_docstrings():
    failed, tried = doctest.testmod(selection)
    assert (failed, tried > 0) == (0, True)
