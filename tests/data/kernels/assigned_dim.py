import torch
import triton
import triton.language as tl


@triton.jit
def scale(x, y, T: tl.constexpr, D: tl.constexpr):
    b, t = tl.program_id(1).to(tl.int64), tl.program_id(0).to(tl.int64)
    width: tl.constexpr = 2 * D
    at = b * (T * width) + t * width + tl.arange(0, 2 * D)
    tl.store(y + at, 2 * tl.load(x + at))


def double(x):
    B, T, D = x.shape
    assert D == 128 and B < 65536
    x = x.contiguous()
    y = torch.empty_like(x)
    scale[(T, B)](x, y, T, 64)
    return y
