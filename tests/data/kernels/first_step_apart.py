import torch
import triton
import triton.language as tl


@triton.jit
def mm_kernel(A, B, C, bias, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    pid = tl.program_id(0).to(tl.int64)
    pid_m, pid_n = pid // tl.cdiv(N, BN), pid % tl.cdiv(N, BN)
    rm = pid_m * BM + tl.arange(0, BM)
    rn = pid_n * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(tl.cdiv(K, BK)):
        rk = k * BK + tl.arange(0, BK)
        a = tl.load(A + rm[:, None] * K + rk[None, :], (rm[:, None] < M) & (rk[None, :] < K), 0.0)
        b = tl.load(B + rn[None, :] * K + rk[:, None], (rn[None, :] < N) & (rk[:, None] < K), 0.0)
        if k == 0:
            acc = tl.dot(a, b)
        else:
            acc += tl.dot(a, b)
    acc += tl.load(bias + rn, rn < N, 0.0)[None, :]
    tl.store(C + rm[:, None] * N + rn[None, :], acc, (rm[:, None] < M) & (rn[None, :] < N))


def mm(a, b, bias):
    a, b, bias = a.contiguous(), b.contiguous(), bias.contiguous()
    M, K = a.shape
    N = b.shape[0]
    assert b.shape == (N, K) and bias.shape == (N,)
    c = torch.empty((M, N), device=a.device, dtype=torch.float32)
    mm_kernel[(triton.cdiv(M, 32) * triton.cdiv(N, 32),)](
        a, b, c, bias, M, N, K, BM=32, BN=32, BK=32
    )
    return c
