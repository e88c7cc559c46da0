"""The check of a product, with PyTorch on the CPU."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

import cutlass_swizzle as cs
from cutlass_swizzle._profiler.candidates import BuiltCandidate
from cutlass_swizzle._profiler.gpu import LaunchError
from cutlass_swizzle._profiler.launchers import Bench
from cutlass_swizzle._profiler.operands import Operands

pytestmark = pytest.mark.adapters
SIZE = {"m": 40, "n": 48, "k": 1024}
PROBLEMS = [
    cs.GemmProblem(**SIZE),
    cs.GemmProblem(**SIZE, dtype="bf16", batch=3, layout_a="column", layout_c="column"),
    cs.GemmProblem(**SIZE, dtype="e4m3", dtype_c="bf16"),
    cs.GemmProblem(**SIZE, dtype="e4m3"),
    cs.GemmProblem(**SIZE, dtype_c="f32", layout_b="row"),
    cs.GroupedProblem(m=[5, 0, 33], n=48, k=1024, dtype="bf16"),
]


@pytest.fixture
def cpu():
    import torch

    return SimpleNamespace(torch=torch, device="cpu")


def multiply(operands, depth=None, rows=None):
    for a, b, c in zip(*map(operands.matrices, "abc"), strict=True):
        c[:, :rows] = (a.float()[:, :rows, :depth] @ b.float()[:, :depth]).to(c.dtype)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_only_the_whole_product_passes(cpu, problem):
    operands = Operands(cpu, problem)
    operands.check(lambda *_: multiply(operands))
    for fault in ({"depth": -32}, {"rows": -1}):
        with pytest.raises(LaunchError, match="wrong product"):
            operands.check(lambda *_, fault=fault: multiply(operands, **fault))


def test_a_column_major_operand_is_contiguous_down_its_columns(cpu):
    (a,) = Operands(cpu, PROBLEMS[1]).matrices("a")
    assert (a.shape, a.stride()) == ((3, 40, 1024), (40 * 1024, 1, 40))


@pytest.mark.parametrize("problem", [*PROBLEMS[:3], PROBLEMS[-1]])
def test_the_baseline_is_given_the_same_product(cpu, problem):
    bench = Bench(Operands(cpu, problem), ExitStack())
    bench.check(bench.prepare(BuiltCandidate(functor="cuBLAS")).launch)
