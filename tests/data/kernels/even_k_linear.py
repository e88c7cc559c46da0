import math

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"BK": 16}), triton.Config({"BK": 64})], key=["K"])
@triton.heuristics({"EVEN": lambda a: a["K"] % a["BK"] == 0})
@triton.jit
def linear_kernel(
    X, W, Y, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, EVEN: tl.constexpr
):
    pid = tl.program_id(0).to(tl.int64)
    gm = (M + BM - 1) // BM
    rm = (pid % gm) * BM + tl.arange(0, BM)
    rn = (pid // gm) * BN + tl.arange(0, BN)
    ram = tl.max_contiguous(tl.multiple_of(rm % M, BM), BM)
    rbn = rn % N
    rk = tl.arange(0, BK)
    X = X + ram[:, None] * K + rk[None, :]
    W = W + rbn[None, :] * K + rk[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for left in range(K, 0, -BK):
        if EVEN:
            x, w = tl.load(X), tl.load(W)
        else:
            x = tl.load(X, mask=rk[None, :] < left, other=0.0)
            w = tl.load(W, mask=rk[:, None] < left, other=0.0)
        acc += tl.dot(x, w)
        X += BK
        W += BK
    tl.store(Y + rm[:, None] * N + rn[None, :], acc, mask=(rm < M)[:, None] & (rn < N)[None, :])


def linear(x, w):
    *lead, K = x.shape
    flat = x.reshape(-1, K).contiguous()
    w = w.contiguous()
    N, _ = w.shape
    assert w.shape[1] == K and flat.shape[0] <= 2**30
    y = torch.empty((flat.shape[0], N), dtype=x.dtype, device=x.device)
    linear_kernel[(math.ceil(flat.shape[0] / 32) * math.ceil(N / 32),)](
        flat, w, y, flat.shape[0], N, K, BM=32, BN=32
    )
    return y.view(*lead, N)
