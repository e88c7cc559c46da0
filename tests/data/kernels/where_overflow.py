import torch
import triton
import triton.language as tl


@triton.jit
def total(x, y, n, BLOCK: tl.constexpr):
    pid = tl.program_id(0)
    at = pid.to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    v = tl.exp(tl.load(x + at, at < n).to(tl.float32))
    v = tl.where(at < n, v, 0.0)
    tl.store(y + pid, tl.sum(v))


def exp_sums(x):
    x = x.contiguous()
    n = x.numel()
    y = x.new_empty(triton.cdiv(n, 1024))
    total[(triton.cdiv(n, 1024),)](x, y, n, BLOCK=1024)
    return y
