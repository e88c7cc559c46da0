import torch
import triton
import triton.language as tl


@triton.jit
def kernel(A, B, C, offs, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    pid_m = tl.program_id(0)
    pid_n = tl.program_id(1)
    g = tl.program_id(2) // 4
    pid_k = tl.program_id(2) % 4
    start = tl.load(offs + g)
    end = tl.load(offs + g + 1)
    size = end - start
    if pid_m * BM >= size:
        return
    B += g.to(tl.int64) * K * N
    A += start * K
    C += start * N
    rm = pid_m * BM + tl.arange(0, BM)
    rn = pid_n * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), dtype=tl.float32)
    for k in range(pid_k * BK, K, 4 * BK):
        rk = k + tl.arange(0, BK)
        a = tl.load(
            A + rm[:, None] * K + rk[None, :],
            mask=(rm[:, None] < size) & (rk[None, :] < K),
            other=0.0,
        )
        b = tl.load(
            B + rk[:, None] * N + rn[None, :], mask=(rk[:, None] < K) & (rn[None, :] < N), other=0.0
        )
        acc += tl.dot(a, b)
    tl.atomic_add(
        C + rm[:, None] * N + rn[None, :], acc, mask=(rm[:, None] < size) & (rn[None, :] < N)
    )


def run(a, b, offs):
    M, K = a.shape
    E, _, N = b.shape
    assert (
        b.shape == (E, K, N) and offs.shape == (E + 1,) and E <= 256 and offs.dtype == torch.int64
    )
    assert M <= 16384 and N <= 16384 and K <= 16384
    a, b, offs = a.contiguous(), b.contiguous(), offs.contiguous()
    c = torch.zeros((M, N), device=a.device, dtype=torch.float32)
    grid = (triton.cdiv(M, 32), triton.cdiv(N, 32), E * 4)
    kernel[grid](a, b, c, offs, M, N, K, 32, 32, 16)
    return c
