import torch
import triton
import triton.language as tl


@triton.jit
def write_kernel(new, cache, slots, D, s_new, s_cache, BD: tl.constexpr):
    t = tl.program_id(0).to(tl.int64)
    slot = tl.load(slots + t)
    if slot < 0:
        return
    d = tl.program_id(1) * BD + tl.arange(0, BD)
    v = tl.load(new + t * s_new + d, mask=d < D)
    tl.store(cache + slot.to(tl.int64) * s_cache + d, v, mask=d < D)


def write(new, cache, slots):
    T, D = new.shape
    assert cache.ndim == 2 and cache.size(1) == D and D <= 8192
    assert new.stride(1) == 1 and cache.is_contiguous()
    slots = slots.to(torch.int32).contiguous()
    assert slots.shape == (T,)
    write_kernel[(T, triton.cdiv(D, 32))](new, cache, slots, D, new.stride(0), cache.stride(0), 32)
    return cache
