import torch
import triton
import triton.language as tl


@triton.jit
def scale_rows(x, y, M, N, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    wide = rows.to(tl.int64)
    inside = wide < M
    for col in range(N):
        values = tl.load(x + wide * inside * N + col)  # rows past the end read row 0
        tl.store(y + wide * N + col, 2 * values, inside)


def double(x):
    M, N = x.shape
    x = x.contiguous()
    y = torch.empty_like(x)
    scale_rows[(triton.cdiv(M, 128),)](x, y, M, N, BLOCK=128)
    return y
