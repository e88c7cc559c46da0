import torch
import triton
import triton.language as tl


@triton.jit
def residual_kernel(
    x, w, skip, y, M, N, K, x_m, x_k, w_k, w_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    mi = tl.program_id(0).to(tl.int64) * BM + tl.arange(0, BM)
    ni = tl.program_id(1).to(tl.int64) * BN + tl.arange(0, BN)
    cell = mi[:, None] * N + ni[None, :]
    inside = (mi[:, None] < M) & (ni[None, :] < N)
    acc = tl.load(skip + cell, mask=inside, other=0.0).to(tl.float32)
    for k in range(0, K, BK):
        ki = (k + tl.arange(0, BK)).to(tl.int64)
        xs = tl.load(
            x + mi[:, None] * x_m + ki[None, :] * x_k,
            mask=(mi[:, None] < M) & (ki[None, :] < K),
            other=0.0,
        )
        ws = tl.load(
            w + ki[:, None] * w_k + ni[None, :] * w_n,
            mask=(ki[:, None] < K) & (ni[None, :] < N),
            other=0.0,
        )
        acc = tl.dot(xs, ws, acc)
    tl.store(y + cell, acc, mask=inside)


def addmm(skip, x, w):
    """skip + x @ w"""
    M, N = skip.shape
    K = x.shape[-1]
    assert x.shape == (M, K) and w.shape == (K, N)
    assert skip.dtype == x.dtype == w.dtype
    grid = (triton.cdiv(M, 64), triton.cdiv(N, 32))
    assert grid[1] < 65536
    y = torch.empty((M, N), dtype=x.dtype, device=x.device)
    residual_kernel[grid](
        x, w, skip.contiguous(), y, M, N, K, *x.stride(), *w.stride(), BM=64, BN=32, BK=32
    )
    return y
