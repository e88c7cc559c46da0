"""Whole kernels as text: what is pasted is what is built, and it builds without a warning."""

import ctypes
import itertools
import runpy

import pytest
from support import paste_config, run_nvcc

import cutlass_swizzle as cs
from cutlass_swizzle._backends.cutlass.library import _load, _Request
from cutlass_swizzle._build import nvcc as builder

DENSE = cs.GemmProblem(m=200, n=4096, k=4096, dtype="bf16")
BATCHED = cs.GemmProblem(m=200, n=512, k=512, batch=4)
FP8 = cs.GemmProblem(m=200, n=4096, k=4096, dtype="e4m3", fast_accum=True)
GROUPED = cs.GroupedProblem(m=[5, 0, 200], n=512, k=512, dtype="bf16")
SCALED = cs.GemmProblem(m=200, n=4096, k=4096, dtype="e4m3", scaling="block")
SPLIT = cs.Config(tile=(128, 16, 128), swap_ab=True, split_k=4, functor="Sm90AlongN2")


def test_a_hopper_kernel_says_all_of_its_configuration():
    text = paste_config(SPLIT, FP8)
    for part in (
        "TileShape = cute::Shape<cute::Int<128>, cute::Int<16>, cute::Int<128>>",
        "KernelTmaWarpSpecializedCooperativeFP8FastAccum",
        "ElementB, cutlass::layout::RowMajor, 16, ElementA, cutlass::layout::ColumnMajor, 16",
        "cutlass::gemm::StreamKScheduler",
        "arguments.problem_shape = {n, m, k, batch};",
        "RasterOrderOptions::AlongN;",
        "arguments.scheduler.max_swizzle_size = 2;",
        "DecompositionMode::SplitK;",
        "arguments.scheduler.splits = 4;",
    ):
        assert part in text


@pytest.mark.parametrize(
    ("fields", "fast"),
    [({}, "FP8FastAccum"), ({"kernel": "gemm_universal"}, "FastAccum"), ({"kernel": "triton"}, "")],
)
def test_fp8_sums_are_accurate_unless_fast_ones_are_asked_for(fields, fast):
    config, accurate = (
        cs.Config(tile=(64, 64, 128), **fields),
        FP8.model_copy(update={"fast_accum": False}),
    )
    texts = paste_config(config, FP8), paste_config(config, accurate)
    if fast:
        assert [fast in text for text in texts] == [True, False]
    else:
        assert ["total += tl.dot" in text for text in texts] == [False, True]


@pytest.mark.parametrize(
    ("fields", "line"),
    [
        ({"scaling": "block"}, "ptr_SFB = scale_"),
        ({"scaling": "row"}, "{scale_a, float(0), "),
        ({"scaling": "tensor"}, "{scale_a, scale_b}"),
        ({"residual": True}, "ptr_C = residual"),
        ({"bias": True, "activation": "silu"}, "thread::SiLu"),
    ],
)
def test_what_is_pasted_computes_the_whole_problem(fields, line):
    assert line in cs.choose(dict(m=512, n=4096, k=1024, dtype="e4m3", **fields)).paste


@pytest.mark.parametrize(("device", "dtype"), [("A100", "bf16"), ("L40S", "e4m3")])
def test_no_partial_sum_is_rounded_to_the_results_type(device, dtype):
    problem = dict(m=16, n=4096, k=14336, dtype=dtype)
    assert {pick.config.split_k for pick in cs.choose(problem, device=device, count=100)} == {1}
    wide = cs.choose(problem | {"dtype_c": "f32"}, device=device, count=100)
    assert max(pick.config.split_k for pick in wide) > 1


def test_a_stated_alignment_keeps_tma_out():
    picks = cs.choose(dict(m=512, n=4096, k=1024, alignment_a=1, alignment_b=1))
    assert picks[0].config.kernel == "triton"


@pytest.mark.parametrize(("rows", "mainloop"), [(64, "Pingpong"), (128, "Cooperative")])
def test_an_open_main_loop_follows_the_tile(rows, mainloop):
    assert f"Specialized{mainloop}>" in paste_config(cs.Config(tile=(rows, 64, 64)), DENSE)


def test_extended_instructions_are_switched_on_before_any_header():
    text = paste_config(cs.Config(tile=(128, 208, 64), extended_mma=True), DENSE)
    assert text.index("#define CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED") < text.index("#include")
    assert "EXTENDED" not in paste_config(cs.Config(tile=(128, 208, 64)), DENSE)


def test_a_parallel_split_wraps_the_orders_scheduler_and_needs_no_clearing():
    serial = cs.Config(tile=(128, 64, 64), split_k=4, functor="SnakeM4")
    parallel = serial.model_copy(update={"parallel_split_k": True})
    texts = paste_config(serial, DENSE), paste_config(parallel, DENSE)
    wrapped = "ParallelSplitK<cutlass_swizzle::stream_k::SnakeM4Scheduler>>>;"
    assert [wrapped in text for text in texts] == [False, True]
    assert ["before every run()" in text for text in texts] == [True, False]


