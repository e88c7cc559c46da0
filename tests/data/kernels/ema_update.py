import torch
import triton
import triton.language as tl


@triton.jit
def ema_kernel(shadow, param, count, decay, VEC: tl.constexpr, UNROLL: tl.constexpr):
    span = tl.program_id(0).to(tl.int64) * (VEC * UNROLL)
    for u in tl.static_range(UNROLL):
        at = span + u * VEC + tl.arange(0, VEC)
        old = tl.load(shadow + at, mask=at < count)
        new = tl.load(param + at, mask=at < count).to(tl.float32)
        tl.store(shadow + at, new + decay * (old - new), mask=at < count)


@torch.no_grad()
def ema_update_(shadow, param, decay=0.999):
    """Move the flat fp32 shadow weights towards the flat fp16 parameters, in place."""
    assert shadow.dim() == 1 and shadow.shape == param.shape
    assert shadow.dtype == torch.float32 and param.dtype == torch.float16
    assert shadow.is_contiguous() and param.is_contiguous()
    count = len(shadow)
    vec, unroll = 256, 4
    programs = -(-count // (vec * unroll))
    ema_kernel[(programs,)](shadow, param, count, float(decay), vec, unroll)
    return shadow
