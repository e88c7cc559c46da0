import torch
import triton
import triton.language as tl


@triton.jit
def clamped_gemm_kernel(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    flat = tl.program_id(0) + tl.program_id(1) * tl.num_programs(0)
    i, j = flat // tl.num_programs(1), flat % tl.num_programs(1)
    m = i * BM + tl.arange(0, BM)
    n = j * BN + tl.arange(0, BN)
    ms = tl.where(m < M, m, 0).to(tl.int64)
    ns = tl.minimum(n, N - 1).to(tl.int64)
    acc = tl.zeros((BM, BN), tl.float32)
    for k0 in range(0, K, BK):
        kk = k0 + tl.arange(0, BK)
        x = tl.load(a + ms[:, None] * K + tl.minimum(kk, K - 1)[None, :])
        y = tl.load(b + ns[:, None] * K + tl.minimum(kk, K - 1)[None, :])
        acc += tl.dot(tl.where(kk[None, :] < K, x, 0.0), y.T)
    tl.store(c + m[:, None].to(tl.int64) * N + n[None, :], acc, (m[:, None] < M) & (n[None, :] < N))


def mm(a, b):
    a, b = a.contiguous(), b.contiguous()
    (M, K), (N, K2) = a.shape, b.shape
    assert K == K2 and N <= 2**19
    c = torch.empty(M, N, device=a.device)
    clamped_gemm_kernel[(triton.cdiv(M, 32), triton.cdiv(N, 16))](a, b, c, M, N, K, 32, 16, 16)
    return c
