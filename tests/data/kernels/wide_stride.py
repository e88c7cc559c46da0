import torch
import triton
import triton.language as tl


@triton.jit
def negate_kernel(x, pitch: tl.int64, N, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    row = x + tl.program_id(0) * pitch
    tl.store(row + cols, -tl.load(row + cols, cols < N), cols < N)


def negate_(x):
    M, N = x.shape
    assert x.is_contiguous() and N <= 4096
    rows = x.contiguous()
    negate_kernel[(M,)](rows, rows.stride(0), N, 4096)
