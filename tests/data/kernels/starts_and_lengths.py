import torch
import triton
import triton.language as tl


@triton.jit
def scale_kernel(x, y, starts, lens, max_len, D: tl.constexpr, BT: tl.constexpr):
    block, seq = tl.program_id(0), tl.program_id(1)
    bos, n = tl.load(starts + seq).to(tl.int64), tl.load(lens + seq).to(tl.int64)
    t = block * BT + tl.arange(0, BT)
    at = (bos + t)[:, None] * D + tl.arange(0, D)[None, :]
    v = tl.load(x + at, mask=t[:, None] < n)
    tl.store(y + at, v * 2, mask=t[:, None] < n)


def scale(x, starts, lens, max_len):
    T, D = x.shape
    (B,) = lens.shape
    assert x.is_contiguous() and starts.is_contiguous() and lens.is_contiguous() and D == 16
    assert starts.shape == (B,) and B <= 4096 and max_len <= 2**20
    y = torch.empty_like(x)
    scale_kernel[(triton.cdiv(max_len, 16), B)](x, y, starts, lens, max_len, D, 16)
    return y
