import torch
import triton
import triton.language as tl


@triton.jit
def bgmv(x, w, s, y, which, N, K, B: tl.constexpr):
    t = tl.program_id(0).to(tl.int64)
    e = tl.load(which + t)
    if e == -1:
        return
    n = tl.program_id(1) * B + tl.arange(0, B)
    acc = tl.zeros((B,), tl.float32)
    for k0 in range(0, K, B):
        k = k0 + tl.arange(0, B)
        a = tl.load(x + t * K + k, k < K, 0.0)
        b = tl.load(
            w + (e * N + n[:, None]) * K + k[None, :], (n[:, None] < N) & (k[None, :] < K), 0.0
        )
        acc += tl.sum(a[None, :] * b, 1)
    tl.store(y + t * N + n, acc * tl.load(s + e), n < N)


def run(x, w, s, which):
    T, K = x.shape
    E, N, _ = w.shape
    assert w.shape[2] == K and s.shape == (E,) and which.shape == (T,) and N <= 2**16
    assert which.dtype == torch.int64
    y = x.new_zeros(T, N)
    bgmv[(T, triton.cdiv(N, 16))](
        x.contiguous(), w.contiguous(), s.contiguous(), y, which.contiguous(), N, K, 16
    )
    return y
