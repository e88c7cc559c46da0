import torch
import triton
import triton.language as tl


@triton.jit
def reduce_kernel(parts, out, N: tl.constexpr, SPLIT: tl.constexpr, BLOCK: tl.constexpr):
    cols = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    acc = tl.zeros([BLOCK], tl.float32)
    for s in tl.static_range(SPLIT):
        acc += tl.load(parts + s * N + cols, mask=cols < N, other=0.0)
    tl.store(out + cols, acc, mask=cols < N)


def reduce(parts):
    parts = parts.contiguous()
    S, N = parts.shape
    assert S <= 16
    out = parts.new_empty(N)
    reduce_kernel[(triton.cdiv(N, 64),)](parts, out, N, S, BLOCK=64)
    return out
