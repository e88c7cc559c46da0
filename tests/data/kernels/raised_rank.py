import torch
import triton
import triton.language as tl


@triton.jit
def copy(x, y, N, sm, sn, B: tl.constexpr):
    m = tl.program_id(0).to(tl.int64)
    n = tl.program_id(1).to(tl.int64) * B + tl.arange(0, B)
    v = tl.load(x + m * sm + n * sn, n < N)
    tl.store(y + m * N + n, v, n < N)


def run(x):
    M, N = x.shape[0], x.shape[-1]
    assert N <= 2**16
    y = x.new_empty(M, N)
    copy[(M, triton.cdiv(N, 16))](x, y, N, x.stride(0), x.stride(1), 16)
    return y
