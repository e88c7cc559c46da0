import torch
import triton
import triton.language as tl


@triton.jit
def pad_rows(x, y, M: tl.constexpr, N: tl.constexpr, BLOCK: tl.constexpr):
    row, batch = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64)
    out = y + batch * tl.cdiv(M, 16) * 16 * N
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        values = tl.load(x + (batch * M + row) * N + cols, (cols < N) & (row < M), other=0.0)
        tl.store(out + row * N + cols, values, cols < N)


def padded(x):
    B, M, N = x.shape
    assert B <= 65535
    x = x.contiguous()
    rows = triton.cdiv(M, 16) * 16
    y = x.new_empty(B, rows, N)
    pad_rows[(rows, B)](x, y, M, N, BLOCK=1024)
    return y
