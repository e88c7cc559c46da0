import torch
import triton
import triton.language as tl


@triton.jit
def gemm(A, B, Bias, C, M, N, K, BK: tl.constexpr, BN: tl.constexpr):
    m = tl.program_id(0).to(tl.int64) * 32 + tl.arange(0, 32)
    n = tl.program_id(1).to(tl.int64) * BN + tl.arange(0, BN)
    bn = n % N
    acc = tl.zeros((32, BN), tl.float32)
    for i in range(tl.cdiv(K, BK)):
        k = (i * BK + tl.arange(0, BK)).to(tl.int64)
        a = tl.load(A + m[:, None] * K + k[None, :], (m[:, None] < M) & (k[None, :] < K), 0.0)
        b = tl.load(B + k[:, None] * N + bn[None, :], k[:, None] < K, 0.0)
        acc += tl.dot(a, b)
    acc += tl.load(Bias + bn, n < N, 0.0)[None, :]
    mask = (m < M)[:, None] & (n < N)[None, :]
    tl.store(C + m[:, None] * N + n[None, :], acc, mask)


def mm(a, b, bias, block_n=32):
    a, b = a.contiguous(), b.contiguous()
    M, K = a.shape
    assert b.ndim == 2 and b.shape[0] == K and b.shape[1] <= 2**19
    N = b.shape[1]
    assert bias.shape == (N,) and bias.is_contiguous() and 16 <= block_n <= 256
    c = torch.empty((M, N), device=a.device, dtype=torch.float32)
    gemm[(triton.cdiv(M, 32), triton.cdiv(N, block_n))](a, b, bias, c, M, N, K, BK=32, BN=block_n)
    return c
