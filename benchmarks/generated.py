"""Kernels that CUTLASS's own generator writes from our picks, run through its library on Hopper.

    python generated.py FOLDER --build-only    # generates and compiles; needs no GPU
    python generated.py FOLDER                 # also checks the products, and takes the times

It needs plugins/heuristics with its extra `test`. A library that is in FOLDER is used again.
"""

import argparse
import csv
import ctypes
import importlib.metadata
import json
import subprocess
import sys
from pathlib import Path

from turns import in_turns

import cutlass_swizzle as cs
from cutlass_swizzle._build.tools import find_tool
from cutlass_swizzle._profiler.gpu import Gpu, LaunchError
from cutlass_swizzle._profiler.operands import Operands

# The generator builds every main loop for a pick. One of each is compiled here.
CASES = [
    (4096, 6144, 4096, "bf16", "align8_warpspecialized_pingpong_epi_tma"),
    (256, 136, 32768, "bf16", "stream_k_warpspecialized_cooperative_epi_tma"),
    (4096, 2000, 4096, "e4m3", "align16_warpspecialized_cooperative_fp8_fastaccum_epi_tma"),
]
ROUNDS = 15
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
        *(find_tool("nvcc"), "-std=c++17", "-O3", "-DNDEBUG", "--expt-relaxed-constexpr"),
        *("--shared", "-gencode=arch=compute_90a,code=sm_90a"),
        *(f"-I{source_path}/{each}" for each in includes),
        f"-Xcompiler=-fPIC,-idirafter,{curand}",
        folder / "driver.cu",
        *(next(folder.rglob(f"{name}.cu")) for name in names),
    ]
    subprocess.run([*command, "-o", folder / "kernels.so"], check=True)


def run(gpu, gemm, which, row):
    m, n, k = (int(row[name]) for name in "mnk")
    problem = cs.GemmProblem(m=m, n=n, k=k, dtype=row["dtype_a"], dtype_c="bf16", layout_c="column")
    operands, torch = Operands(gpu, problem), gpu.torch
    workspace = torch.empty(2**26, dtype=torch.uint8, device=gpu.device)
    order = row["raster_order"] == "along_m", int(row["swizzle_size"]), int(row["split_k_slices"])
    pointers = [each.data_ptr() for each in (operands.a, operands.b, operands.c, workspace)]

    def launch():
        sms = gpu.properties.multi_processor_count
        if failure := gemm(which, m, n, k, *order, sms, *pointers, workspace.numel()):
            raise LaunchError(failure.decode())

    for _ in range(2):  # the second finds the workspace as the first left it
        operands.check(launch)
    (seconds,) = in_turns(gpu, [launch], ROUNDS)
    print(f"{row['operation_name']}\n  {m}x{n}x{k}: right; {seconds * 1e6:.1f} us", end=", ")
    print(f"and {float(row['estimated_runtime']) * 1e6:.1f} predicted")


def main(args):
    args.folder.mkdir(exist_ok=True)
    if not (args.folder / "kernels.so").exists():
        generate(args.folder)
        build(args.folder)
    gemm = ctypes.CDLL(str((args.folder / "kernels.so").resolve())).gemm
    gemm.restype = ctypes.c_char_p
    numbers = [*[ctypes.c_int] * 4, ctypes.c_bool, *[ctypes.c_int] * 3]
    gemm.argtypes = [*numbers, *[ctypes.c_void_p] * 4, ctypes.c_size_t]
    if not args.build_only:
        gpu = Gpu()
        for which, row in enumerate(picks(args.folder)):
            run(gpu, gemm, which, row)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--build-only", action="store_true")
    main(parser.parse_args())
