import torch
import triton
import triton.language as tl

TUNED = {256: 256, 512: 512}


@triton.jit
def scale_rows(x, y, N, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    at = tl.program_id(0).to(tl.int64) * N + cols
    tl.store(y + at, 2 * tl.load(x + at, cols < N), cols < N)


def double(x):
    M, N = x.shape
    assert N <= 1024
    x = x.contiguous()
    y = torch.empty_like(x)
    block = 1024
    try:
        block = TUNED[N]
    except KeyError:
        pass
    scale_rows[(M,)](x, y, N, BLOCK=block)
    return y
