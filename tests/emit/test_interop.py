"""CUTLASS's own emitters. `install` cannot be undone, so what must precede it has a process."""

import itertools
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cutlass_library.library as lib
import pytest
from cutlass_library import conv2d_operation, conv3d_operation, gemm_operation, manifest
from emit.generated import operation_3x, text_of
from support import Replay, docs_generator, run_nvcc

import cutlass_swizzle as cs
from cutlass_swizzle import interop
from cutlass_swizzle._emit import declarations, symbol

UNPATCHED = """
import runpy, sys
import cutlass_swizzle as cs
from cutlass_cppgen import swizzle
from cutlass_library.gemm_operation import EmitGemmUniversalInstance

operation = runpy.run_path(sys.argv[1])["operation"]
nine = cs.get_swizzling_functors()[:9]
for ours, theirs in zip(nine, swizzle.get_swizzling_functors(), strict=True):
    emit = EmitGemmUniversalInstance().emit
    assert emit(operation(ours)) == emit(operation(theirs))
    assert ours == theirs and theirs == ours and cs.get_functor(theirs) is ours
    assert (ours == swizzle.ThreadblockSwizzleStreamK) == (ours.name == "StreamK")
aliases = [name for name in dir(swizzle) if "Swizzle" in name]
assert len(aliases) == 9 and all(getattr(cs, name) == getattr(swizzle, name) for name in aliases)
"""


def test_the_nine_go_into_unpatched_emitters(tmp_path):
    command = [sys.executable, "-c", UNPATCHED, docs_generator()["__file__"]]
    # Importing cutlass_cppgen leaves a database in the working folder.
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.fixture(autouse=True)
def _installed():
    """Before a test looks up an emitter's `emit`, which `install` replaces."""
    interop.install()


def gemm(functor, kind=lib.GemmKind.Universal):
    interop.install()
    operation = docs_generator()["operation"](functor)
    operation.gemm_kind, operation.is_3x = kind, kind == lib.GemmKind.Universal3x
    return operation


def conv(functor, kind=lib.ConvKind.Fprop, axes=2):
    like = gemm(functor)
    layout = lib.LayoutType.TensorNHWC if axes == 2 else lib.LayoutType.TensorNDHWC
    tensors = [lib.TensorDescription(lib.DataType.f16, layout, 8)] * 3
    make = conv2d_operation.Conv2dOperation if axes == 2 else conv3d_operation.Conv3dOperation
    return make(
        *(kind, lib.IteratorAlgorithm.Analytic, 80, like.tile_description, *tensors),
        *(lib.DataType.f32, lib.StrideSupport.Strided),
        swizzling_functor=functor,
    )


@pytest.mark.parametrize("make", [gemm, conv, lambda functor: conv(functor, axes=3)])
def test_a_manifest_keeps_kernels_that_differ_only_in_functor(make, tmp_path):
    kernels = manifest.Manifest()
    kernels.curr_build_dir, kernels.filter_by_cc, kernels.kernel = str(tmp_path), False, None
    kernels.disable_full_archs_compilation = False
    for functor in (lib.SwizzlingFunctor.Identity8, cs.IdentitySwizzle2, cs.get_functor("SnakeM8")):
        kernels.append(make(functor))
    assert len(kernels.operations_by_name) == 3
    kernels.emit()
    (file,) = tmp_path.rglob("*_SnakeM8.cu")
    assert cs.emit("SnakeM8", "cutlass2") in file.read_text()
    assert len(list(tmp_path.rglob("cutlass_*.cu"))) == 3


def test_the_usual_functor_keeps_its_kernels_name_and_install_is_idempotent():
    name = "cutlass_tensorop_f16_s16816gemm_f16_128x128_32x4_tn_align8"
    assert gemm(cs.IdentitySwizzle8).procedural_name() == name
    assert gemm(cs.HorizontalSwizzle).procedural_name() == f"{name}_Horizontal"


def test_cutlasss_own_members_are_renamed_only_when_they_collide():
    kernels = manifest.Manifest()
    kernels.filter_by_cc = False
    for name in ("Identity4", "Identity4", "Identity1", "Identity8"):
        kernels.append(conv(lib.SwizzlingFunctor[name]))
    endings = [name.rpartition("_")[2] for name in kernels.operations_by_name]
    assert endings == ["align8", "Identity1", "Identity8"]


