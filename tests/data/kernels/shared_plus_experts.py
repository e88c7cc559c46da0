import torch
import triton
import triton.language as tl


@triton.jit
def combine_kernel(y, ids, shared, out, TOPK, D, BLOCK: tl.constexpr):
    t = tl.program_id(0).to(tl.int64)
    d = tl.arange(0, BLOCK)
    acc = tl.load(shared + t * D + d, d < D, 0.0)
    for j in range(TOPK):
        slot = tl.load(ids + t * TOPK + j).to(tl.int64)
        acc += tl.load(y + slot * D + d, d < D, 0.0)
    tl.store(out + t * D + d, acc, d < D)


def combine(y, ids, shared):
    y, ids, shared = y.contiguous(), ids.contiguous(), shared.contiguous()
    T, TOPK = ids.shape
    D = y.shape[1]
    assert shared.shape == (T, D)
    out = torch.empty_like(shared)
    combine_kernel[(T,)](y, ids, shared, out, TOPK, D, BLOCK=triton.next_power_of_2(D))
    return out
