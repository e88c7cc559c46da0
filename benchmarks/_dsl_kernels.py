"""CuTe DSL kernels with our schedulers in them, compiled ahead of time into one library.

Each is called as name(a, b, c, m, n, k, batch, clusters), and gives CUDA's error code.
"""

import runpy
import subprocess
from pathlib import Path

import cuda.bindings.driver as driver
import cutlass
import cutlass.cute as cute
from cutlass import BFloat16, Int32

import cutlass_swizzle as cs
from cutlass_swizzle._build.tools import find_tool

ENTRY = """
#include "{name}.h"
extern "C" int {name}(void *a, void *b, void *c, int m, int n, int k, int batch, int clusters) {{
  static {name}_Kernel_Module_t module;
  if (!module.module) {name}_Kernel_Module_Load(&module);
  return cute_dsl_{name}_wrapper(&module, a, b, c, m, n, k, batch, clusters, nullptr);
}}
"""


def walk(order, cluster):
    """On m x n tiles, each block writes (m, n, batch) to c[block, turn], for up to k turns."""
    exec(cs.emit(order, "cute_dsl"), scope := {})
    Params, Scheduler = scope[f"{order}Params"], scope[f"{order}Scheduler"]

    @cute.kernel
    def kernel(log, params):
        x, y, z = cute.arch.block_idx()
        block = x + cluster[0] * (y + cluster[1] * z)
        scheduler = Scheduler.create(params, cute.arch.block_idx(), cute.arch.grid_dim())
        work = scheduler.initial_work_tile_info()
        while work.is_valid_tile:
            for axis in cutlass.range_constexpr(3):
                log[axis, scheduler.num_tiles_executed, block] = work.tile_idx[axis]
            scheduler.advance_to_next_work()
            work = scheduler.get_current_work()

    @cute.jit
    def launch(a, b, c, m, n, k, batch, clusters, stream):
        params = Params((m, n, batch), (*cluster, 1))
        grid = Scheduler.get_grid_shape(params, clusters)
        log = cute.make_tensor(c, cute.make_layout((3, k, cute.size(grid))))
        kernel(log, params).launch(grid=grid, block=(1, 1, 1), cluster=(*cluster, 1), stream=stream)

    return launch, Int32


def gemm(example, folder, order, tile, cluster):
    """NVIDIA's example, edited as docs/emitting.md says. A stock order leaves it as it is."""
    text, swizzle, is_along_m = example.read_text(), 1, True
    if order.startswith("Sm90Along"):
        swizzle, is_along_m = int(order[-1]), order[-2] == "M"
    else:
        stock_arguments = (
            "cluster_shape_mnl,\n            swizzle_size,\n            raster_along_m"
        )
        for old, new in {
            stock_arguments: "cluster_shape_mnl",
            "utils.PersistentTileSchedulerParams": f"{order}Params",
            "utils.StaticPersistentTileScheduler": f"{order}Scheduler",
        }.items():
            if old not in text:
                raise SystemExit(f"{example} lacks {old!r}.")
            text = text.replace(old, new)
        text = cs.emit(order, "cute_dsl") + text
    (file := folder / f"gemm_{order}.py").write_text(text)
    make = runpy.run_path(str(file))["HopperWgmmaGemmPersistentKernel"]
    product = make(cutlass.Float32, tile, cluster, swizzle, is_along_m)

    def matrices(pointer, rows, cols, batch):
        return cute.make_tensor(pointer, cute.make_ordered_layout((rows, cols, batch), (1, 0, 2)))

    @cute.jit
    def launch(a, b, c, m, n, k, batch, clusters, stream):
        operands = matrices(a, m, k, batch), matrices(b, n, k, batch), matrices(c, m, n, batch)
        product(*operands, clusters, stream)

    return launch, BFloat16


def build(kernels, folder):
    """`kernels` maps names to what walk() and gemm() give."""
    for name, (launch, dtype) in kernels.items():
        pointer = cute.runtime.make_ptr(dtype, 0, cutlass.AddressSpace.gmem, assumed_align=16)
        arguments = [*[pointer] * 3, *[Int32(1)] * 5, driver.CUstream(0)]
        compiled = cute.compile(launch, *arguments, options="--gpu-arch sm_90a")
        compiled.export_to_c(str(folder), name, name)
    (source := folder / "entries.cpp").write_text("".join(ENTRY.format(name=it) for it in kernels))
    runtime = next(Path(cutlass.__file__).parents[2].glob("*/lib/libcuda_dialect_runtime_static.a"))
    objects = [folder / f"{name}.o" for name in kernels]
    command = [find_tool("nvcc"), "--shared", "-Xcompiler=-fPIC", source, *objects, runtime]
    subprocess.run([*command, "-o", folder / "kernels.so"], check=True)
