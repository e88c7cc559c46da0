import torch
import triton
import triton.language as tl


@triton.jit
def batch_norm_kernel(x, y, mean, var, N, C, L, eps, BLOCK: tl.constexpr):
    c = tl.program_id(0).to(tl.int64)
    total = N * L
    s = tl.zeros((BLOCK,), tl.float32)
    s2 = tl.zeros((BLOCK,), tl.float32)
    for i0 in range(0, total, BLOCK):
        i = i0 + tl.arange(0, BLOCK)
        v = tl.load(x + ((i // L).to(tl.int64) * C + c) * L + i % L, mask=i < total, other=0.0)
        s += v
        s2 += v * v
    mu = tl.sum(s) / total
    va = tl.sum(s2) / total - mu * mu
    tl.store(mean + c, mu)
    tl.store(var + c, va)
    for i0 in range(0, total, BLOCK):
        i = i0 + tl.arange(0, BLOCK)
        o = ((i // L).to(tl.int64) * C + c) * L + i % L
        tl.store(y + o, (tl.load(x + o, mask=i < total) - mu) * tl.rsqrt(va + eps), mask=i < total)


def batch_norm(x, eps=1e-5):
    N, C, L = x.shape
    assert N * L <= 2**30
    x = x.contiguous()
    y, mean, var = torch.empty_like(x), x.new_empty(C), x.new_empty(C)
    batch_norm_kernel[(C,)](x, y, mean, var, N, C, L, eps, 1024)
    return y, mean, var