def test_a_full_model_brings_its_include():
    text = gemm_operation.EmitGemmUniversalInstance().emit(gemm(Replay([])))
    assert re.search(r'#include "replay.h".*\n    Replay,\n', text, re.DOTALL)


@pytest.mark.parametrize(
    ("name", "kind", "instead"),
    [
        ("StreamK", "Gemm", "gemm_universal"),
        ("SnakeM8", "Universal3x", "sm80 .* is not persistent"),
        ("SnakeM8", "PlanarComplex", "ignore"),
        ("Sm90AlongM2", "Universal", "launch arguments"),
    ],
)
def test_emitters_refuse_what_would_not_work(name, kind, instead):
    operation = gemm(cs.get_functor(name), lib.GemmKind[kind])
    emitter = gemm_operation.EmitGemmConfigurationLibrary("", "").instance_emitter[
        operation.gemm_kind
    ]
    with pytest.raises(cs.SwizzleError, match=instead):
        emitter().emit(operation)


@pytest.mark.parametrize(
    ("target", "kernel"),
    [
        ("cutlass3", {}),
        ("cutlass3", {"schedule": "CpAsyncWarpSpecializedCooperative"}),
        ("cutlass3_stream_k", {"stream_k": True}),
        ("cutlass3_grouped", {"schedule": "PtrArrayTmaWarpSpecializedPingpong"}),
        ("sm100", {"schedule": "TmaWarpSpecialized1SmSm100", "arch": 100}),
        ("sm100", {"arch": 120, "element": "e4m3"}),
    ],
)
def test_an_order_becomes_a_3x_kernels_scheduler_and_changes_nothing_else(target, kernel):
    stock, ordered = operation_3x(None, **kernel), operation_3x("SnakeM8", **kernel)
    name, tag = stock.procedural_name(), lib.TileSchedulerTag[stock.tile_scheduler]
    expected = text_of(stock).replace(name, f"{name}_SnakeM8")
    expected = expected.replace(f"{tag}>;", f"{symbol(ordered.swizzling_functor, target)}>;")
    assert text_of(ordered) == f"\n{cs.emit('SnakeM8', target)}{expected}"
    assert ordered.tile_scheduler == stock.tile_scheduler


def test_a_manifest_keeps_3x_kernels_that_differ_only_in_order(tmp_path):
    kernels = manifest.Manifest()
    kernels.curr_build_dir, kernels.disable_full_archs_compilation = str(tmp_path), False
    for functor in (None, "SnakeM8", "Adaptive"):
        operation_3x(functor, kernels=kernels)
    kernels.emit()
    assert len(list(tmp_path.rglob("cutlass3x_*.cu"))) == 3
    (file,) = tmp_path.rglob("*_SnakeM8.cu")
    assert cs.emit("SnakeM8", "cutlass3") in file.read_text()


@pytest.mark.parametrize(
    ("name", "kernel", "cause"),
    [
        ("Identity8", {}, "ignore a 2.x functor.*Sm90AlongN8"),
        ("Sm90AlongM2", {}, "launch arguments.*max_swizzle_size = 2;"),
        ("Sm90AlongM2", {"arch": 120}, "Hopper's.*Sm100AlongM2"),
        ("SnakeM8", {"schedule": "TmaWarpSpecialized"}, "not persistent.*cooperative"),
        ("SnakeM8", {"schedule": "TmaWarpSpecializedPingpong", "stream_k": True}, "ping-pong"),
        ("SnakeM8", {"arch": 120, "stream_k": True}, "Stream-K sm120"),
        (
            "SnakeM8",
            {"arch": 100, "schedule": "PtrArrayTmaWarpSpecialized1SmSm100"},
            "grouped sm100",
        ),
    ],
)
def test_the_3x_emitter_refuses_what_would_not_work(name, kernel, cause):
    with pytest.raises(cs.SwizzleError, match=cause):
        text_of(operation_3x(name, **kernel))


def test_a_full_model_is_the_scheduler_only_of_what_it_is_written_for():
    model = Replay([])
    model.kernels = ("sm90",)
    assert re.search(
        r'#include "replay.h".*\n    Replay>;', text_of(operation_3x(model)), re.DOTALL
    )
    with pytest.raises(cs.SwizzleError, match="written for decomposition"):
        text_of(operation_3x(model, stream_k=True))
    with pytest.raises(cs.SwizzleError, match="written for groups"):
        cs.emit(model, "cutlass3_grouped")
    model.also_takes = ("groups",)
    assert cs.emit(model, "cutlass3_grouped").endswith("using TileScheduler = Replay;\n")


