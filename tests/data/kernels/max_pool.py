import torch
import triton
import triton.language as tl


@triton.jit
def max_pool_kernel(x, y, idx, L, OL, KS: tl.constexpr, S: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    o = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    w = tl.arange(0, 8)
    p = o[:, None] * S + w[None, :]
    v = tl.load(x + row * L + p, mask=(o[:, None] < OL) & (w[None, :] < KS), other=-float("inf"))
    tl.store(y + row * OL + o, tl.max(v, 1), mask=o < OL)
    tl.store(idx + row * OL + o, o * S + tl.argmax(v, 1), mask=o < OL)


def max_pool(x, ks, s):
    M, L = x.shape
    assert 1 <= ks <= 8 and 1 <= s <= 8 and ks <= L <= 2**20
    OL = (L - ks) // s + 1
    y, idx = x.new_empty((M, OL)), x.new_empty((M, OL), dtype=torch.int64)
    max_pool_kernel[(M, triton.cdiv(OL, 128))](x.contiguous(), y, idx, L, OL, ks, s, 128)
    return y, idx
