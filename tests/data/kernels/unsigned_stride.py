import torch
import triton
import triton.language as tl


@triton.jit
def copy_kernel(x, y, stride: tl.uint64, N, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    tl.store(y + row * stride + cols, 2 * tl.load(x + row * stride + cols, cols < N), cols < N)


def double(x):
    x = x.contiguous()
    M, N = x.shape
    y = torch.empty_like(x)
    copy_kernel[(M,)](x, y, x.stride(0), N, BLOCK=triton.next_power_of_2(N))
    return y