@pytest.mark.slow
def test_the_documented_generator_compiles(nvcc, tmp_path):
    subprocess.run([sys.executable, docs_generator()["__file__"], tmp_path], check=True)
    files = list(tmp_path.glob("*.cu"))
    assert len(files) == len(cs.get_swizzling_functors(kernel="gemm_universal")) >= 23
    sample = [f for f in files if f.stem.endswith(("align8", "Horizontal", "StreamK", "Adaptive"))]
    assert len(sample) == 4

    def device_code(file):
        done = run_nvcc(nvcc, file, "-arch=sm_80", "-ptx", "-o", f"{file}.ptx")
        assert done.returncode == 0, done.stderr[:3000]
        return Path(f"{file}.ptx").read_text()

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        assert all("mma.sync" in code for code in pool.map(device_code, sample))


OPERANDS = (
    "float, cutlass::layout::{0}, " * 3 + "float, cutlass::arch::OpClassSimt, cutlass::arch::Sm50"
)
SHAPES = (
    "cutlass::gemm::GemmShape<32, 64, 8>, cutlass::gemm::GemmShape<32, 64, 8>, "
    "cutlass::gemm::GemmShape<1, 1, 1>, "
    "cutlass::epilogue::thread::LinearCombination<float, 1>, Order, 2"
)
GEMM_ARGUMENTS = f"<{OPERANDS.format('RowMajor')}, {SHAPES}>"
CONV_ARGUMENTS = (
    f"<{OPERANDS.format('TensorNHWC')}, {SHAPES}, cutlass::arch::OpMultiplyAdd, "
    "cutlass::conv::IteratorAlgorithm::kAnalytic>::Kernel"
)
CONVOLUTION = "cutlass::conv::device::ImplicitGemmConvolution<cutlass::conv::kernel::DefaultConv2d"
FAMILIES = {
    "gemm": ("gemm/device/gemm.h", f"cutlass::gemm::device::Gemm{GEMM_ARGUMENTS}"),
    "gemm_universal": (
        "gemm/device/gemm_universal.h",
        f"cutlass::gemm::device::GemmUniversal{GEMM_ARGUMENTS}",
    ),
    "conv": ("conv/kernel/default_conv2d_fprop.h", f"{CONVOLUTION}Fprop{CONV_ARGUMENTS}>"),
    "strided_dgrad": ("conv/kernel/default_conv2d_dgrad.h", f"{CONVOLUTION}Dgrad{CONV_ARGUMENTS}>"),
}
CLAIMS = [
    *itertools.product(["Identity8", "Horizontal", "StreamK", "SnakeM8"], FAMILIES),
    *itertools.product(
        ["StridedDgradIdentity4", "StridedDgradHorizontal"], ["gemm_universal", "strided_dgrad"]
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kernel"), CLAIMS)
def test_functors_compile_with_just_the_kernels_that_they_claim(nvcc, tmp_path, name, kernel):
    functor, (header, device_type) = cs.get_functor(name), FAMILIES[kernel]
    source = tmp_path / "kernel.cu"
    source.write_text(
        f'#include "cutlass/{header}"\n'
        '#include "cutlass/conv/device/implicit_gemm_convolution.h"\n'
        f"{declarations(functor, kernel)}\n"
        f"using Order = {functor.cpp_type};\nusing Op = {device_type};\n"
        "void run(Op::Arguments const &arguments) { Op()(arguments); }\n"
    )
    done = run_nvcc(nvcc, source, "-arch=sm_80", "-ptx", "-o", str(tmp_path / "kernel.ptx"))
    assert (done.returncode == 0) == (kernel in functor.kernels), done.stderr[:3000]


@pytest.mark.slow
@pytest.mark.parametrize("pingpong", [False, True])
def test_an_emitted_scheduler_builds_into_hopper_kernels(nvcc, tmp_path, pingpong):
    options = {"kernel": "sm90", "tile": (128, 64, 64), "cluster": (2, 1), "pingpong": pingpong}
    problem = {"m": 8, "n": 8, "k": 8, "dtype": "bf16" if pingpong else "f16"}
    assert cs.profile(problem, ["Adaptive"], build_only=True, cache=tmp_path, **options) == []
    (library,) = tmp_path.iterdir()
    built_at = library.stat().st_mtime_ns
    cs.profile(problem, ["Adaptive"], build_only=True, cache=tmp_path, **options)
    assert library.stat().st_mtime_ns == built_at
