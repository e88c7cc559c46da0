import torch
import triton
import triton.language as tl


@triton.jit
def kernel(x, out, R, C, CHUNK: tl.constexpr, BC: tl.constexpr, ATOMIC: tl.constexpr):
    c = tl.program_id(0).to(tl.int64) * BC + tl.arange(0, BC)
    r = tl.program_id(1).to(tl.int64) * CHUNK + tl.arange(0, CHUNK)
    v = tl.load(x + r[:, None] * C + c[None, :], (r[:, None] < R) & (c[None, :] < C), 0.0)
    s = tl.sum(v, 0)
    if not ATOMIC:
        tl.store(out + c, s, c < C)
    else:
        tl.atomic_add(out + c, s, c < C)


def colsum(x):
    R, C = x.shape
    assert x.is_contiguous()
    chunks = triton.cdiv(R, 128)
    assert chunks <= 65535
    out = (torch.zeros if chunks > 1 else torch.empty)(C, device=x.device)
    kernel[(triton.cdiv(C, 64), chunks)](x, out, R, C, 128, 64, ATOMIC=chunks > 1)
    return out
