import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(ids, counts, n, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    e = tl.load(ids + at, mask=at < n, other=0)
    tl.atomic_add(counts + e, 1, mask=at < n)


def count(ids, E):
    ids = ids.contiguous()
    counts = torch.zeros(E, device=ids.device, dtype=torch.int32)
    count_kernel[(triton.cdiv(ids.numel(), 64),)](ids, counts, ids.numel(), BLOCK=64)
    return counts
