"""Through Inductor's own lowering, of fake tensors on a made-up card, as far as its autotuner."""

import ast
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from cutlass_swizzle_inductor import _choices, shortlist
from torch._inductor import config, select_algorithm
from torch._inductor.choices import InductorChoices
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.graph import GraphLowering
from torch._inductor.runtime.hints import DeviceProperties
from torch._inductor.utils import fresh_cache
from torch._inductor.virtualized import V
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

import cutlass_swizzle as cs

pytestmark = pytest.mark.filterwarnings(
    "error::cutlass_swizzle.InputWarning", "ignore:On H100, the model was never checked"
)
FP8 = torch.float8_e4m3fn
TMA = {"triton.enable_persistent_tma_matmul": True}


@pytest.fixture(autouse=True)
def card(monkeypatch):
    """All that Inductor asks the driver before it compiles a kernel."""
    card = SimpleNamespace(
        name="NVIDIA H100 80GB HBM3", multi_processor_count=132, major=9, minor=0
    )
    properties = DeviceProperties("cuda", 0, 132, 90, 9)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device=None: card)
    monkeypatch.setattr(DeviceProperties, "create", lambda device: properties)
    monkeypatch.setattr(torch.utils._triton, "triton_hash_with_backend", lambda: "none")
    monkeypatch.setattr(torch.utils._triton, "has_triton_tma_device", lambda: True)
    _choices._said.clear()
    _choices._pruner.cache_clear()
    with fresh_cache(), V.set_choices_handler(InductorChoices()):
        yield card


def empty(*shape, dtype=torch.bfloat16):
    return torch.empty(shape, dtype=dtype, device="cuda:0")


def offered(gemm, choices=None, **options):
    """What would be compiled and timed: Triton's candidates, and the names of the others.

    `gemm` gives a function and its arguments.
    """
    seen = []

    def stop(candidates):
        seen.extend(candidates)
        return candidates[:1]

    mode = FakeTensorMode(shape_env=ShapeEnv())
    with mode:
        function, *arguments = gemm()
        module = make_fx(lambda *given: (function(*given),), select_decomp_table())(*arguments)
    with (
        pytest.MonkeyPatch.context() as patch,
        config.patch({"max_autotune": True, "inductor_choices_class": choices} | options),
    ):
        patch.setattr(select_algorithm.get_algorithm_selector_cache(), "preprocessing_fns", [stop])
        graph = GraphLowering(module, example_inputs=arguments, shape_env=mode.shape_env)
        with V.set_fake_mode(mode), V.set_graph_handler(graph):
            graph.run(*arguments)
    tiled = [each for each in seen if isinstance(each, select_algorithm.TritonTemplateCaller)]
    return list(map(described, tiled)), [each.name for each in seen if each not in tiled]


def described(caller):
    candidate = caller.annotations["ktc"]
    template, settings = candidate.template.name, candidate.params.to_kwargs()
    return template, cs.Config(
        kernel="triton",
        tile=[settings[f"BLOCK_{side}"] for side in "MNK"],
        functor=f"GroupedM{settings['GROUP_M']}",
        stages=settings["num_stages"],
        warps=settings["num_warps"],
        persistent="tma" in template,
    )


def linear(m=2048, n=4096, k=4096, dtype=torch.bfloat16):
    return torch.mm, empty(m, k, dtype=dtype), empty(n, k, dtype=dtype).T


def scaled(scale_a=(2048, 1), scale_b=(1, 4096), **options):
    def product(a, b, rows, cols):
        return torch._scaled_mm(a, b, rows, cols, out_dtype=torch.bfloat16, **options)

    scales = (empty(*shape, dtype=torch.float32) for shape in (scale_a, scale_b))
    return product, *linear(dtype=FP8)[1:], *scales


def dynamic(first_value):
    shapes = torch._guards.detect_fake_mode().shape_env
    source = torch._dynamo.source.ConstantSource("rows")
    symbol = shapes.create_symbol(first_value, source, dynamic_dim=DimDynamic.DYNAMIC)
    return linear(shapes.create_symintnode(symbol, hint=first_value))


