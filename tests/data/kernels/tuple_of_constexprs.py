import torch
import triton
import triton.language as tl


@triton.jit
def scale(x, y, H: tl.constexpr, W: tl.constexpr, BLOCK: tl.constexpr):
    rows, cols = tl.cast(H, tl.int64), W
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at, at < rows * cols), at < rows * cols)


def double(x):
    H, W = x.shape
    x = x.contiguous()
    y = torch.empty_like(x)
    scale[(triton.cdiv(H * W, 1024),)](x, y, H, W, BLOCK=1024)
    return y
