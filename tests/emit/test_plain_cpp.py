import subprocess

import pytest
from random_orders import random_order
from support import on_tiles

import cutlass_swizzle as cs
from cutlass_swizzle._profiler.events import require_driver

ORDERS = [*map(random_order, range(8)), *map(cs.get_functor, ["SnakeN4", "Adaptive"])]
PROGRAM = """
#include <cstdio>

#ifdef CUTLASS_HOST_DEVICE
#error the header left its macro behind
#endif

#ifdef __CUDACC__
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

constexpr int kRows = 37, kCols = 29, kOrders = {count};
using Tiles = int[kOrders][kRows * kCols][2];

ANYWHERE void find(Tiles &tiles, int i, int rows, int cols) {{
{calls}
}}

#ifdef __CUDACC__
__device__ Tiles found;
__global__ void kernel(int rows, int cols) {{ find(found, blockIdx.x, rows, cols); }}
#endif

int main([[maybe_unused]] int argc, char **) {{
  static Tiles tiles;
#ifdef __CUDACC__
  if (argc > 1) {{
    kernel<<<kRows * kCols, 1>>>(kRows, kCols);
    if (cudaMemcpyFromSymbol(tiles, found, sizeof tiles) != cudaSuccess) return 1;
  }} else
#endif
    for (int i = 0; i < kRows * kCols; ++i) find(tiles, i, kRows, kCols);
  for (auto &order : tiles) {{
    for (auto &tile : order) std::printf("%d %d ", tile[0], tile[1]);
  }}
}}
"""
CALL = "  cutlass_swizzle::{0}_tile(i, rows, cols, tiles[{1}][i][0], tiles[{1}][i][1]);"


def check_program(nvcc, source, flags=(), arguments=()):
    calls = "\n".join(CALL.format(order.name, at) for at, order in enumerate(ORDERS))
    headers = "".join(cs.emit(order, "cpp") for order in ORDERS)
    source.write_text(headers + PROGRAM.format(count=len(ORDERS), calls=calls))
    flags = [*flags, "-std=c++17", "-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror"]
    flags.append("-Xcompiler=-Wno-tautological-compare")  # a random order may well write i < i
    subprocess.run([nvcc, *flags, source, "-o", program := source.with_suffix("")], check=True)
    tiles = [int(word) for word in subprocess.check_output([program, *arguments]).split()]
    assert tiles == [each for o in ORDERS for each in on_tiles(o, 37, 29).work()[:, 1:3].ravel()]


@pytest.mark.parametrize("suffix", [".cpp", ".cu"])
def test_it_builds_with_no_cutlass_and_gives_the_models_tiles(nvcc, tmp_path, suffix):
    check_program(nvcc, tmp_path / f"orders{suffix}")


def test_the_blocks_of_a_kernel_take_the_models_tiles(nvcc, tmp_path):
    try:
        require_driver()
    except cs.SwizzleError:
        pytest.skip("needs a GPU")
    check_program(nvcc, tmp_path / "orders.cu", ["-arch=native"], ["on the GPU"])


def test_a_stock_functor_is_refused():
    with pytest.raises(cs.InputError, match="Use a @tile_order functor"):
        cs.emit("Identity8", "cpp")
