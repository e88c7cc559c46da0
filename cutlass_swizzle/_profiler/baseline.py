"""The library that kernels are compared with: cuBLAS, through PyTorch."""

from __future__ import annotations

from typing import Any

from .._problems.kinds import Matmul
from .events import Launcher
from .operands import Operands

BASELINE_NAME = "cuBLAS"


def baseline_name(problem: Matmul) -> str:
    return "torch._grouped_mm" if problem._grouped else BASELINE_NAME


def why_no_baseline(problem: Matmul) -> str | None:
    it, (m, n, k) = problem._signature, problem.gemm_size
    is_usual = (it.a.layout, it.b.layout, it.c.layout) == ("row", "column", "row")
    if it.activation or (it.residual and (it.bias or it.is_fp8)) or (it.batched and it.features):
        return "through PyTorch, it has no such epilogue"
    if it.grouped:
        if not (is_usual and it.experts and set(problem.dtypes) == {"bf16"}) or it.features:
            return "PyTorch's grouped GEMM takes bf16, one n and k, and the layouts rcr"
    elif it.is_fp8:
        if not is_usual or it.batched or n % 16 or k % 16:
            return "its FP8 GEMM takes no batch, the layouts rcr, and n and k in multiples of 16"
        # cuBLAS pads both sets of scales to 4, and PyTorch 2.11 passes B's on without that.
        if it.scaling == "block" and (m % 4 or k % 512):
            return "through PyTorch, block scales need m in multiples of 4, and k of 512"
        if it.a.element.name == it.b.element.name == "e5m2":
            return "it cannot multiply e5m2 by e5m2"
    elif it.c.element != it.a.element:
        return "through PyTorch, its result has the operands' type"
    return None


def baseline(operands: Operands) -> Launcher:
    torch, problem, tensors = operands.torch, operands.problem, operands.tensors
    _, n, k = problem.gemm_size
    if problem._grouped:
        return lambda a, b: torch._grouped_mm(a.view(-1, k), b.view(-1, n, k).mT, tensors.offsets)

    def matrix(name: str, flat: Any) -> Any:
        return operands.matrices(name, flat)[0].squeeze(0)

    c = matrix("c", tensors.c)
    addend = matrix("c", tensors.residual) if problem.residual else tensors.bias
    scales = _scales(operands) if problem._signature.is_fp8 else None

    def launch(a: Any, b: Any) -> None:
        a, b = matrix("a", a), matrix("b", b)
        if scales:
            fast = problem._signature.fast_accum
            torch._scaled_mm(
                a, b, *scales, bias=addend, out_dtype=c.dtype, use_fast_accum=fast, out=c
            )
        elif addend is None:
            torch.matmul(a, b, out=c)
        else:
            torch.addmm(addend, a, b, out=c)

    return launch


def _scales(operands: Operands) -> tuple[Any, Any]:
    """In the layouts that `torch._scaled_mm` asks for."""
    scale_a, scale_b = operands.tensors.scale_a, operands.tensors.scale_b
    if operands.problem.scaling is None:
        one = operands.torch.ones((), device=operands.tensors.c.device)
        return one, one
    if operands.problem.scaling == "tensor":
        return scale_a.view(()), scale_b.view(())
    return scale_a[0].T.contiguous().T, scale_b[0]
