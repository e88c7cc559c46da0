"""The header with the real CUTLASS, warnings on."""

import runpy
import subprocess

import pytest
from manual.pages import example
from support import TESTS

import cutlass_swizzle as cs

pytestmark = pytest.mark.slow
FLAGS = ("-std=c++17", "-DNDEBUG", "--expt-relaxed-constexpr")
WARNINGS = ("-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror")
# nvcc 13 warns of a defaulted constructor in 4.7's sm100_static_tile_scheduler.hpp.
WARNINGS += ("-diag-suppress=20012",)


def build(nvcc, cutlass, source, folder, *flags):
    """CUTLASS's own headers have unused parameters, so they count as the system's."""
    paths = ("-isystem", cutlass / "include", f"-I{folder}", "-o", folder / "program", source)
    command = [nvcc, *FLAGS, *WARNINGS, *flags, *paths]
    built = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert (built.returncode, built.stderr[:4000]) == (0, "")


@pytest.mark.parametrize("version", ["cutlass_42", "cutlass_47"])
def test_every_m_gets_its_kernel_arguments_and_workspace(nvcc, version, request, tmp_path):
    table = cs.DispatchTable.read(TESTS / "data/dispatch/format_1.json")
    table.write(tmp_path / "table.h")
    table.write(tmp_path / "table.py")
    flags = ["-gencode=arch=compute_90a,code=sm_90a"]
    flags += ["-Xlinker=--wrap=cudaGetDevice,--wrap=cudaDeviceGetAttribute"]
    flags += ["-DCUTLASS_ENABLE_GDC_FOR_SM90"] * (version == "cutlass_47")  # so with PDL
    build(nvcc, request.getfixturevalue(version), TESTS / "dispatch/launches.cu", tmp_path, *flags)

    printed = subprocess.check_output([tmp_path / "program"], text=True, timeout=60)
    *lines, largest, not_held, misaligned, too_small = printed.splitlines()
    rows = [list(map(int, line.split())) for line in lines]
    lookup = runpy.run_path(str(tmp_path / "table.py"))["lookup"]
    choices = {m: choice for m in range(301) if (choice := lookup(m, 512, 4096))}
    assert [(m, kernel, *settings) for m, kernel, _, *settings in rows] == [
        (m, choice.kernel, *choice.arguments.values()) for m, choice in choices.items()
    ]
    workspace = {m: size for m, _, size, *_ in rows}
    assert workspace[8] == 0
    assert workspace[64] >= 64 * 512 * 4  # a float for each element of C
    assert int(largest) == max(workspace.values())
    assert "Not Supported" in not_held and "Misaligned" in misaligned and "Workspace" in too_small


def test_a_table_of_2x_kernels_builds_with_the_manuals_call(nvcc, cutlass_47, tmp_path):
    fields = cs.DispatchTable.read(TESTS / "data/dispatch/format_1.json").model_dump()
    small = {"kernel": "gemm_universal", "tile": (32, 64, 32)}
    fields["kernels"] = [small | {"functor": "Identity1"}, small | {"functor": "StreamK"}]
    fields["layers"][0]["ranges"] = [
        {"first_m": 1, "last_m": 8, "kernel": 0, "functor": "Identity1"},
        {"first_m": 9, "last_m": 64, "kernel": 1, "functor": "StreamK"},
    ]
    cs.DispatchTable(**fields).write(tmp_path / "llama.h")
    include, calls = example("docs/dispatch.md", "dispatch_llama::gemm").split("\n", 1)
    given = "int m, int n, int k, void *a, void *b, void *c, void *workspace, cudaStream_t stream"
    (source := tmp_path / "use.cu").write_text(
        f"{include}\ncutlass::Status run({given}) {{{calls}return status;\n}}\n"
    )
    build(nvcc, cutlass_47, source, tmp_path, "-arch=sm_80", "-c")


def test_a_table_with_a_parallel_split_builds(nvcc, cutlass_42, tmp_path):
    table = cs.dispatch_table([dict(m=200, n=1536, k=17920)], budget=1)
    assert table.kernels[0].parallel_split_k
    table.write(tmp_path / "split.h")
    (source := tmp_path / "use.cu").write_text(
        '#include "split.h"\nauto *gemm = &dispatch_split::gemm;\n'
    )
    build(nvcc, cutlass_42, source, tmp_path, "-gencode=arch=compute_90a,code=sm_90a", "-c")


def test_a_table_of_nvfp4_kernels_builds(nvcc, cutlass_47, tmp_path):
    shapes = [dict(m=m, n=1024, k=16384, dtype="e2m1", scaling="nvfp4") for m in (16, 512)]
    cs.dispatch_table(shapes, device="B200", budget=1).write(tmp_path / "fp4.h")
    (source := tmp_path / "use.cu").write_text(
        '#include "fp4.h"\nauto *gemm = &dispatch_fp4::gemm;\n'
    )
    build(nvcc, cutlass_47, source, tmp_path, "-gencode=arch=compute_100a,code=sm_100a", "-c")
