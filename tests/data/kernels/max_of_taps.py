import torch
import triton
import triton.language as tl


@triton.jit
def pool_kernel(x, y, L, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    o = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    best = tl.full([BLOCK], float("-inf"), tl.float32)
    for tap in range(3):
        at = o + tap - 1
        v = tl.load(x + row * L + at, mask=(at >= 0) & (at < L), other=float("-inf"))
        best = tl.maximum(best, v)
    tl.store(y + row * L + o, best, mask=o < L)


def pool(x):
    x = x.contiguous()
    M, L = x.shape
    assert L <= 2**20
    y = torch.empty_like(x)
    pool_kernel[(M, triton.cdiv(L, 64))](x, y, L, BLOCK=64)
    return y
