import torch
import triton
import triton.language as tl


@triton.jit
def decay_kernel(x, y, N, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    here = tl.load(x + row * N + cols, cols < N)
    left = tl.load(x + row * N + cols - 1, (cols < N) & (cols >= 1), 0.0)
    tl.store(y + row * N + cols, here - left, cols < N)


def differences(x):
    M, N = x.shape
    assert x.is_contiguous() and N <= 2**20
    y = torch.empty_like(x)
    decay_kernel[(M, triton.cdiv(N, 128))](x, y, N, BLOCK=128)
    return y
