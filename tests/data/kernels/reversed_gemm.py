import torch
import triton
import triton.language as tl


@triton.jit
def reversed_gemm_kernel(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    pid = tl.program_id(0)
    gm, gn = tl.cdiv(M, BM), tl.cdiv(N, BN)
    pid = tl.num_programs(0) - 1 - pid
    pid_m, pid_n = pid % gm, pid // gm
    m = pid_m.to(tl.int64) * BM + tl.arange(0, BM)
    n = pid_n.to(tl.int64) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for k0 in range(0, K, BK):
        kk = k0 + tl.arange(0, BK).to(tl.int64)
        x = tl.load(
            a + m[:, None] * K + kk[None, :], mask=(m[:, None] < M) & (kk[None, :] < K), other=0.0
        )
        z = tl.load(
            b + kk[:, None] * N + n[None, :], mask=(kk[:, None] < K) & (n[None, :] < N), other=0.0
        )
        acc += tl.dot(x, z)
    tl.store(c + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))


def matmul(a, b):
    M, K = a.shape
    N = b.shape[1]
    assert b.shape == (K, N) and M <= 2**20 and N <= 2**20
    a, b = a.contiguous(), b.contiguous()
    c = a.new_empty((M, N))
    gm, gn = triton.cdiv(M, 64), triton.cdiv(N, 64)

    reversed_gemm_kernel[(gm * gn,)](a, b, c, M, N, K, 64, 64, 32)
    return c
