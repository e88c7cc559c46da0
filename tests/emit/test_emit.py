import ast
import os
import random
import subprocess
import sys

import numpy as np
import pytest
from interpreter import tiles_taken
from random_orders import random_order
from support import grid_and_work, host_program, on_tiles

import cutlass_swizzle as cs
from cutlass_swizzle._emit import symbol
from cutlass_swizzle._emit.targets import targets
from cutlass_swizzle._families.discovery import families

HOSTILE = 'x */ """ \\\n#error ${operation_name} ??/ \r\nimport os\u2028 # coding: utf-7 \\'


def hostile_order():
    def order(i, rows, cols):
        return i % rows, i // rows

    order.__doc__ = HOSTILE
    return cs.tile_order(order, name='class "; */ ${x} é \\')


ORDERS = [
    *map(random_order, range(40)),
    *map(cs.get_functor, ["SnakeN4", "GroupedM8", "Adaptive"]),
    hostile_order(),
]
SCHEDULER_TARGETS = ["cutlass3", "cutlass3_grouped", "cutlass3_stream_k", "sm100"]

DRIVER = """
template <class Swizzle>
void run_2x() {
  int const m = next(), n = next(), batch = next();
  auto const tiles = Swizzle::get_tiled_shape({m, n, 256}, {128, 128, 32}, batch);
  each_block(Swizzle::get_grid_shape(tiles), [&](int block) {
    auto const at = Swizzle::get_tile_offset(Swizzle::get_log_tile(tiles));
    say(block, at.m(), at.n(), at.k(), 0, 256);
  });
}

// As the 3.x schedulers use an order: with its divisors prepared.
template <template <class> class Order>
void run_prepared() {
  int const rows = next(), cols = next();
  Order<cutlass::FastDivmod> const order(rows, cols);
  for (int i = 0, m, n; i < rows * cols; ++i) {
    order.tile(i, m, n);
    say(m, n);
  }
}
"""


def seeded_grids(seed):
    choices = random.Random(seed)
    for _ in range(4):
        yield choices.randint(1, 40), choices.randint(1, 40), choices.randint(1, 3)


def test_emitted_cpp_does_what_the_model_says(nvcc, tmp_path):
    headers = [cs.emit(order, "cutlass2") for order in ORDERS]
    calls = [
        f"run_2x<{order.cpp_type}>, run_prepared<{order.cpp_type.removesuffix('Swizzle')}Order>"
        for order in ORDERS
    ]
    main = f"int main() {{ void (*runs[])() = {{{', '.join(calls)}}}; runs[next()](); }}"
    source = tmp_path / "orders.cpp"
    # Twice over, as when two kernels in one file share an order.
    source.write_text("\n".join(['#include "host.h"', *headers, *headers, DRIVER, main]))
    ask = host_program(nvcc, source, tmp_path, "-Xcompiler=-ftrapv")

    for number, order in enumerate(ORDERS):
        for rows, cols, batch in seeded_grids(number):
            plan = on_tiles(order, rows, cols, batch=batch)
            assert ask(2 * number, 128 * rows, 128 * cols, batch) == grid_and_work(plan)
            first_batch = plan.work()[: rows * cols, 1:3]
            assert ask(2 * number + 1, rows, cols) == first_batch.ravel().tolist()


@pytest.mark.parametrize(
    "target",
    ["cutlass2", *(pytest.param(name, marks=pytest.mark.slow) for name in SCHEDULER_TARGETS)],
)
def test_a_header_compiles_by_itself(compiler, target):
    build = compiler("4.7" if target == "cutlass3_grouped" else "4.2")
    assert build(cs.emit(hostile_order(), target) * 2, "-arch=sm_90a", "-ptx").exists()


