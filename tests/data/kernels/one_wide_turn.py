import torch
import triton
import triton.language as tl


@triton.jit
def add_parts(x, y, M, N, PARTS: tl.constexpr, BLOCK: tl.constexpr):
    row, cols = tl.program_id(0), tl.arange(0, BLOCK)
    acc = tl.zeros((BLOCK,), tl.float32)
    for part in range(tl.cast(PARTS, tl.int64)):
        acc += tl.load(x + (part * M + row) * N + cols, cols < N)
    tl.store(y + row.to(tl.int64) * N + cols, acc, cols < N)


def total(x):
    S, M, N = x.shape
    assert S == 1 and N <= 1024
    x = x.contiguous()
    y = x.new_empty(M, N)
    add_parts[(M,)](x, y, M, N, 1, BLOCK=1024)
    return y
