import torch
import triton
import triton.language as tl


@triton.jit
def prefetch_kernel(a, b, c, M, N, K, B: tl.constexpr):
    m = tl.program_id(0).to(tl.int64) * B + tl.arange(0, B)[:, None]
    n = tl.program_id(1).to(tl.int64) * B + tl.arange(0, B)[None, :]
    k = tl.arange(0, B).to(tl.int64)
    pa, pb = a + m * K + k[None, :], b + k[:, None] * N + n
    x = tl.load(pa, (m < M) & (k[None, :] < K), 0.0)
    y = tl.load(pb, (n < N) & (k[:, None] < K), 0.0)
    acc = tl.zeros((B, B), tl.float32)
    for ahead in range(B, K, B):
        acc += tl.dot(x, y)
        pa += B
        pb += B * N.to(tl.int64)
        x = tl.load(pa, (m < M) & (ahead + k[None, :] < K), 0.0)
        y = tl.load(pb, (n < N) & (ahead + k[:, None] < K), 0.0)
    acc += tl.dot(x, y)  # the last step
    tl.store(c + m * N + n, acc, (m < M) & (n < N))


def matmul(a, b):
    (M, K), N = a.shape, b.shape[1]
    assert b.shape == (K, N) and N <= 2**20
    c = a.new_empty(M, N)
    grid = triton.cdiv(M, 32), triton.cdiv(N, 32)
    prefetch_kernel[grid](a.contiguous(), b.contiguous(), c, M, N, K, 32)
    return c
