import math

import torch
import triton
import triton.language as tl


@triton.jit
def rms_backward_kernel(dy, x, partial, M, N, per, W: tl.constexpr):
    p = tl.program_id(0).to(tl.int64)
    c = tl.arange(0, W)
    dw = tl.zeros((W,), tl.float32)
    for r in range(p * per, tl.minimum((p + 1) * per, M)):
        dw += tl.load(dy + r * N + c, c < N, 0.0) * tl.load(x + r * N + c, c < N, 0.0)
    tl.store(partial + p * N + c, dw, c < N)


def back(dy, x):
    dy, x = dy.contiguous(), x.contiguous()
    M, N = x.shape
    assert dy.shape == x.shape and N <= 8192
    parts = 8
    partial = torch.empty(parts, N, device=x.device)
    rms_backward_kernel[(parts,)](
        dy, x, partial, M, N, math.ceil(M / parts), triton.next_power_of_2(N)
    )
    return partial.sum(0)
