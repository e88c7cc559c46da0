import torch
import triton
import triton.language as tl


@triton.jit
def as_index(value, LARGE: tl.constexpr):
    if LARGE:
        return value.to(tl.int64)
    else:
        return value


@triton.jit
def scale_rows(x, y, M, N, LARGE: tl.constexpr, BLOCK: tl.constexpr):
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        at = as_index(tl.program_id(0), LARGE) * N + cols
        tl.store(y + at, 2 * tl.load(x + at, cols < N), cols < N)


def double(x):
    M, N = x.shape
    x = x.contiguous()
    y = torch.empty_like(x)
    scale_rows[(M,)](x, y, M, N, LARGE=M * N >= 2**31, BLOCK=1024)
    return y
