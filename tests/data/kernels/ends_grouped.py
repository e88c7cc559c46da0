import torch
import triton
import triton.language as tl


@triton.jit
def ends_grouped_kernel(a, b, c, ends, N, K, B: tl.constexpr):
    g = tl.program_id(1)
    lo = tl.load(ends + g - 1, mask=g > 0, other=0)
    hi = tl.load(ends + g)
    n = tl.program_id(0) * B + tl.arange(0, B)
    for top in range(lo, hi, B):
        m = top + tl.arange(0, B)
        acc = tl.zeros((B, B), tl.float32)
        for k0 in range(0, K, B):
            kk = k0 + tl.arange(0, B)
            x = tl.load(
                a + m[:, None].to(tl.int64) * K + kk[None, :],
                (m[:, None] < hi) & (kk[None, :] < K),
                0.0,
            )
            y = tl.load(
                b + (g.to(tl.int64) * K + kk[:, None]) * N + n[None, :],
                (kk[:, None] < K) & (n[None, :] < N),
                0.0,
            )
            acc += tl.dot(x, y)
        tl.store(
            c + m[:, None].to(tl.int64) * N + n[None, :], acc, (m[:, None] < hi) & (n[None, :] < N)
        )


def grouped(a, b, ends):
    assert (
        a.is_contiguous()
        and b.is_contiguous()
        and ends.is_contiguous()
        and ends.dtype == torch.int32
    )
    (M, K), (G, K2, N) = a.shape, b.shape
    assert K == K2 and ends.shape == (G,) and G <= 512
    c = a.new_empty(M, N)
    ends_grouped_kernel[(triton.cdiv(N, 32), G)](a, b, c, ends, N, K, 32)
    return c
