import torch
import triton
import triton.language as tl


@triton.jit
def masked_batches_kernel(a, b, c, used, M, N, K, B: tl.constexpr):
    g = tl.program_id(2).to(tl.int64)
    rows = tl.load(used + g)
    if tl.program_id(0) * B >= rows:
        return
    m = tl.program_id(0) * B + tl.arange(0, B)
    n = tl.program_id(1) * B + tl.arange(0, B)
    acc = tl.zeros((B, B), tl.float32)
    for k0 in range(tl.cdiv(K, B)):
        kk = k0 * B + tl.arange(0, B)
        x = tl.load(
            a + (g * M + m[:, None]) * K + kk[None, :], (m[:, None] < rows) & (kk[None, :] < K), 0.0
        )
        y = tl.load(
            b + (g * K + kk[:, None]) * N + n[None, :], (kk[:, None] < K) & (n[None, :] < N), 0.0
        )
        acc += tl.dot(x, y)
    tl.store(c + (g * M + m[:, None]) * N + n[None, :], acc, (m[:, None] < rows) & (n[None, :] < N))


def masked(a, b, used):
    a, b, used = a.contiguous(), b.contiguous(), used.contiguous()
    (G, M, K), (G2, K2, N) = a.shape, b.shape
    assert (G, K) == (G2, K2) and used.shape == (G,) and G < 2**15 and N < 2**20
    c = a.new_zeros(G, M, N)
    masked_batches_kernel[(triton.cdiv(M, 32), triton.cdiv(N, 32), G)](a, b, c, used, M, N, K, 32)
    return c
