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


def mm(a, b, bias):
    a, b = a.contiguous(), b.contiguous()
    M, K = a.shape
    K2, N = b.shape
    assert K == K2 and N <= 2**20
    c = torch.empty((M, N), device=a.device)
    if M <= 16:
        gemm[(1, triton.cdiv(N, 32))](a, b, c, M, N, K, 16, 32, 32)
    elif M > 16:
        gemm[(triton.cdiv(M, 32), triton.cdiv(N, 32))](a, b, c, M, N, K, 32, 32, 32)
    return c + bias
