import torch
import triton
import triton.language as tl


@triton.jit
def lse_kernel(x, starts, y, N, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    cols = tl.arange(0, BLOCK)
    live = (cols >= tl.load(starts + row)) & (cols < N)
    v = tl.load(x + row * N + cols, mask=live, other=0.0).to(tl.float32)
    v = tl.where(live, v, float("-inf"))
    top = tl.max(v, axis=0)
    tl.store(y + row, top + tl.log(tl.sum(tl.exp(v - top), axis=0)))


def lse(x, starts):
    x, starts = x.contiguous(), starts.contiguous()
    M, N = x.shape
    assert starts.shape == (M,)
    y = x.new_empty(M)
    lse_kernel[(M,)](x, starts, y, N, BLOCK=triton.next_power_of_2(N))
    return y
