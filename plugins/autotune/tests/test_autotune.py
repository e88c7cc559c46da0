"""Through Triton's own Autotuner. Its interpreter runs the kernels, and nothing is timed."""

import itertools
import warnings
from unittest import mock

import pytest
import torch
import triton
import triton.language as tl
from cutlass_swizzle_autotune import shortlist
from triton.runtime.interpreter import InterpretedFunction
from triton.tools.tensor_descriptor import TensorDescriptor

import cutlass_swizzle as cs

pytestmark = pytest.mark.filterwarnings("error::cutlass_swizzle.InputWarning")
USUAL = ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "GROUP_SIZE_M")
OWN = ("TALL", "WIDE", "DEEP", "BAND")
OWN_NAMES = dict(zip(("block_m", "block_n", "block_k", "group_m"), OWN, strict=True))


def linear(
    out,
    x,
    w,
    rows,
    cols,
    depth,
    TALL: tl.constexpr,
    WIDE: tl.constexpr,
    DEEP: tl.constexpr,
    BAND: tl.constexpr,
):
    i = tl.program_id(0) * TALL + tl.arange(0, TALL)[:, None]
    j = tl.program_id(1) * WIDE + tl.arange(0, WIDE)[None, :]
    total, step = tl.full((TALL, WIDE), 0, tl.float32), tl.arange(0, DEEP)
    start = 0
    while start < depth:
        across, down = start + step[None, :], start + step[:, None]
        a = tl.load(x + i * depth + across, (i < rows) & (across < depth), 0)
        b = tl.load(w + j * depth + down, (j < cols) & (down < depth), 0)
        total = tl.dot(a, b, total)
        start += DEEP
    tl.store(out + i * cols + j, total.to(tl.float16), (i < rows) & (j < cols))


def plain(a, b, c, M, N, K, BLOCK_SIZE_M: tl.constexpr = 0, BLOCK_SIZE_N: tl.constexpr = 0):
    """Only its signature is used."""


def sweep(names=USUAL, **more):
    sides = (32, 64, 128, 256)
    return [
        triton.Config(
            dict(zip(names, values, strict=True)) | more, num_warps=warps, num_stages=stages
        )
        for *values, stages, warps in itertools.product(
            sides, sides, (32, 64), (1, 8), (3, 4), (4, 8)
        )
    ]


def tensors(m=4096, n=4096, k=4096, dtype=torch.float16):
    a, w, c = (torch.empty(shape, dtype=dtype, device="meta") for shape in ((m, k), (n, k), (m, n)))
    return {"a": a, "b": w.T, "c": c, "M": m, "N": n, "K": k}


def pruned(pruner, configs, arguments):
    tuner = triton.autotune(configs, key=["M"], prune_configs_by=pruner)(InterpretedFunction(plain))
    tuner.nargs = arguments
    return tuner.prune_configs({"grid": (1,), "warmup": False})


def modelled(config):
    *tile, group = (config.kwargs[name] for name in USUAL)
    counts = {"stages": config.num_stages, "warps": config.num_warps}
    return cs.Config(kernel="triton", tile=tile, functor=f"GroupedM{group}", **counts)


def test_a_kernel_with_its_own_names_runs_six_of_256_and_is_right():
    runs = []

    def bench(call, quantiles):
        call()
        runs.append(call)
        return [1 / len(runs)] * 3

    names = {"m": "rows", "n": "cols", "k": "depth", "operands": ("x", "w", "out"), **OWN_NAMES}
    pruner = shortlist(**names, device="H100")
    tune = triton.autotune(sweep(OWN), key=["rows"], prune_configs_by=pruner, do_bench=bench)
    kernel = tune(InterpretedFunction(linear))
    torch.manual_seed(0)
    x, w, out = torch.randn(40, 96).half(), torch.randn(72, 96).half(), torch.zeros(40, 72).half()

    def grid(meta):
        return triton.cdiv(40, meta["TALL"]), triton.cdiv(72, meta["WIDE"])

    kernel[grid](out, x, w, 40, cols=72, depth=96)
    assert (len(kernel.configs), len(runs)) == (256, 6)
    torch.testing.assert_close(out, (x.float() @ w.float().T).half(), atol=0.02, rtol=0.002)


