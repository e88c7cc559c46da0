import torch
import triton
import triton.language as tl


@triton.jit
def axpy_kernel(x, y, z, n, BLOCK: tl.constexpr, UNROLL: tl.constexpr):
    base = tl.program_id(0).to(tl.int64) * (BLOCK * UNROLL)
    if base + BLOCK * UNROLL <= n:
        for u in tl.static_range(UNROLL):
            i = base + u * BLOCK + tl.arange(0, BLOCK)
            tl.store(z + i, tl.load(x + i) + tl.load(y + i))
    else:
        for u in tl.static_range(UNROLL):
            i = base + u * BLOCK + tl.arange(0, BLOCK)
            tl.store(z + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


def axpy(x, y):
    assert x.shape == y.shape
    x, y = x.contiguous(), y.contiguous()
    z = torch.empty_like(x)
    n = z.numel()
    axpy_kernel[((n + 511) >> 9,)](x, y, z, n, 128, 4)
    return z
