import torch
import triton
import triton.language as tl


@triton.jit
def write(k, v, kc, vc, slots, H, D: tl.constexpr, PAGE: tl.constexpr):
    t, h = tl.program_id(0).to(tl.int64), tl.program_id(1)
    slot = tl.load(slots + t)
    if slot < 0:
        return
    page, at = (slot // PAGE).to(tl.int64), slot % PAGE
    d = tl.arange(0, D)
    to = ((page * H + h) * PAGE + at) * D + d
    tl.store(kc + to, tl.load(k + (t * H + h) * D + d))
    tl.store(vc + to, tl.load(v + (t * H + h) * D + d))


def run(k, v, kc, vc, slots):
    T, H, D = k.shape
    assert v.shape == k.shape and kc.shape == vc.shape and kc.shape[1:] == (H, 16, D)
    assert D == 32 and H <= 128 and slots.shape == (T,) and slots.dtype == torch.int32
    assert kc.is_contiguous() and vc.is_contiguous()
    write[(T, H)](k.contiguous(), v.contiguous(), kc, vc, slots.contiguous(), H, D, 16)
    return kc
