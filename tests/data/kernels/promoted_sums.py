import torch
import triton
import triton.language as tl


@triton.jit
def kernel(A, B, C, bias, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    pid_m = tl.program_id(0)
    pid_n = tl.program_id(1)
    rm = pid_m * BM + tl.arange(0, BM)
    rn = pid_n * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), dtype=tl.float32)
    for k0 in range(0, K, 4 * BK):
        part = tl.zeros((BM, BN), dtype=tl.float32)
        for j in range(4):
            rk = k0 + j * BK + tl.arange(0, BK)
            a = tl.load(
                A + rm[:, None] * K + rk[None, :],
                mask=(rm[:, None] < M) & (rk[None, :] < K),
                other=0.0,
            )
            b = tl.load(
                B + rk[:, None] * N + rn[None, :],
                mask=(rk[:, None] < K) & (rn[None, :] < N),
                other=0.0,
            )
            part += tl.dot(a, b)
        acc += part
    acc += tl.load(bias + rn, mask=rn < N, other=0.0)[None, :]
    tl.store(C + rm[:, None] * N + rn[None, :], acc, mask=(rm[:, None] < M) & (rn[None, :] < N))


def run(a, b, bias):
    M, K = a.shape
    N = b.shape[1]
    assert b.shape == (K, N) and bias.shape == (N,)
    assert M <= 16384 and N <= 16384 and K <= 16384
    a, b, bias = a.contiguous(), b.contiguous(), bias.contiguous()
    c = torch.empty((M, N), device=a.device, dtype=torch.float32)
    grid = (triton.cdiv(M, 32), triton.cdiv(N, 32))
    kernel[grid](a, b, c, bias, M, N, K, 32, 32, 16)
    return c
