import torch
import triton
import triton.language as tl


@triton.jit
def lower_gram_kernel(a, c, M, K, B: tl.constexpr):
    pm, pn = tl.program_id(0), tl.program_id(1)
    if pn > pm:
        return
    m = pm.to(tl.int64) * B + tl.arange(0, B)
    n = pn.to(tl.int64) * B + tl.arange(0, B)
    acc = tl.zeros((B, B), tl.float32)
    for k0 in range(0, K, B):
        kk = k0 + tl.arange(0, B)
        x = tl.load(
            a + m[:, None] * K + kk[None, :], mask=(m[:, None] < M) & (kk[None, :] < K), other=0.0
        )
        z = tl.load(
            a + n[None, :] * K + kk[:, None], mask=(n[None, :] < M) & (kk[:, None] < K), other=0.0
        )
        acc += tl.dot(x, z)
    tl.store(
        c + m[:, None] * M + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] <= m[:, None])
    )


def lower_gram(a):
    M, K = a.shape
    c = a.new_zeros((M, M))
    lower_gram_kernel[(triton.cdiv(M, 32), triton.cdiv(M, 32))](a.contiguous(), c, M, K, 32)
    return c
