"""Orders that see more, in the targets that need no 3.x scheduler. test_walks.py has those."""

import ast
import re
import subprocess

import numpy as np
import pytest
from interpreter import tiles_taken
from seeing_orders import BANDED, PADDED, TELLING
from support import grid_and_work, host_program

import cutlass_swizzle as cs
from cutlass_swizzle._emit import line_to_paste

ORDERS = [TELLING, TELLING.with_values(turn=11), PADDED, PADDED.with_values(width=2), BANDED]
PROBLEMS = [{"m": 128 * r - 5, "n": 128 * c, "k": k} for r, c, k in [(7, 13, 96), (9, 4, 1000)]]
CARD = {"sm_count": 7, "l2_bytes": 2**25 + 7}
RUN_2X = """
template <class Swizzle>
void run() {
  int const m = next(), n = next(), k = next();
  auto const tiles = Swizzle::get_tiled_shape({m, n, k}, {128, 128, 32}, 1);
  int const state = Swizzle::get_log_tile(tiles);
  Swizzle::get_tiled_shape({1, 1, 1}, {128, 128, 32}, 1);  // another GEMM, before this one runs
  each_block(Swizzle::get_grid_shape(tiles), [&](int block) {
    auto const at = Swizzle::get_tile_offset(state);
    if (at.m() < tiles.m() && at.n() < tiles.n()) say(block, at.m(), at.n(), at.k(), 0, k);
  });
}
"""


def test_2x_functors_take_the_modelled_tiles(nvcc, tmp_path):
    plans = [[cs.schedule(order, each, device=CARD) for each in PROBLEMS] for order in ORDERS]
    types_ = [line_to_paste(p.functor, p.setup).split(" = ")[1].rstrip(";") for p, _ in plans]
    runs = ", ".join(f"run<{name}>" for name in types_)
    main = f"int main() {{ void (*runs[])() = {{{runs}}}; runs[next()](); }}"
    headers = [cs.emit(order, "cutlass2") for order in ORDERS]
    (source := tmp_path / "orders.cpp").write_text(
        "\n".join(['#include "host.h"', *headers, RUN_2X, main])
    )
    ask = host_program(nvcc, source, tmp_path, "-Xcompiler=-ftrapv")
    for number, both in enumerate(plans):
        for plan, problem in zip(both, PROBLEMS, strict=True):
            assert ask(number, *problem.values()) == grid_and_work(plan)


@pytest.mark.parametrize("order", ORDERS, ids=lambda order: order.name)
def test_the_pasted_triton_line_takes_the_modelled_tiles(order):
    module = cs.emit(order._base or order, "triton")
    for problem in PROBLEMS:
        plan = cs.schedule(order, problem, kernel="triton", device=CARD)
        (rows, cols), programs, line = plan.tiles, plan.grid[0], line_to_paste(order, plan.setup)
        values = {"num_pid_m": rows, "num_pid_n": cols, "K": problem["k"], "BLOCK_K": 64}
        if order.name.startswith("Padded"):  # the host sizes the launch
            (host,) = (it for it in ast.parse(module).body if "Padded_grid" in vars(it).values())
            exec(ast.unparse(host), scope := dict(values))
            assert np.prod(eval(re.search(r"Padded_grid\(.*\)", line)[0], scope)) == programs
        taken = np.column_stack([range(programs), tiles_taken(module, line, programs, **values)])
        inside = taken[(taken[:, 1] < rows) & (taken[:, 2] < cols)]
        np.testing.assert_array_equal(inside, plan.work()[:, :3])


def test_the_pasted_moe_line_has_vllms_names():
    plan = cs.schedule(TELLING, {"m": [5, 90], "n": 64, "k": 64}, kernel="triton")
    assert "depth=tl.cdiv(K, BLOCK_SIZE_K)" in line_to_paste(TELLING, plan.setup)


def with_parameters(names):
    """Bands, padded, that divide by each of these."""
    scope = {"PADDED": PADDED}
    listed, total = ", ".join(names), " + ".join(f"i // {name} * 0" for name in names)
    exec(f"def Named(i, rows, cols, {listed}): return PADDED(i + {total}, rows, cols, 0)", scope)
    return cs.tile_order(scope["Named"], parameters=dict.fromkeys(names, (1,)), padding=(1, 3))


def may_be_a_parameter(name):
    try:
        return bool(with_parameters([name]))
    except (cs.PluginError, SyntaxError):
        return False


@pytest.mark.parametrize("target", ["triton", "triton_moe", "cute_dsl"])
def test_no_parameter_can_hide_a_name_of_emitted_python(target):
    order, beside = BANDED if target == "triton_moe" else with_parameters(["along_m"]), set()
    for function in ast.walk(ast.parse(cs.emit(order, target))):
        if isinstance(function, ast.FunctionDef):
            names = {getattr(node, "id", getattr(node, "arg", "")) for node in ast.walk(function)}
            beside |= names if "along_m" in names else set()
    assert set(filter(may_be_a_parameter, beside - {""})) == set(order.parameters)


def test_no_parameter_can_hide_a_name_of_emitted_cpp(nvcc, tmp_path):
    words = set(re.findall(r"\b[a-z]\w*", re.sub("//.*", "", cs.emit(PADDED, "cpp"))))
    names = sorted(filter(may_be_a_parameter, words))
    assert {"value", "div"} < set(names)
    (source := tmp_path / "names.cpp").write_text(cs.emit(with_parameters(names), "cpp"))
    subprocess.run([nvcc, "-std=c++17", "-c", source, "-o", tmp_path / "names.o"], check=True)


PLAIN = """
#include <cstdio>

#ifdef __CUDACC__
__global__ void kernel(int *out, int rows, int cols, int depth) {
  cutlass_swizzle::Padded_tile(blockIdx.x, rows, cols, depth, out[0], out[1]);
}
#endif

int main() {
  int rows = 7, cols = 13;
  cutlass_swizzle::Padded_grid(rows, cols, 4);
  for (int i = 0, m, n; i < rows * cols; ++i) {
    cutlass_swizzle::Padded_tile(i, 7, 13, 3, m, n, 4);
    if (m < 7 && n < 13) std::printf("%d %d %d ", i, m, n);
  }
}
"""


def test_the_plain_function_takes_the_modelled_tiles(nvcc, tmp_path):
    (source := tmp_path / "plain.cu").write_text(
        "".join(cs.emit(order, "cpp") for order in ORDERS) + PLAIN
    )
    flags = ["-std=c++17", "-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror"]
    subprocess.run([nvcc, *flags, source, "-o", tmp_path / "plain"], check=True)
    work = cs.schedule(PADDED.with_values(width=4), PROBLEMS[0]).work()
    found = subprocess.check_output(tmp_path / "plain").split()
    assert list(map(int, found)) == work[:, :3].ravel().tolist()


@pytest.mark.slow
@pytest.mark.parametrize("persistent", [False, True])
def test_triton_compiles_them(tmp_path, persistent):
    options = {"kernel": "triton", "tile": (32, 32, 32), "build_only": True, "cache": tmp_path}
    cs.profile(PROBLEMS[0], ORDERS[1::2], persistent=persistent, **options)
    cs.profile({"m": [5, 90], "n": 64, "k": 64}, [TELLING], **options)
    assert len(list(tmp_path.glob("*/*.py"))) == 3
