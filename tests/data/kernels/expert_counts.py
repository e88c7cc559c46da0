import torch
import triton
import triton.language as tl


@triton.jit
def count_kernel(ids, counts, T, BLOCK: tl.constexpr):
    expert, total = tl.program_id(0), 0
    for first in range(0, T, BLOCK):
        at = first + tl.arange(0, BLOCK)
        total += tl.sum((tl.load(ids + at, at < T, -1) == expert).to(tl.int32))
    tl.store(counts + expert, total)


def count(ids, experts):
    (T,) = ids.shape
    counts = ids.new_empty((experts,))
    count_kernel[(experts,)](ids.contiguous(), counts, T, 256)
    return counts
