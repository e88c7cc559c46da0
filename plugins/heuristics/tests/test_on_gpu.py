"""Kernels that CUTLASS's generator writes from our picks, run through its library on Hopper."""

import csv
import ctypes
import importlib.metadata
import json
import subprocess
import sys
from pathlib import Path

import pytest

# The generator builds every main loop for a pick. One of each is compiled here.
CASES = [
    (4096, 6144, 4096, "bf16", "align8_warpspecialized_pingpong_epi_tma"),
    (256, 136, 32768, "bf16", "stream_k_warpspecialized_cooperative_epi_tma"),
    (4096, 2000, 4096, "e4m3", "align16_warpspecialized_cooperative_fp8_fastaccum_epi_tma"),
]
DRIVER = """\
#include <vector>
#include "cutlass/library/library.h"
#include "cutlass/library/manifest.h"

namespace cutlass::library {{
OperationVector const &Manifest::operations() const {{ return operations_; }}
{declarations}

extern "C" char const *gemm(int which, int m, int n, int k, bool along_m, int swizzle, int splits,
                            int sms, void *a, void *b, void *d, void *workspace, size_t bytes) {{
  static Manifest manifest;
  if (manifest.operations().empty()) {{ {calls} }}
  Operation const &op = *manifest.operations()[which];
  float const alpha = 1, beta = 0;
  GemmUniversalConfiguration configuration;
  GemmUniversalArguments given;
  given.problem_size = {{m, n, k}};
  given.A = a, given.B = b, given.C = given.D = d;
  given.lda = given.ldb = k, given.ldc = given.ldd = m;
  given.alpha = &alpha, given.beta = &beta, given.pointer_mode = ScalarPointerMode::kHost;
  given.raster_order = along_m ? RasterOrder::kAlongM : RasterOrder::kAlongN;
  given.swizzle_size = swizzle, given.split_k_slices = splits, given.sm_count = sms;
  if (op.get_device_workspace_size(&configuration, &given) > bytes) return "too little workspace";
  struct alignas(128) Line {{ char bytes[128]; }};
  std::vector<Line> host(op.get_host_workspace_size(&configuration) / sizeof(Line) + 1);
  Status status = op.can_implement(&configuration, &given);
  if (status == Status::kSuccess) status = op.initialize(&configuration, host.data(), workspace);
  if (status == Status::kSuccess) status = op.run(&given, host.data(), workspace);
  return status == Status::kSuccess ? nullptr : cutlassGetStatusString(status);
}}
}}
"""


def generate(folder):
    problems = [
        dict(m=m, n=n, k=k, dtype_a=dtype, dtype_b=dtype, dtype_d="bf16", layout="tnn")
        for m, n, k, dtype, _ in CASES
    ]
    (folder / "problems.json").write_text(json.dumps(problems))
    command = [
        Path(sys.executable).with_name("cutlass-swizzle-generator"),
        *("--heuristics-problems-file", "problems.json", "--heuristics-testlist-file", "tests.csv"),
        *("--heuristics-gpu", "H100_SXM", "--heuristics-configs-per-problem", "1"),
        *("--architectures", "90a", "--cuda-version", "12.9"),
    ]
    subprocess.run(command, cwd=folder, check=True)


def picks(folder):
    """The generator's line for each case."""
    rows = list(csv.DictReader((folder / "tests.csv").read_text().splitlines()))
    return [
        next(row for row in rows if int(row["n"]) == n and row["operation_name"].endswith(ending))
        for _, n, _, _, ending in CASES
    ]


def build(folder):
    from cutlass_library import source_path

    names = [row["operation_name"] for row in picks(folder)]
    declarations = "\n".join(f"void initialize_{name}(Manifest &);" for name in names)
    calls = " ".join(f"initialize_{name}(manifest);" for name in names)
    (folder / "driver.cu").write_text(DRIVER.format(declarations=declarations, calls=calls))
    includes = ("include", "tools/util/include", "tools/library/include", "tools/library/src")
    curand = importlib.metadata.distribution("nvidia-curand").locate_file("nvidia/cu13/include")
    command = [
        *("nvcc", "-std=c++17", "-O3", "-DNDEBUG", "--expt-relaxed-constexpr"),
        *("--shared", "-gencode=arch=compute_90a,code=sm_90a"),
        *(f"-I{source_path}/{each}" for each in includes),
        f"-Xcompiler=-fPIC,-idirafter,{curand}",
        folder / "driver.cu",
        *(next(folder.rglob(f"{name}.cu")) for name in names),
    ]
    subprocess.run([*command, "-o", folder / "kernels.so"], check=True)


def check(torch, gemm, which, row):
    m, n, k = (int(row[name]) for name in "mnk")
    dtype = torch.float8_e4m3fn if row["dtype_a"] == "e4m3" else torch.bfloat16
    a, w = (torch.randn(rows, k, device="cuda").to(dtype) for rows in (m, n))
    expected = w.float() @ a.float().T  # the result is column-major
    result = torch.empty_like(expected, dtype=torch.bfloat16)
    workspace = torch.empty(2**26, dtype=torch.uint8, device="cuda")
    order = row["raster_order"] == "along_m", int(row["swizzle_size"]), int(row["split_k_slices"])
    pointers = [each.data_ptr() for each in (a, w, result, workspace)]
    sms = torch.cuda.get_device_properties(0).multi_processor_count
    for _ in range(2):  # the second finds the workspace as the first left it
        result.fill_(float("nan"))
        assert gemm(which, m, n, k, *order, sms, *pointers, workspace.numel()) is None
        assert (result - expected).norm() < 0.01 * expected.norm()


def test_generated_kernels_give_right_products(tmp_path):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("these kernels need a Hopper GPU")
    generate(tmp_path)
    build(tmp_path)
    gemm = ctypes.CDLL(str(tmp_path / "kernels.so")).gemm
    gemm.restype = ctypes.c_char_p
    numbers = [*[ctypes.c_int] * 4, ctypes.c_bool, *[ctypes.c_int] * 3]
    gemm.argtypes = [*numbers, *[ctypes.c_void_p] * 4, ctypes.c_size_t]
    for which, row in enumerate(picks(tmp_path)):
        check(torch, gemm, which, row)
