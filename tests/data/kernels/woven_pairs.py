import torch
import triton
import triton.language as tl


@triton.jit
def rotate_kernel(x, y, HALF: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) * 2 * HALF
    even = tl.load(x + row + 2 * tl.arange(0, HALF))
    odd = tl.load(x + row + 2 * tl.arange(0, HALF) + 1)
    tl.store(y + row + tl.arange(0, 2 * HALF), tl.interleave(even - odd, even + odd))


def rotate(x):
    assert x.ndim == 2 and x.shape[1] == 64 and x.is_contiguous()
    y = torch.empty_like(x)
    rotate_kernel[(x.shape[0],)](x, y, 32)
    return y