@pytest.mark.parametrize(("functor", "kept"), [("Sm90AlongM1", True), ("Sm90AlongM2", False)])
def test_a_swizzled_grouped_kernel_gets_no_host_shapes(functor, kept):
    text = paste_config(cs.Config(tile=(128, 128, 64), functor=functor), GROUPED)
    assert ("host_problem_shapes = nullptr" not in text) == kept


@pytest.mark.parametrize(("functor", "extra"), [("GroupedM64", {"GROUP_M": 64}), ("SnakeN4", {})])
def test_a_triton_configuration_runs_as_pasted(tmp_path, functor, extra):
    pytest.importorskip("triton")
    config = cs.Config(kernel="triton", tile=(128, 256, 64), functor=functor, stages=3, warps=8)
    (file := tmp_path / "pasted.py").write_text(paste_config(config, DENSE))
    pasted = runpy.run_path(str(file))["config"]
    assert pasted.kwargs == {"BLOCK_M": 128, "BLOCK_N": 256, "BLOCK_K": 64, **extra}
    assert (pasted.num_stages, pasted.num_warps) == (3, 8)


@pytest.mark.parametrize(
    ("fields", "problem", "cause"),
    [
        ({"warps": 4}, DENSE, "no warps"),
        ({"two_sm": True, "cluster": (2, 1)}, DENSE, "two_sm"),
        ({"mainloop": "pingpong", "split_k": 2}, DENSE, "ping-pong"),
        ({"split_k": 2}, GROUPED, "GemmProblem"),
        ({"parallel_split_k": True}, DENSE, "Give split_k"),
        ({"parallel_split_k": True, "decomposition": "stream_k"}, DENSE, "Give split_k"),
        ({"kernel": "gemm_universal", "parallel_split_k": True}, DENSE, "no parallel_split_k"),
        ({"functor": "Identity1"}, DENSE, "does not fit"),
        ({}, cs.GemmProblem(m=8, n=8, k=12), "Pad k"),
        ({}, cs.GemmProblem(m=8, n=8, k=8, dtype="f64"), "f16 and bf16"),
        ({"kernel": "triton", "swap_ab": True}, DENSE, "no swap_ab"),
        ({"kernel": "gemm_universal", "split_k": 2}, BATCHED, "not both"),
        ({"kernel": "gemm_universal"}, GROUPED, "gemm_grouped"),
        ({"kernel": "gemm_universal", "split_k": 2}, DENSE, "round each to bf16"),
        ({"kernel": "gemm_universal"}, SCALED, "written for block scales"),
        ({}, SCALED, "block scales need 128"),
        ({"kernel": "gemm"}, BATCHED, "cannot run a batch"),
        ({"kernel": "sm120"}, DENSE, "only FP8"),
        ({"kernel": "conv"}, DENSE, "not for conv"),
    ],
)
def test_nothing_in_a_configuration_is_dropped(fields, problem, cause):
    with pytest.raises(cs.SwizzleError, match=cause):
        paste_config(cs.Config(tile=(128, 128, 64), **fields), problem)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "fields"),
    [(FP8, {"persistent": True}), (GROUPED, {}), (GROUPED, {"functor": "SnakeM4"})],
)
def test_triton_kernels_compile(tmp_path, problem, fields):
    pytest.importorskip("triton")
    config = cs.Config(kernel="triton", tile=(64, 64, 64), **fields)
    kernel = cs.compile(config, problem, cache=tmp_path)
    assert (32 < kernel.registers < 256, kernel.local_bytes) == (True, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "fields"),
    [
        (
            cs.GemmProblem(m=8, n=8, k=8, dtype_c="f32", residual=True),
            {"kernel": "gemm", "split_k": 2},
        ),
        (BATCHED, {"kernel": "gemm_universal", "functor": "StreamK"}),
        (GROUPED, {"kernel": "gemm_grouped"}),
    ],
)
def test_2x_kernels_build_without_a_warning(nvcc, tmp_path, monkeypatch, problem, fields):
    monkeypatch.setattr(builder, "_FLAGS", (*builder._FLAGS, "-Werror=all-warnings"))
    config = cs.Config(tile=(64, 128, 32), stages=5, **fields)
    kernel = cs.compile(config, problem, device="A100", cache=tmp_path)
    visitor_bytes = 16 * (config.kernel == "gemm_grouped")
    assert (kernel.stages, kernel.shared_bytes) == (5, 5 * 192 * 64 + visitor_bytes)
    assert kernel.registers > 64
    pasted = paste_config(config, problem).splitlines()
    assert [line for line in pasted if line not in kernel.source] == [
        "  arguments.split_k_slices = 2;"
    ] * (config.split_k > 1)


