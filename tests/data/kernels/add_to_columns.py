import torch
import triton
import triton.language as tl


@triton.jit
def add_to_columns_kernel(x, out, N, width, start, PARTS: tl.constexpr, BLOCK: tl.constexpr):
    row, share = tl.program_id(0).to(tl.int64), tl.cdiv(N, PARTS)
    begin = tl.program_id(1) * share
    end = tl.minimum(begin + share, N)
    for first in range(begin, end, BLOCK):
        at = first + tl.arange(0, BLOCK)
        own, place = at < end, out + row * width + start + at
        tl.store(place, tl.load(place, own) + tl.load(x + row * N + at, own), own)


def add_to_columns(x, out, start):
    (M, N), (rows, width) = x.shape, out.shape
    assert rows == M and out.is_contiguous() and 0 <= start <= width - N
    add_to_columns_kernel[(M, 4)](x.contiguous(), out, N, width, start, PARTS=4, BLOCK=16)
