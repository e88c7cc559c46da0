import torch
import triton
import triton.language as tl


@triton.jit
def kernel(A, B, C, bias, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    iters = tl.cdiv(K, BK)
    tiles_n = tl.cdiv(N, BN)
    total = tl.cdiv(M, BM) * tiles_n * iters
    share = tl.cdiv(total, tl.num_programs(0))
    start = tl.program_id(0) * share
    last = tl.minimum(start + share, total)
    while start < last:
        tile = start // iters
        end = tl.minimum((tile + 1) * iters, last)
        pid_m = tile // tiles_n
        pid_n = tile % tiles_n
        rm = pid_m * BM + tl.arange(0, BM)
        rn = pid_n * BN + tl.arange(0, BN)
        acc = tl.zeros((BM, BN), dtype=tl.float32)
        for it in range(start, end):
            rk = (it % iters) * BK + tl.arange(0, BK)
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
            acc += tl.dot(a, b)
        if start % iters == 0:
            acc += tl.load(bias + rn, mask=rn < N, other=0.0)[None, :]
        tl.atomic_add(
            C + rm[:, None] * N + rn[None, :], acc, mask=(rm[:, None] < M) & (rn[None, :] < N)
        )
        start = end


def run(a, b, bias):
    M, K = a.shape
    N = b.shape[1]
    assert b.shape == (K, N) and bias.shape == (N,)
    assert M <= 16384 and N <= 16384 and K <= 16384
    a, b, bias = a.contiguous(), b.contiguous(), bias.contiguous()
    c = torch.zeros((M, N), device=a.device, dtype=torch.float32)
    grid = (torch.cuda.get_device_properties(a.device).multi_processor_count,)
    kernel[grid](a, b, c, bias, M, N, K, 32, 32, 16)
    return c