@pytest.mark.parametrize("order", ORDERS, ids=range(len(ORDERS)))
def test_emitted_triton_does_what_the_model_says(order):
    module = cs.emit(order, "triton")
    assert list(map(type, ast.parse(module).body)) == [ast.Import, ast.Import, ast.FunctionDef]
    line = f"pid_m, pid_n = {symbol(order, 'triton')}(pid, rows, cols)"
    for rows, cols, _ in seeded_grids(0):
        tiles = tiles_taken(module, line, rows * cols, in_lanes=True, rows=rows, cols=cols)
        expected = on_tiles(order, rows, cols, kernel="triton").work()[:, 1:3]
        np.testing.assert_array_equal(tiles, expected)


@pytest.mark.parametrize("persistent", [False, True])
def test_triton_compiles_what_is_emitted(tmp_path, persistent):
    pytest.importorskip("triton")
    orders = ORDERS[:3] + ORDERS[-2:]
    # profile builds only what is right for the problem, as a random order is for a single tile.
    problem, options = {"m": 32, "n": 32, "k": 64}, {"kernel": "triton", "tile": (32, 32, 32)}
    cs.profile(problem, orders, persistent=persistent, build_only=True, cache=tmp_path, **options)
    assert len(list(tmp_path.glob("*/*.py"))) == len(orders)


@pytest.mark.parametrize("target", targets())
def test_names_and_docstrings_stay_comments(target):
    text, harmless = cs.emit(hostile_order(), target), cs.emit("SnakeM8", target)
    assert text.isascii()
    assert not any(piece in text for piece in ("\\", "$", "??", "*/", "\r"))
    assert text.count("#error") == harmless.count("#error")


def test_text_is_the_same_on_every_run():
    command = [sys.executable, "-m", "cutlass_swizzle", "emit", "Adaptive", "cutlass3"]
    texts = {
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}, text=True)
        for seed in "12"
    }
    assert texts == {cs.emit("Adaptive", "cutlass3")}


def test_a_quotient_and_its_remainder_share_one_division():
    body = cs.emit(cs.tile_order(lambda i, r, c: divmod(i, c), name="Rows"), "triton")
    assert body.endswith("    t0 = i // cols\n    return t0, i - t0 * cols\n")


def test_stock_functors_give_the_lines_to_paste():
    assert cs.emit("Identity4", "cutlass2").endswith("GemmIdentityThreadblockSwizzle<4>;\n")
    text = cs.emit("Sm90AlongM2", "cutlass3")
    assert "RasterOrderOptions::AlongM;" in text
    assert "max_swizzle_size = 2;" in text


@pytest.mark.parametrize(
    ("name", "target", "cause"),
    [
        ("Identity8", "cutlass3", "ignore.*Sm90AlongN8"),
        ("StreamK", "triton", "C\\+\\+ type"),
        ("Sm90AlongN1", "cutlass2", "launch arguments"),
        ("StridedDgradHorizontal", "cutlass2", "get_tile_offset"),
        ("Identity8", "sm100", "Blackwell.*ignore.*Sm100AlongN8"),
        ("Sm90AlongN1", "sm100", "Hopper's persistent scheduler"),
        ("Sm100AlongN1", "cutlass3_grouped", "Blackwell's persistent scheduler"),
        ("Identity8", "triton_moe", "C\\+\\+ type"),
        ("SnakeM8", "tritn", "Did you mean triton"),
    ],
)
def test_refusals(name, target, cause):
    with pytest.raises(cs.SwizzleError, match=cause):
        cs.emit(name, target)


def test_every_scheduler_has_a_target_and_every_target_a_scheduler():
    schedulers = [scheduler for family in families().values() for scheduler in family.schedulers]
    assert {scheduler.target for scheduler in schedulers} == set(targets()) - {"cute_dsl"}


@pytest.mark.parametrize("target", targets())
def test_the_command_reaches_every_target(cli, target):
    assert cli("emit", "SnakeM8", "--target", target) == (0, cs.emit("SnakeM8", target), "")
    assert target in cli("emit", "--help")[1]


@pytest.mark.parametrize(
    ("name", "target"),
    [("SnakeM8", "cutlass2"), ("Sm90AlongM2", "cutlass3"), ("Sm100AlongM3", "sm100")],
)
def test_the_commands_default_target_suits_the_functor(cli, name, target):
    assert cli("emit", name) == (0, cs.emit(name, target), "")