@pytest.mark.slow
def test_a_hopper_kernel_compiles_as_pasted_on_the_newer_cutlass(
    nvcc, cutlass_47, tmp_path, monkeypatch
):
    monkeypatch.setenv("CUTLASS_PATH", str(cutlass_47))
    use = """
    cutlass::Status run(chosen::ElementA *a, chosen::ElementB *b, chosen::ElementC *c, void *w) {
      return chosen::Gemm().run(chosen::make_arguments(a, b, c, 200, 4096, 4096, 1, 132), w);
    }
    """
    parallel = SPLIT.model_copy(update={"parallel_split_k": True})
    (file := tmp_path / "pasted.cu").write_text(paste_config(parallel, FP8) + use)
    flags = ["-gencode=arch=compute_90a,code=sm_90a", "-Werror=all-warnings", "-c"]
    flags.append("-diag-suppress=20012")  # 4.7's own sm100_static_tile_scheduler.hpp draws it
    built = run_nvcc(nvcc, file, *flags, "-o", str(tmp_path / "pasted.o"))
    assert (built.returncode, built.stderr) == (0, "")


def scaled(dtype, **fields):
    return cs.GemmProblem(m=fields.pop("m", 4096), n=7168, k=2048, dtype=dtype, **fields)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "problem"),
    [
        ("B200", scaled("nvfp4", bias=True)),
        ("B200", scaled("mxfp4", m=16)),
        ("B300", scaled("mxfp8", m=300)),
        ("B200", scaled("e4m3", scaling="block")),
        ("GB200", scaled("e4m3", scaling="block", m=16)),
        ("B200", cs.GroupedProblem(m=[512, 0, 96, 900], n=4096, k=2048, dtype="bf16")),
        ("B200", cs.GroupedProblem(m=[100, 0, 300], n=4096, k=2048, dtype="mxfp8")),
        ("B200", cs.GemmProblem(m=112, n=256, k=51200, dtype="bf16")),
        ("GB300", cs.GemmProblem(m=112, n=256, k=51200, dtype="nvfp4")),
        ("RTX 5090", scaled("nvfp4")),
        ("RTX 5090", scaled("mxfp8")),
        ("RTX PRO 6000 Server", scaled("e4m3", scaling="block")),
    ],
    ids=str,
)
def test_blackwells_first_picks_build(nvcc, tmp_path, device, problem):
    pick = cs.choose(problem, device=device)[0]
    assert pick.config.kernel in ("sm100", "sm120")
    kernel = cs.compile(pick.config, problem, device=device, cache=tmp_path)
    assert kernel.stages >= 2 and kernel.registers > 32
    assert kernel.shared_bytes <= cs.get_device(device).block_shared_limit


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "swap_ab", "bytes_a", "bytes_b"),
    [
        # Rows are padded to 128, and 16 elements share a byte.
        (dict(dtype="nvfp4"), True, [128 * 32, 0, 384 * 32], 256 * 32),
        (dict(dtype="e4m3", scaling="block"), False, [100 * 16, 0, 300 * 16], 2 * 16),
    ],
)
def test_blackwells_groups_have_scales_of_their_own_size(nvcc, fields, swap_ab, bytes_a, bytes_b):
    rows, (n, k) = [100, 0, 300, 1], (256, 512)
    problem = cs.GroupedProblem(m=rows, n=n, k=k, **fields)
    tile = (128, 128, 128 if "scaling" in fields else 256)
    config = cs.Config(kernel="sm100", tile=tile, swap_ab=swap_ab)
    library = _load(cs.compile(config, problem, device="B200")._path)
    sizes = (ctypes.c_int * 12)(*(side for m in rows for side in (m, n, k)))
    tables = (ctypes.c_int64 * 512)()
    scale_a, scale_b = 0x7F12_3400_0000, 0x7F56_7800_0000
    request = _Request(scale_a=scale_a, scale_b=scale_b, sizes=sizes, batch=len(rows))
    request.host_tables = ctypes.addressof(tables)
    library.describe_groups(ctypes.byref(request))
    for first, lengths in ((scale_a, bytes_a), (scale_b, [bytes_b] * 3)):
        at = list(tables).index(first)
        assert tables[at : at + 4] == [*itertools.accumulate(lengths, initial=first)]


@pytest.mark.parametrize(
    ("problem", "fields", "cause"),
    [
        (scaled("nvfp4"), {"kernel": "sm90"}, "written for nvfp4 scales"),
        (scaled("e2m1"), {}, "FP4 with its scales"),
        (scaled("nvfp4", layout_b="row"), {}, "along K"),
        (scaled("mxfp8"), {"tile": (64, 128, 128)}, "128 rows on each SM"),
        (scaled("e4m3", scaling="block"), {"tile": (128, 256, 128)}, "256 registers"),
        (scaled("bf16"), {"tile": (128, 160, 64), "cluster": (2, 1), "two_sm": True}, "Use 192"),
        (scaled("bf16"), {"tile": (128, 192, 64), "split_k": 2}, "never splits such a tile"),
        (scaled("e4m3"), {"functor": "SnakeM4", "split_k": 2}, "no scheduler but its own"),
        (GROUPED, {"functor": "SnakeM4", "tile": (128, 128, 64)}, "no scheduler but its own"),
    ],
)
def test_what_blackwell_cannot_build_is_refused(problem, fields, cause):
    config = cs.Config(**{"kernel": "sm100", "tile": (128, 128, 256)} | fields)
    with pytest.raises(cs.SwizzleError, match=cause):
        cs.compile(config, problem, device="H100" if config.kernel == "sm90" else "B200")
