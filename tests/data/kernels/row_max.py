import torch
import triton
import triton.language as tl


@triton.jit
def row_max_kernel(x, top, where, N, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    cols = tl.arange(0, BLOCK)
    best = tl.full((BLOCK,), float("-inf"), tl.float32)
    for first in range(0, N, BLOCK):
        at = first + cols
        best = tl.maximum(best, tl.load(x + row * N + at, at < N, float("-inf")))
    tl.store(top + row, tl.max(best, 0))
    count = 0
    for first in range(0, N, BLOCK):
        at = first + cols
        count += tl.sum((tl.load(x + row * N + at, at < N, -1.0) >= 0).to(tl.int32))
    tl.store(where + row, count)


def row_max(x):
    M, N = x.shape
    x = x.contiguous()
    top, counts = x.new_empty(M), x.new_empty(M, dtype=torch.int32)
    row_max_kernel[(M,)](x, top, counts, N, BLOCK=64)
    return top, counts
