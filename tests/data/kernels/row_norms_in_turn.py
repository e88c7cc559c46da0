import torch
import triton
import triton.language as tl


@triton.jit
def row_sums(X, Y, M, N, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    acc = tl.zeros((BLOCK,), tl.float32)
    for r in range(ROWS):
        row = tl.program_id(0).to(tl.int64) * ROWS + r
        acc = tl.zeros((BLOCK,), tl.float32)
        for start in range(0, N, BLOCK):
            n = start + tl.arange(0, BLOCK)
            x = tl.load(X + row * N + n, (n < N) & (row < M), 0.0)
            acc += x * x
        tl.store(Y + row, tl.sqrt(tl.sum(acc)), row < M)


def norms(x):
    x = x.contiguous()
    M, N = x.shape
    y = torch.empty((M,), device=x.device, dtype=torch.float32)
    row_sums[(triton.cdiv(M, 4),)](x, y, M, N, ROWS=4, BLOCK=32)
    return y