LARGE = {"m": 2048, "n": 4096, "k": 4096, "dtype": "bf16"}
BATCHED = LARGE | {"m": 128, "n": 256, "batch": 64, "layout_b": "row"}
GEMMS = {
    "mm": (linear, LARGE),
    "skinny": (lambda: linear(16), LARGE | {"m": 16}),
    "ragged K": (lambda: linear(k=4128), LARGE | {"k": 4128}),
    "dynamic": (lambda: dynamic(48), LARGE | {"m": 48}),
    "addmm": (lambda: (torch.addmm, empty(4096), *linear()[1:]), LARGE),
    "bmm": (lambda: (torch.bmm, empty(64, 128, 4096), empty(64, 4096, 256)), BATCHED),
    "baddbmm": (
        lambda: (torch.baddbmm, empty(256), empty(64, 128, 4096), empty(64, 4096, 256)),
        BATCHED,
    ),
    "scaled_mm": (scaled, LARGE | {"dtype": "e4m3", "dtype_c": "bf16", "scaling": "row"}),
    "fast sums": (
        lambda: scaled((), (), use_fast_accum=True),
        LARGE | {"dtype": "e4m3", "dtype_c": "bf16", "scaling": "tensor", "fast_accum": True},
    ),
    "residual": (
        lambda: (torch.addmm, empty(2048, 4096), *linear()[1:]),
        LARGE | {"residual": True},
    ),
    "sliced": (
        lambda: (lambda a, b: a.narrow(1, 2, 4096) @ b, empty(2048, 4104), linear()[2]),
        LARGE | {"alignment_a": 2},
    ),
}


@pytest.mark.parametrize("name", GEMMS)
def test_four_are_left_with_the_models_pick_and_aten(name):
    gemm, problem = GEMMS[name]
    stock, aten = offered(gemm)
    kept, others = offered(gemm, shortlist())
    assert len(kept) == 4 < len(stock) and set(kept) < set(stock)
    assert others == aten != []
    picks = cs.choose(problem, device="H100", among=[each for _, each in stock])
    assert picks[0].config in [each for _, each in kept]


@pytest.mark.parametrize("name", ["mm", "addmm", "scaled_mm"])
def test_the_persistent_template_keeps_its_best_too(name):
    gemm, problem = GEMMS[name]
    stock, _ = offered(gemm, **TMA)
    kept, _ = offered(gemm, shortlist(), **TMA)
    assert len(kept) == 4 and len({template for template, _ in kept}) == 2
    picks = cs.choose(problem, device="H100", among=[each for _, each in stock if each.persistent])
    assert picks[0].config in [each for _, each in kept]


@pytest.mark.parametrize(
    "name", ["addmm", "baddbmm", "dynamic", "scaled_mm", "fast sums", "residual", "sliced"]
)
def test_the_model_is_asked_about_this_gemm_and_these_candidates(name):
    def meaning(problem):
        fields = ("gemm_size", "batch", "dtypes", "layout_a", "layout_b", "alignment_a")
        return tuple(getattr(problem, it) for it in (*fields, "scaling", "fast_accum", "residual"))

    gemm, problem = GEMMS[name]
    with mock.patch.object(cs, "choose", wraps=cs.choose) as choose:
        offered(gemm, shortlist(), **TMA)
    calls = choose.call_args_list
    assert {meaning(call.args[0]) for call in calls} == {meaning(cs.GemmProblem(**problem))}
    asked = {each for call in calls for each in call.kwargs["among"]}
    assert asked == {each for _, each in offered(gemm, **TMA)[0]}


def test_the_exhaustive_space_with_triton_alone():
    options = {
        "max_autotune_gemm_search_space": "EXHAUSTIVE",
        "max_autotune_gemm_backends": "TRITON",
    }
    kept, others = offered(linear, shortlist(6), **options)
    assert (len(kept), others) == (6, [])
    assert not set(kept) <= set(offered(linear)[0])


def test_without_max_autotune_nothing_is_done_or_said():
    assert offered(lambda: linear(dtype=torch.float32), shortlist(), max_autotune=False) == (
        [],
        ["mm"],
    )


