import torch
import triton
import triton.language as tl


@triton.jit
def gemm(A, B, C, M, N, K, BK: tl.constexpr, SPLIT: tl.constexpr):
    z = tl.program_id(2)
    m = tl.program_id(0).to(tl.int64) * 32 + tl.arange(0, 32)
    n = tl.program_id(1).to(tl.int64) * 32 + tl.arange(0, 32)
    acc = tl.zeros((32, 32), tl.float32)
    for i in range(z, tl.cdiv(K, BK), SPLIT):
        k = (i * BK + tl.arange(0, BK)).to(tl.int64)
        a = tl.load(A + m[:, None] * K + k[None, :], (m[:, None] < M) & (k[None, :] < K), 0.0)
        b = tl.load(B + k[:, None] * N + n[None, :], (k[:, None] < K) & (n[None, :] < N), 0.0)
        acc += tl.dot(a, b)
    mask = (m < M)[:, None] & (n < N)[None, :]
    tl.atomic_add(C + m[:, None] * N + n[None, :], acc, mask)


def mm(a, b):
    a, b = a.contiguous(), b.contiguous()
    M, K = a.shape
    assert b.ndim == 2 and b.shape[0] == K and b.shape[1] <= 2**20
    N = b.shape[1]
    c = torch.empty((M, N), device=a.device, dtype=torch.float32)
    c[:, :N].zero_()
    gemm[(triton.cdiv(M, 32), triton.cdiv(N, 32), 4)](a, b, c, M, N, K, BK=32, SPLIT=4)
    return c
