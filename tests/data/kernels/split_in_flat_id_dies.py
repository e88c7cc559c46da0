import torch
import triton
import triton.language as tl

NUM_XCDS = tl.constexpr(8)


@triton.jit
def _splitk_kernel(
    A,
    B,
    C,
    M,
    N,
    K,
    k_per_split,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    NUM_KSPLIT: tl.constexpr,
):
    tiles_n = tl.cdiv(N, BN)
    total = tl.cdiv(M, BM) * tiles_n * NUM_KSPLIT
    hw = tl.program_id(0)
    xcd = hw % NUM_XCDS
    unified = xcd * (total // NUM_XCDS) + min(xcd, total % NUM_XCDS) + hw // NUM_XCDS
    pid_k = unified % NUM_KSPLIT
    tile = unified // NUM_KSPLIT
    rm = (tile // tiles_n * BM + tl.arange(0, BM)).to(tl.int64)
    rn = (tile % tiles_n * BN + tl.arange(0, BN)).to(tl.int64)

    k_lo = pid_k * k_per_split
    k_hi = tl.minimum(k_lo + k_per_split, K)
    acc = tl.zeros((BM, BN), dtype=tl.float32)
    for k in range(k_lo, k_hi, BK):
        rk = k + tl.arange(0, BK)
        a = tl.load(
            A + rm[:, None] * K + rk[None, :],
            mask=(rm[:, None] < M) & (rk[None, :] < k_hi),
            other=0.0,
        )
        b = tl.load(
            B + rn[None, :] * K + rk[:, None],
            mask=(rn[None, :] < N) & (rk[:, None] < k_hi),
            other=0.0,
        )
        acc = tl.dot(a, b, acc)
    tl.atomic_add(
        C + rm[:, None] * N + rn[None, :],
        acc,
        mask=(rm[:, None] < M) & (rn[None, :] < N),
        sem="relaxed",
    )


def gemm_atomic(x, w):
    x, w = x.contiguous(), w.contiguous()
    (M, K), N = x.shape, w.shape[0]
    assert w.shape[1] == K
    ksplit = 4 if K >= 64 else 1
    y = torch.zeros(M, N, dtype=torch.float32, device=x.device)
    grid = (ksplit * triton.cdiv(M, 64) * triton.cdiv(N, 64),)
    _splitk_kernel[grid](
        x, w, y, M, N, K, triton.cdiv(K, ksplit), BM=64, BN=64, BK=32, NUM_KSPLIT=ksplit
    )
    return y