def counted():
    def product(a, b, rows):
        return torch.mm(a.narrow(0, 0, 1).expand(torch.sym_max(rows.item(), 1), -1), b)

    return product, *linear()[1:], torch.empty((), dtype=torch.int64)


def integers():
    return torch._int_mm, empty(256, 512, dtype=torch.int8), empty(512, 256, dtype=torch.int8)


@pytest.mark.parametrize(
    ("gemm", "options", "reason"),
    [
        (lambda: linear(dtype=torch.float32), {}, "f32"),
        (integers, {}, "int_mm is timed. Only mm, addmm"),
        (counted, {}, "depends on the data"),
        (lambda: dynamic(48), {"multi_kernel_hints": [4096]}, "several sizes"),
        (lambda: scaled((2048, 32), (32, 32)), TMA, "main_loop_scaling is timed"),
    ],
)
def test_what_is_not_understood_is_left_whole_with_one_warning(gemm, options, reason):
    stock = offered(gemm, **options)
    with pytest.warns(cs.InputWarning, match=reason) as said:
        assert [offered(gemm, shortlist(), **options) for _ in range(2)] == [stock, stock]
    assert len(stock[0]) > 4 and [each.category for each in said].count(cs.InputWarning) == 1


def test_an_unknown_card_is_left_whole_until_it_is_named(card):
    card.name = "Quadro Imaginary"
    with pytest.warns(cs.InputWarning, match="Unknown device 'Quadro Imaginary'"):
        assert offered(linear, shortlist()) == offered(linear)
    assert len(offered(linear, shortlist(device="H100"))[0]) == 4


def test_a_change_in_inductor_costs_only_the_pruning(monkeypatch):
    monkeypatch.delattr("torch._inductor.kernel_inputs.MMKernelInputs.mnk_hinted")
    with pytest.warns(cs.InputWarning, match="AttributeError.*mnk_hinted"):
        assert offered(linear, shortlist()) == offered(linear)


def test_it_holds_while_it_is_set_whatever_was_compiled_before():
    two, three = shortlist(2), shortlist(3)
    counts = [len(offered(linear, each)[0]) for each in (None, two, three, None)]
    assert counts[1:3] == [2, 3] and counts[0] == counts[3] > 10


def test_it_holds_in_another_thread_as_in_a_backward_pass():
    with ThreadPoolExecutor(1) as thread:
        assert len(thread.submit(offered, linear, shortlist(2)).result()[0]) == 2


def test_a_handler_of_the_users_own_stays():
    class Own(InductorChoices):
        pass

    with V.set_choices_handler(Own()):
        with pytest.warns(cs.InputWarning, match="choices of its own, Own"):
            shortlist()
        assert isinstance(V.choices, Own)


COMPILE = """
import sys, torch
from cutlass_swizzle_inductor import shortlist
from torch._dynamo.utils import counters

torch._inductor.config.cpp.vec_isa_ok = False  # or it compiles probes of the CPU
a = torch.arange(64.0).reshape(8, 8)
hits = []
for count in map(int, sys.argv[1:]):
    torch.compiler.reset()
    counters.clear()
    torch._inductor.config.inductor_choices_class = shortlist(count, device="H100")
    assert torch.equal(torch.compile(torch.mm)(a, a), a @ a)
    hits.append(counters["inductor"]["fxgraph_cache_hit"])
print(hits)
"""


def test_compiled_graphs_are_cached_across_processes_and_apart_for_each_count(tmp_path):
    def hits(seed, *counts):
        environment = os.environ | {
            "TORCHINDUCTOR_CACHE_DIR": str(tmp_path),
            "PYTHONHASHSEED": seed,
        }
        command = [sys.executable, "-c", COMPILE, *counts]
        return ast.literal_eval(subprocess.check_output(command, env=environment, text=True))

    assert hits("1", "4") == [0]
    assert hits("2", "4", "5") == [1, 0]


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"count": 0}, "count"), ({"count": "4"}, "count"), ({"device": "H1000"}, "Did you mean")],
)
def test_a_wrong_option_is_refused_at_once(options, reason):
    with pytest.raises(cs.InputError, match=reason):
        shortlist(**options)
