"""The check of a product, with PyTorch on the CPU."""

import pytest

import cutlass_swizzle as cs
from cutlass_swizzle._kernels.compiled import LaunchError
from cutlass_swizzle._profiler.baseline import baseline
from cutlass_swizzle._profiler.operands import Operands

pytestmark = pytest.mark.adapters
SIZE = {"m": 40, "n": 48, "k": 1024}
PROBLEMS = [
    cs.GemmProblem(**SIZE),
    cs.GemmProblem(**SIZE, dtype="bf16", batch=3, layout_a="column", layout_c="column"),
    cs.GemmProblem(**SIZE, dtype="e4m3", dtype_c="bf16"),
    cs.GemmProblem(**SIZE, dtype="e4m3", dtype_c="e4m3"),
    cs.GemmProblem(**SIZE, dtype_c="f32", layout_b="row"),
    cs.GroupedProblem(m=[5, 0, 33], n=48, k=1024, dtype="bf16"),
]


@pytest.fixture
def cpu():
    import torch

    return lambda problem: Operands(torch, problem, "cpu")


def multiply(operands, depth=None, rows=None):
    for a, b, c in zip(*map(operands.matrices, "abc", operands.tensors), strict=True):
        c[:, :rows] = (a.float()[:, :rows, :depth] @ b.float()[:, :depth]).to(c.dtype)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_only_the_whole_product_passes(cpu, problem):
    operands = cpu(problem)
    operands.check(lambda *_: multiply(operands))
    for fault in ({"depth": -32}, {"rows": -1}):
        with pytest.raises(LaunchError, match="wrong product"):
            operands.check(lambda *_, fault=fault: multiply(operands, **fault))


def test_a_column_major_operand_is_contiguous_down_its_columns(cpu):
    operands = cpu(PROBLEMS[1])
    (a,) = operands.matrices("a", operands.tensors.a)
    assert (a.shape, a.stride()) == ((3, 40, 1024), (40 * 1024, 1, 40))


@pytest.mark.parametrize("problem", [*PROBLEMS[:3], PROBLEMS[-1]])
def test_the_baseline_is_given_the_same_product(cpu, problem):
    (operands := cpu(problem)).check(baseline(operands))


@pytest.mark.parametrize(
    "fields", [{"scaling": "block"}, {"bias": True}, {"activation": "relu"}, {"residual": True}]
)
def test_a_kernel_that_drops_a_part_of_the_problem_fails(cpu, fields):
    operands = cpu(cs.GemmProblem(**SIZE | {"k": 128}, dtype="e4m3", **fields))
    with pytest.raises(LaunchError, match="wrong product"):
        operands.check(lambda *_: multiply(operands))
