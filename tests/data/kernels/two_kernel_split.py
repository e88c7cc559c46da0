import torch
import triton
import triton.language as tl


@triton.jit
def part_kernel(A, B, W, M, N, K, S: tl.constexpr, BM: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BM + tl.arange(0, BM)[None, :]
    s = tl.program_id(2)
    acc = tl.zeros((BM, BM), tl.float32)
    for k0 in range(s * BK, K, S * BK):
        k = k0 + tl.arange(0, BK)
        a = tl.load(A + m * K + k[None, :], (m < M) & (k[None, :] < K), 0.0)
        b = tl.load(B + k[:, None] * N + n, (k[:, None] < K) & (n < N), 0.0)
        acc += tl.dot(a, b)
    tl.store(W + s * M * N + m * N + n, acc, (m < M) & (n < N))


@triton.jit
def reduce_kernel(W, C, M, N, S: tl.constexpr, BM: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BM + tl.arange(0, BM)[None, :]
    acc = tl.zeros((BM, BM), tl.float32)
    for s in range(S):
        acc += tl.load(W + s * M * N + m * N + n, (m < M) & (n < N), 0.0)
    tl.store(C + m * N + n, acc, (m < M) & (n < N))


def matmul(a, b):
    (M, K), N = a.shape, b.shape[1]
    assert b.shape == (K, N) and max(M, N, K) <= 8192
    a, b = a.contiguous(), b.contiguous()
    w = torch.empty((4, M, N), device=a.device, dtype=torch.float32)
    c = torch.empty((M, N), device=a.device, dtype=torch.float32)
    grid = (triton.cdiv(M, 32), triton.cdiv(N, 32))
    part_kernel[(*grid, 4)](a, b, w, M, N, K, 4, 32, 16)
    reduce_kernel[grid](w, c, M, N, 4, 32)
    return c
