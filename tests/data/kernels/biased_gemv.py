import torch
import triton
import triton.language as tl


@triton.jit
def gemv(W, X, Bias, Y, N, K, BK: tl.constexpr, SPLIT: tl.constexpr):
    n = tl.program_id(0).to(tl.int64) * 32 + tl.arange(0, 32)
    acc = tl.zeros((32,), tl.float32)
    for i in range(tl.cdiv(K, BK)):
        k = i * BK + tl.arange(0, BK)
        w = tl.load(W + n[:, None] * K + k[None, :], (n[:, None] < N) & (k[None, :] < K), 0.0)
        x = tl.load(X + k, k < K, 0.0)
        acc += tl.sum(w * x[None, :], axis=1)
    acc += tl.load(Bias + n, n < N, 0.0)
    tl.store(Y + n, acc, n < N)


def linear(w, x, bias):
    w, x, bias = w.contiguous(), x.contiguous(), bias.contiguous()
    N, K = w.shape
    assert x.shape == (K,) and bias.shape == (N,)
    y = torch.zeros((N,), device=w.device, dtype=torch.float32)
    gemv[(triton.cdiv(N, 32),)](w, x, bias, y, N, K, BK=32, SPLIT=4)
    return y