@pytest.mark.parametrize("sizes", [(16, 14336, 4096), (4096, 4096, 4096)])
def test_it_starts_with_the_models_pick_and_spreads_over_tiles(sizes):
    configs = sweep()
    kept = pruned(shortlist(8, device="H100"), configs, tensors(*sizes))
    picks = cs.choose(dict(zip("mnk", sizes, strict=True)), among=map(modelled, configs))
    assert modelled(kept[0]) == picks[0].config
    assert len(set(kept)) == 8 and set(kept) <= set(configs)
    assert len({modelled(config).tile for config in kept}) >= 4
    assert not set(map(modelled, kept)) & picks.refused.keys()


def test_a_second_order_of_one_kernel_gives_way_to_another_kernel():
    def kernels(configs):
        return len({(each.tile, each.stages, each.warps) for each in configs})

    picks = cs.choose({"m": 16, "n": 4608, "k": 3584}, among=map(modelled, sweep()))
    kept = pruned(shortlist(4, device="H100"), sweep(), tensors(16, 4608, 3584))
    assert kernels(pick.config for pick in picks[:4]) < kernels(map(modelled, kept)) == 4


def test_a_key_may_say_which_configurations_are_persistent():
    def kept(persistent, value):
        pruner = shortlist(device="H100", persistent=persistent)
        return list(map(modelled, pruned(pruner, sweep(LOOPS=value), tensors())))

    assert kept("LOOPS", True) == kept(True, True) != kept(False, False) == kept("LOOPS", False)


def test_one_is_kept_that_leaves_room_for_other_loads():
    deep = [triton.Config(each.kwargs, each.num_warps, 9) for each in sweep()]
    configs = [each for each in deep if modelled(each).tile in ((128, 256, 32), (256, 128, 32))]
    small = triton.Config(dict(zip(USUAL, (32, 32, 32, 1), strict=True)))
    assert small in pruned(shortlist(3, device="H100"), [*configs, small], tensors())


@pytest.mark.parametrize("setting", ["SPLIT_K", "WARP_SPECIALIZE"])
def test_each_value_of_what_the_model_cannot_compare_is_kept(setting):
    configs = [each for value in (1, 2, 4) for each in sweep(**{setting: value})[::5]]
    kept = pruned(shortlist(2, device="H100"), configs, tensors(64, 512, 16384))
    assert {config.kwargs[setting] for config in kept} == {1, 2, 4}
    assert len(kept) <= 4


def test_the_users_own_pruner_runs_first():
    def narrow(configs, named_args, **kwargs):
        return [each for each in configs if each.kwargs["BLOCK_SIZE_N"] == 32]

    kept = pruned(shortlist(device="H100", after=narrow), sweep(), tensors())
    assert [config.kwargs["BLOCK_SIZE_N"] for config in kept] == [32] * 6


def test_descriptors_transposes_and_computed_sizes_give_the_same():
    usual = tensors(64, 256, 512)
    expected = pruned(shortlist(device="H100"), sweep(), usual)
    described = {
        name: TensorDescriptor.from_tensor(torch.empty(shape, dtype=torch.float16), [32, 32])
        for name, shape in {"a": (64, 512), "b": (256, 512), "c": (64, 256)}.items()
    }
    pruner = shortlist(m=lambda args: args["a"].shape[0], n=256, device="H100")
    assert pruned(pruner, sweep(), described | {"K": 512}) == expected


