import torch
import triton
import triton.language as tl


@triton.jit
def double(X, Y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(Y + at, 2 * tl.load(X + at, at < n), at < n)


def run(x):
    x = x.contiguous()
    y = torch.empty_like(x)
    n = x.numel()
    double[(triton.cdiv(n, 256),)](x, y, n, 256)
    return y
