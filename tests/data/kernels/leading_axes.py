import torch
import triton
import triton.language as tl


@triton.jit
def gemm(A, B, C, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0).to(tl.int64) * BM + tl.arange(0, BM)
    n = tl.program_id(1).to(tl.int64) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for k0 in range(0, K, BK):
        k = k0 + tl.arange(0, BK).to(tl.int64)
        a = tl.load(A + m[:, None] * K + k[None, :], (m[:, None] < M) & (k[None, :] < K), 0.0)
        b = tl.load(B + k[:, None] * N + n[None, :], (k[:, None] < K) & (n[None, :] < N), 0.0)
        acc += tl.dot(a, b)
    mask = (m[:, None] < M) & (n[None, :] < N)
    tl.store(C + m[:, None] * N + n[None, :], acc, mask)


def linear(x, b):
    assert x.ndim >= 2
    x, b = x.contiguous(), b.contiguous()
    K, N = b.shape
    assert x.shape[-1] == K and N <= 2**20
    a = x.view(-1, K)
    M = a.shape[0]
    c = torch.empty((*x.shape[:-1], N), device=x.device)
    gemm[(triton.cdiv(M, 32), triton.cdiv(N, 32))](a, b, c, M, N, K, 32, 32, 32)
    return c
