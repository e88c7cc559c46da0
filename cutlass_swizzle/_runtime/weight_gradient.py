"""The gradient of experts' weights. Its K is each group's rows, which only the GPU knows."""

from typing import Any

import triton
import triton.language as tl

from .arguments import torch

_TILE, _ROWS = 128, 32


@triton.jit  # type: ignore[untyped-decorator]
def _kernel(  # type: ignore[no-untyped-def]
    grad, a, ends, out, n, k, TILE: tl.constexpr, ROWS: tl.constexpr
):
    group = tl.program_id(2)
    along_n = tl.program_id(1) * TILE + tl.arange(0, TILE)
    along_k = tl.program_id(0) * TILE + tl.arange(0, TILE)
    end = tl.load(ends + group + 1)
    total = tl.zeros((TILE, TILE), tl.float32)
    for first in range(tl.load(ends + group), end, ROWS):
        rows = first + tl.arange(0, ROWS).to(tl.int64)[:, None]
        left = tl.load(grad + rows * n + along_n, (rows < end) & (along_n < n), other=0.0)
        right = tl.load(a + rows * k + along_k, (rows < end) & (along_k < k), other=0.0)
        total = tl.dot(left.T, right, total)
    to = out + (group.to(tl.int64) * n + along_n[:, None]) * k + along_k
    tl.store(to, total.to(out.dtype.element_ty), (along_n[:, None] < n) & (along_k < k))


def summed_by_group(grad: Any, a: Any, offsets: Any) -> Any:
    """(G, N, K): grad.T @ a, over the rows of each group."""
    (rows, n), k = grad.shape, a.shape[1]
    ends = torch.nn.functional.pad(offsets.clamp(0, rows).cummax(0).values, (1, 0))
    out = a.new_empty(len(offsets), n, k)
    grid = triton.cdiv(k, _TILE), triton.cdiv(n, _TILE), len(offsets)
    with torch.cuda.device_of(a):
        _kernel[grid](grad.contiguous(), a.contiguous(), ends, out, n, k, _TILE, _ROWS, num_warps=8)
    return out
