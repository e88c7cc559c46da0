import torch
import triton
import triton.language as tl


@triton.jit
def scale_kernel(x, scales, y, N, BLOCK: tl.constexpr):
    row = tl.program_id(1).to(tl.int64)
    cols = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + row * N + cols, cols < N) * tl.load(scales + row)
    tl.store(y + row * N + cols, values, cols < N)


def scale_rows(x, scales):
    M, N = x.shape
    assert x.is_contiguous() and scales.shape == (M,) and scales.is_contiguous()
    y = torch.empty_like(x)
    for first in range(0, M, 32768):
        last = min(first + 32768, M)
        grid = triton.cdiv(N, 128), last - first
        scale_kernel[grid](x[first:last], scales[first:last], y[first:last], N, 128)
    return y
