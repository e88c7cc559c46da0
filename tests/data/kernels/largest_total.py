import torch
import triton
import triton.language as tl


@triton.jit
def largest_total_kernel(x, out, T, N, WIDTH: tl.constexpr):
    batch = tl.program_id(0).to(tl.int64)
    cols = tl.arange(0, WIDTH)
    totals = tl.zeros((WIDTH,), tl.float32)
    for step in range(T):
        totals += tl.load(x + (batch * T + step) * N + cols, cols < N, 0.0)
    tl.store(out + batch, tl.max(tl.where(cols < N, totals, float("-inf")), 0))


def largest_total(x):
    B, T, N = x.shape
    assert N <= 256
    out = x.new_empty(B)
    largest_total_kernel[(B,)](x.contiguous(), out, T, N, triton.next_power_of_2(N))
    return out
