import torch
import triton
import triton.language as tl


@triton.jit
def pack(q, k, v, out, N: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    offset = tl.cast(0, tl.int64)
    tl.store(out + offset + at, tl.load(q + at, at < N), at < N)
    offset += N
    tl.store(out + offset + at, tl.load(k + at, at < N), at < N)
    offset += N
    tl.store(out + offset + at, tl.load(v + at, at < N), at < N)


def stack(q, k, v):
    assert q.dim() == 2 and q.shape == k.shape == v.shape
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    out = q.new_empty(3, q.numel())
    pack[(triton.cdiv(q.numel(), 1024),)](q, k, v, out, q.numel(), BLOCK=1024)
    return out
