import torch
import triton
import triton.language as tl


@triton.jit
def unravel(index, down, across):
    sample = index // (down * across)
    rest = index - sample * down * across
    return sample, rest // across, rest % across


@triton.jit
def folded_kernel(lhs, rhs, res, P, Q, R, SIDE: tl.constexpr, CHUNK: tl.constexpr):
    sample, ti, tj = unravel(tl.program_id(0).to(tl.int64), tl.cdiv(P, SIDE), tl.cdiv(Q, SIDE))
    i = tl.expand_dims(ti * SIDE + tl.arange(0, SIDE), 1)
    j = tl.expand_dims(tj * SIDE + tl.arange(0, SIDE), 0)
    out = tl.zeros((SIDE, SIDE), dtype=tl.float32)
    for r0 in range(0, R, CHUNK):
        r = r0 + tl.arange(0, CHUNK)
        left = tl.load(
            lhs + (sample * P + i) * R + r[None, :], mask=(i < P) & (r[None, :] < R), other=0.0
        )
        right = tl.load(
            rhs + (sample * R + r[:, None]) * Q + j, mask=(r[:, None] < R) & (j < Q), other=0.0
        )
        out += tl.dot(left, right)
    tl.store(res + (sample * P + i) * Q + j, out, mask=(i < P) & (j < Q))


def batched(lhs, rhs):
    samples, P, R = lhs.shape
    Q = rhs.shape[-1]
    assert tuple(rhs.shape) == (samples, R, Q) and lhs.dtype == rhs.dtype
    programs = samples * triton.cdiv(P, 32) * triton.cdiv(Q, 32)
    assert programs < 2**31
    res = lhs.new_empty((samples, P, Q))
    folded_kernel[(programs,)](lhs.contiguous(), rhs.contiguous(), res, P, Q, R, SIDE=32, CHUNK=16)
    return res
