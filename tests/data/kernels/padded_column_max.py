import torch
import triton
import triton.language as tl


@triton.jit
def colmax_kernel(x, y, M, N, BN: tl.constexpr, ROWS: tl.constexpr):
    cols = tl.program_id(0).to(tl.int64) * BN + tl.arange(0, BN)
    best = tl.full([BN], float("-inf"), tl.float32)
    for m in range(0, ROWS):
        v = tl.load(
            x + tl.cast(m, tl.int64) * N + cols, mask=(cols < N) & (m < M), other=float("-inf")
        )
        best = tl.maximum(best, v.to(tl.float32))
    tl.store(y + cols, best, mask=cols < N)


def colmax(x):
    x = x.contiguous()
    M, N = x.shape
    y = x.new_empty(N)
    colmax_kernel[(triton.cdiv(N, 64),)](x, y, M, N, BN=64, ROWS=triton.next_power_of_2(M))
    return y
