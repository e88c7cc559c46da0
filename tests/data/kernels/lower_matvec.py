import torch
import triton
import triton.language as tl


@triton.jit
def lower_matvec_kernel(a, b, c, N, TILE: tl.constexpr):
    lanes, cols = tl.arange(0, TILE).to(tl.int64), tl.arange(0, 16)[None, :]
    rows = (tl.program_id(0) * TILE + lanes)[:, None]
    total = tl.zeros((TILE, 16), tl.float32)
    for step in range(tl.program_id(0) + 1):
        k = step * TILE + lanes
        left = tl.load(a + rows * N + k[None, :], (rows < N) & (k[None, :] <= rows), 0.0)
        total += tl.dot(left, tl.load(b + k[:, None] * 16 + cols, k[:, None] < N, 0.0))
    tl.store(c + rows * 16 + cols, total, rows < N)


def lower_matvec(a, b):
    N, width = b.shape
    assert a.shape == (N, N) and width == 16
    c = b.new_empty(N, 16)
    lower_matvec_kernel[(triton.cdiv(N, 32),)](a.contiguous(), b.contiguous(), c, N, TILE=32)
    return c