def empty(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


def fp8(**more):
    """Scales come before C, as they do in many kernels."""
    usual = tensors(512, 1024, 2048, torch.float8_e4m3fn)
    return more | usual | {"c": empty(512, 1024, dtype=torch.float16)}


def sliced():
    a, c = (torch.empty(64, 516, dtype=torch.float16) for _ in range(2))
    return tensors(64, 512, 512) | {"a": a[:, 1:513], "c": c[:, :512]}


@pytest.mark.parametrize(
    ("options", "arguments", "expected"),
    [
        ({}, tensors(), {"fast_accum": False, "residual": False, "alignment_a": None}),
        ({}, sliced(), {"alignment_a": 1, "alignment_b": None, "alignment_c": 4}),
        ({}, tensors() | {"beta": 0.5}, {"residual": True}),
        ({"residual": "ADDS"}, tensors() | {"ADDS": 0, "beta": 1}, {"residual": False}),
        ({}, fp8(), {"fast_accum": True, "scaling": None, "dtypes": ("e4m3", "e4m3", "f16")}),
        ({}, fp8(USE_FAST_ACCUM=False), {"fast_accum": False}),
        ({"fast_accum": False, "scaling": "row"}, fp8(), {"fast_accum": False, "scaling": "row"}),
        ({}, fp8(scale_a=empty(), scale_b=empty(1)), {"scaling": "tensor"}),
        ({}, fp8(scale_a=empty(512, 1), scale_b=empty(1024)), {"scaling": "row"}),
        (
            {},
            fp8(a_scale_ptr=empty(512, 16), b_scale_ptr=empty(8, 16)),
            {"scaling": "block", "fast_accum": False, "dtypes": ("e4m3", "e4m3", "f16")},
        ),
    ],
)
def test_the_model_is_told_all_that_the_call_says(options, arguments, expected):
    configs = [triton.Config(each.kwargs | {"BLOCK_SIZE_K": 128}) for each in sweep()[::16]]
    with mock.patch.object(cs, "choose", wraps=cs.choose) as choose, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "On H100, the model was never checked")
        assert len(pruned(shortlist(device="H100", **options), configs, arguments)) == 6
    problem = choose.call_args.args[0]
    assert {name: getattr(problem, name) for name in expected} == expected


def test_scales_of_another_pattern_leave_every_configuration():
    with pytest.warns(cs.InputWarning, match="32,768 in a_scale"):
        assert len(pruned(shortlist(device="H100"), sweep(), fp8(a_scale=empty(512, 64)))) == 256


@pytest.mark.parametrize(
    ("options", "names", "dtype", "reason"),
    [
        ({}, OWN, torch.float16, "no BLOCK_M. Give its name as block_m="),
        ({"group_m": "BAND"}, USUAL, torch.float16, "no BAND"),
        ({"persistent": "LOOPS"}, USUAL, torch.float16, "no LOOPS"),
        ({"m": "rows"}, USUAL, torch.float16, "no argument rows"),
        ({"m": lambda args: args["rows"]}, USUAL, torch.float16, "KeyError"),
        ({}, USUAL, torch.float32, "f32"),
        ({}, USUAL, torch.int8, "s8"),
        ({"device": "AMD Instinct MI300X"}, USUAL, torch.float16, "Unknown device"),
        ({"device": None}, USUAL, torch.float16, "tensors are on meta"),
    ],
)
def test_what_is_not_understood_is_left_whole_with_one_warning(options, names, dtype, reason):
    pruner, configs = shortlist(**{"device": "H100"} | options), sweep(names)
    with pytest.warns(cs.InputWarning, match=reason) as said:
        for m in (64, 128):
            assert pruned(pruner, configs, tensors(m, dtype=dtype)) == configs
    assert len(said) == 1


def test_a_card_that_was_never_measured_is_said_to_be_so():
    with pytest.warns(cs.InputWarning, match="L4"):
        assert len(pruned(shortlist(device="NVIDIA L4"), sweep(), tensors())) == 6


@pytest.mark.parametrize("options", [{"count": 0}, {"count": 0.1}, {"operands": ("a", "b")}])
def test_a_wrong_option_is_refused_at_once(options):
    with pytest.raises(cs.InputError, match=next(iter(options))):
        shortlist(**options)
