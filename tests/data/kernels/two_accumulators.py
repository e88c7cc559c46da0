import torch
import triton
import triton.language as tl


@triton.jit
def ln_kernel(x, y, N, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    total = tl.zeros([BLOCK], tl.float32)
    squares = tl.zeros([BLOCK], tl.float32)
    for off in range(0, N, BLOCK):
        cols = off + tl.arange(0, BLOCK)
        v = tl.load(x + row * N + cols, cols < N, 0.0).to(tl.float32)
        total += v
        squares += v * v
    mean = tl.sum(total, axis=0) / N
    tl.store(y + row, tl.sum(squares, axis=0) / N - mean * mean)


def var(x):
    x = x.contiguous()
    M, N = x.shape
    y = x.new_empty(M)
    ln_kernel[(M,)](x, y, N, BLOCK=64)
    return y
