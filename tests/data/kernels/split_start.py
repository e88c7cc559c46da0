import torch
import triton
import triton.language as tl


@triton.jit
def split_kernel(a, b, c, M, N, K, SPLIT: tl.constexpr, B: tl.constexpr):
    m = tl.program_id(0).to(tl.int64) * B + tl.arange(0, B)[:, None]
    n = tl.program_id(1).to(tl.int64) * B + tl.arange(0, B)[None, :]
    chunk = tl.cdiv(K, SPLIT * B) * B
    lo = tl.program_id(2) * chunk
    if lo >= K:
        return
    acc = tl.zeros((B, B), tl.float32)
    for k0 in range(lo, tl.minimum(lo + chunk, K), B):
        k = k0 + tl.arange(0, B).to(tl.int64)
        x = tl.load(a + m * K + k[None, :], (m < M) & (k[None, :] < K), 0.0)
        y = tl.load(b + k[:, None] * N + n, (k[:, None] < K) & (n < N), 0.0)
        acc += tl.dot(x, y)
    tl.atomic_add(c + m * N + n, acc, (m < M) & (n < N))


def matmul(a, b):
    M, K = a.shape
    N = b.shape[1]
    assert b.shape == (K, N) and N <= 2**20
    c = torch.zeros((M, N), dtype=torch.float32, device=a.device)
    grid = (triton.cdiv(M, 32), triton.cdiv(N, 32), 4)
    split_kernel[grid](a.contiguous(), b.contiguous(), c, M, N, K, 4, 32)
    return c
