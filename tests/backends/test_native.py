"""The native kernel without a GPU: what it compiles to, its schedules, and what it refuses."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from native_kernels import KINDS, sample
from seeing_orders import PADDED, TELLING
from support import unshortened

import cutlass_swizzle as cs
from cutlass_swizzle._backends.native.order import as_compiled, checked_grid
from cutlass_swizzle._backends.native.source import kernel_source
from cutlass_swizzle._build.nvrtc import build_cubin

pytest.importorskip("cuda.bindings")
BF16 = cs.GemmProblem(m=300, n=4096, k=4096, dtype="bf16")


def compiles_cleanly(seed, cache):
    _, kernel = sample(seed)
    cubin = build_cubin(kernel_source(kernel.spec, as_compiled(kernel.functor)), 90, cache)
    # The source asserts that its shared memory is what `resources` says.
    assert (cubin.local_bytes, cubin.warnings) == (0, ()), kernel.config


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_each_kind_compiles_with_no_spill_and_no_warning(seed, tmp_path):
    compiles_cleanly(seed, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(len(KINDS)))
def test_a_sample_of_the_space_does_too(first, tmp_path):
    for turn in range(1, 13):
        compiles_cleanly(first + turn * len(KINDS), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("groups", [{}, {"m": [1] * 32}], ids=["dense", "grouped"])
@pytest.mark.parametrize(
    ("tile", "swap_ab"),
    [((128, 192), False), ((128, 256), False), ((256, 128), False), ((256, 120), True)],
)
def test_the_largest_block_scaled_tiles_do_not_spill(tile, swap_ab, groups, tmp_path):
    problem = dict(m=4096, n=4096, k=4096, dtype="e4m3", scaling="block") | groups
    config = cs.Config(kernel="native", tile=(*tile, 128), persistent=True, swap_ab=swap_ab)
    assert cs.compile(config, problem, cache=tmp_path).local_bytes == 0


@pytest.mark.parametrize("order", ["SnakeN4", TELLING, PADDED], ids=str)
def test_any_order_is_compiled_in(order, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "cutlass_swizzle._kernels.kernel.get_functor", lambda _: cs.get_functor(order)
    )
    kernel = cs.compile(cs.Config(kernel="native", tile=(128, 64, 64)), BF16, cache=tmp_path)
    assert cs.get_functor(order)._compiled._identifier in kernel.source
    assert (kernel.stages, kernel.local_bytes, kernel.registers > 32) == (9, 0, True)


@given(
    st.tuples(st.integers(1, 900), st.integers(1, 900), st.integers(1, 700), st.integers(1, 3)),
    st.sampled_from([(1, 1), (2, 1), (1, 2), (2, 2)]),
    st.integers(1, 2),
    st.booleans(),
    st.sampled_from(["GroupedM4", "SnakeN4", TELLING, PADDED]),
    st.integers(8, 24),
)
def test_every_tile_is_computed_once(sizes, cluster, split_k, persistent, order, sms):
    problem = dict(zip(("m", "n", "k", "batch"), sizes, strict=True))
    options = dict(tile=(64, 48, 64), cluster=cluster, split_k=split_k, persistent=persistent)
    device = dict(sm_count=sms, l2_bytes=2**20)
    plan = cs.schedule(order, problem, kernel="native", device=device, occupancy=1, **options)
    assert cs.verify(plan).findings == []
    assert plan.summary().runs == len(plan.work())


@pytest.mark.parametrize("size", [(5, 4096, 4096), (700, 1280, 8192), (3000, 5120, 2048)])
def test_the_searchs_closed_form_agrees_with_the_schedule(size):
    picks = cs.choose(dict(zip("mnk", size, strict=True), dtype="bf16"), kernel="native", count=40)
    for pick in picks:
        if pick.config.stages is None:  # a schedule does not know of fewer
            assert cs.estimate(pick._case.schedule).seconds == pytest.approx(pick.seconds, rel=0.03)


def test_a_budget_of_sms_is_kept():
    for pick in cs.choose(BF16, kernel="native", sm_count=100):
        assert pick.config.persistent
        assert pick._case.schedule.summary().blocks <= 100


def test_what_is_pasted_is_the_config():
    picks, names = cs.choose(BF16, kernel="native"), {"cs": cs}
    exec(picks.paste.partition("y = ")[0], names)
    assert names["config"] == picks[0].config


def test_an_order_that_would_miss_a_tile_is_refused_at_launch():
    assert checked_grid(unshortened, 16, 3, ()) == (16, 3)
    with pytest.raises(cs.PluginError, match="Unshortened gives the tile"):
        checked_grid(unshortened, 9, 3, ())


@pytest.mark.parametrize(
    ("fields", "problem", "cause"),
    [
        ({"tile": (96, 64, 64)}, {}, "tile's M"),
        ({"tile": (64, 20, 64)}, {}, "multiple of 8"),
        ({"tile": (256, 256, 64)}, {}, "registers"),
        ({"stages": 16}, {}, "shared memory"),
        ({"cluster": (2, 2), "split_k": 4}, {}, "cluster of 16"),
        ({"mainloop": "pingpong"}, {}, "persistent=True"),
        ({"tile": (64, 320, 64)}, {"layout_b": "row"}, "multiple of 128"),
        ({}, {"k": 4100}, "16 bytes"),
        ({}, {"activation": "swiglu"}, "swap_ab"),
        ({"functor": "Identity8"}, {}, "C\\+\\+ type"),
    ],
)
def test_a_kernel_that_cannot_run_gets_the_reason(fields, problem, cause):
    config = {"kernel": "native", "tile": (128, 128, 64)} | fields
    with pytest.raises(cs.InputError, match=cause):
        cs.compile(config, BF16.model_dump() | problem)
