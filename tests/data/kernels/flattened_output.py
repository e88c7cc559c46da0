import torch
import triton
import triton.language as tl


@triton.jit
def double(X, Y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(Y + at, 2 * tl.load(X + at, at < n), at < n)


def run(x):
    y = torch.empty_like(x, memory_format=torch.contiguous_format)
    M, N = x.shape
    double[(triton.cdiv(M * N, 256),)](x.contiguous(), y.flatten(), M * N, 256)
    return y
