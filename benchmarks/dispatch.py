"""A dispatch table's header beside cuBLAS, on the layers of Llama 3 8B with M from 1 to 16,384.

    python dispatch.py FOLDER --build-only     # chooses and compiles; needs no GPU
    python dispatch.py FOLDER                  # also checks the products, and takes the times
    python dispatch.py FOLDER --predicted      # only what the model says of M that were not weighed
    python dispatch.py --report ../tests/data/dispatch/h100.json    # prints stored times again

FOLDER keeps the table, the library and times.json.
A library that is there is used again with its own table.
"""

import argparse
import ctypes
import functools
import json
import random
import statistics
import subprocess
from pathlib import Path

from turns import in_turns

import cutlass_swizzle as cs
from cutlass_swizzle._build.nvcc import cutlass_headers
from cutlass_swizzle._build.tools import find_tool
from cutlass_swizzle._profiler.gpu import Gpu, LaunchError
from cutlass_swizzle._profiler.operands import Operands

MODEL = {
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "vocab_size": 128256,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "torch_dtype": "bfloat16",
}
TOKENS = [2**power for power in range(15)]
ROUNDS = 9
RANDOM_MS = 30
BANDS = [(1, 64), (65, 512), (513, 4096), (4097, 16384)]
WRAPPER = """\
#include "llama.h"

extern "C" size_t workspace_size() { return dispatch_llama::largest_workspace_size(); }

extern "C" char const *gemm(int m, int n, int k, void *a, void *b, void *c, void *workspace,
                            size_t bytes) {
  cutlass::Status status = dispatch_llama::gemm({m, n, k}, a, b, c, workspace, bytes);
  return status == cutlass::Status::kSuccess ? nullptr : cutlassGetStatusString(status);
}
"""
FLAGS = [
    *("-std=c++17", "-O3", "-DNDEBUG", "--expt-relaxed-constexpr", "--shared"),
    *("-Werror=all-warnings", "-diag-suppress=20012", "-Xcompiler=-fPIC,-Wall,-Wextra,-Werror"),
]


def choose_table(args):
    (config := args.folder / "config.json").write_text(json.dumps(MODEL))
    shapes = [
        shape._replace(problem=problem_of(shape.problem, shape.problem.m, args.dtype))
        for shape in cs.read_shapes(config, tokens=TOKENS)
    ]
    return cs.dispatch_table(shapes, device=args.device, budget=args.budget)


def build(table, folder):
    for name in ("llama.json", "llama.h"):
        table.write(folder / name)
    (folder / "llama.cu").write_text(WRAPPER)
    arch = cs.get_device(table.device).compute_capability
    target = f"{arch}a" if arch >= 90 else arch
    command = [find_tool("nvcc"), *FLAGS, f"-gencode=arch=compute_{target},code=sm_{target}"]
    command += ["-isystem", cutlass_headers(), folder / "llama.cu", "-o", folder / "llama.so"]
    subprocess.run(command, check=True)


def problem_of(layer, m, dtype=None):
    dtype = dtype or layer.operands.partition("_")[0]
    return cs.GemmProblem(m=m, n=layer.n, k=layer.k, dtype=dtype, dtype_c="bf16")


def range_of(layer, m):
    return next(each for each in layer.ranges if m <= each.last_m)


def ragged_ms(layer, count):
    draw = random.Random(layer.n)
    return sorted(round(TOKENS[-1] ** draw.random()) for _ in range(count))


def summarise(title, ratios):
    mean = statistics.geometric_mean(ratios)
    print(f"{title}: geomean {mean:.3f}, worst {max(ratios):.3f}, of {len(ratios)}")


def predict(table):
    print(str(table).rpartition("\n\n")[2])
    ratios = []
    for layer in table.layers:
        for m in ragged_ms(layer, 100):
            problem, own = problem_of(layer, m), table.lookup(m, layer.n, layer.k)
            served, free = (
                cs.choose(problem, device=table.device, among=among)[0].seconds
                for among in ([own], None)
            )
            ratios.append(served / free)
    summarise("predicted over a free choice, at random M", ratios)


