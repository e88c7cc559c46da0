import torch
import triton
import triton.language as tl


@triton.jit
def kernel(X, Y, M, N, BN: tl.constexpr):
    for row in range(tl.program_id(0) * 4, tl.minimum(tl.program_id(0) * 4 + 4, M)):
        acc = tl.zeros((BN,), dtype=tl.float32)
        for n0 in range(0, N, BN):
            n = n0 + tl.arange(0, BN)
            x = tl.load(X + row * N + n, mask=n < N, other=0.0)
            acc += x
        tl.store(Y + row, tl.sum(acc))


def run(x):
    M, N = x.shape
    assert N <= 16384 and M <= 16384
    y = torch.empty((M,), device=x.device, dtype=torch.float32)
    kernel[(triton.cdiv(M, 4),)](x.contiguous(), y, M, N, 64)
    return y