class Header:
    def __init__(self, gpu, library):
        self.gpu, self.library = gpu, ctypes.CDLL(str(library.resolve()))
        self.library.workspace_size.restype = ctypes.c_size_t
        self.library.gemm.restype = ctypes.c_char_p
        self.library.gemm.argtypes = [*[ctypes.c_int] * 3, *[ctypes.c_void_p] * 4, ctypes.c_size_t]
        size = self.library.workspace_size()
        self.workspace = gpu.torch.empty(size, dtype=gpu.torch.uint8, device=gpu.device)
        one = gpu.torch.ones((), device=gpu.device)
        options = {"scale_a": one, "scale_b": one, "out_dtype": gpu.torch.bfloat16}
        self.multiply_fp8 = functools.partial(gpu.torch._scaled_mm, **options, use_fast_accum=True)

    def launch(self, operands):
        pointers = [it.data_ptr() for it in (operands.a, operands.b, operands.c, self.workspace)]
        if failure := self.library.gemm(*operands.sizes[0], *pointers, self.workspace.numel()):
            raise LaunchError(failure.decode())

    def check(self, layer, m):
        """Twice, since the second launch finds the workspace as the first left it."""
        operands = Operands(self.gpu, problem_of(layer, m))
        served = range_of(layer, m)
        for _ in range(2):
            roundings = 1 if served.decomposition else served.split_k
            try:
                operands.check(lambda: self.launch(operands), roundings)
            except LaunchError as error:
                raise SystemExit(f"{layer.names[0]} at M = {m}, {served}: {error}") from None
        return operands

    def beside_cublas(self, layer, m):
        operands = self.check(layer, m)
        a, b, c = (operands.matrices(name)[0].squeeze(0) for name in "abc")
        multiply = self.multiply_fp8 if operands.is_fp8 else self.gpu.torch.matmul
        launches = [lambda: self.launch(operands), lambda: multiply(a, b, out=c)]
        ours, cublas = (round(1e6 * each, 2) for each in in_turns(self.gpu, launches, ROUNDS))
        kernel = range_of(layer, m).kernel
        return {"layer": layer.names[0], "m": m, "kernel": kernel, "us": ours, "cublas_us": cublas}


def measure(table, folder):
    header = Header(gpu := Gpu(), folder / "llama.so")
    kernels = [kernel.model_dump(exclude_defaults=True) for kernel in table.kernels]
    stored = {"card": gpu.card().model_dump(), "kernels": kernels}
    # The table was chosen for the powers of two. It has not seen the others.
    for kind, ms_of in {
        "powers of two": lambda _: TOKENS,
        "random M": lambda layer: ragged_ms(layer, RANDOM_MS),
    }.items():
        stored[kind] = [header.beside_cublas(it, m) for it in table.layers for m in ms_of(it)]
    (folder / "times.json").write_text(json.dumps(stored))
    report(folder / "times.json")
    for layer in table.layers:
        for m in {end for each in layer.ranges for end in (each.first_m, each.last_m)}:
            header.check(layer, m)
    ranges = sum(len(layer.ranges) for layer in table.layers)
    print(f"Every timed product is right, and so are those at both ends of all {ranges} ranges.")


def report(file):
    stored = json.loads(file.read_text())
    print(f"{stored['card']['name']}, {stored['card']['check_flops'] / 1e12:.0f} TFLOP/s")
    for kind in ("powers of two", "random M"):
        rows = stored[kind]
        groups = {f"{len(stored['kernels'])} kernels over cuBLAS, at {kind}": rows}
        for low, high in BANDS:
            groups[f"  M from {low} to {high}"] = [it for it in rows if low <= it["m"] <= high]
        for row in rows:
            groups.setdefault(f"  {row['layer']}", []).append(row)
        for title, group in groups.items():
            summarise(title, [row["us"] / row["cublas_us"] for row in group])


def main(args):
    if args.report:
        report(args.folder)
        return
    args.folder.mkdir(exist_ok=True)
    if args.predicted:
        predict(choose_table(args))
        return
    if not (args.folder / "llama.so").exists():
        build(choose_table(args), args.folder)
    table = cs.DispatchTable.read(args.folder / "llama.json")
    print(f"{args.folder} holds {len(table.kernels)} kernels for the {table.device}.")
    if not args.build_only:
        measure(table, args.folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="H100", help="a preset")
    parser.add_argument("--dtype", default="bf16", choices=["bf16", "e4m3"], help="of A and B")
    parser.add_argument("--budget", type=int, default=8)
    parser.add_argument("--build-only", action="store_true")
    parser.add_argument("--predicted", action="store_true")
    parser.add_argument("--report", action="store_true")
    main(parser.parse_args())
