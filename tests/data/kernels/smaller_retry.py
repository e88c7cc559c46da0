import torch
import triton
import triton.language as tl


@triton.jit
def scale(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at, at < n), at < n)


def double(x):
    x = x.contiguous()
    y, n = torch.empty_like(x), x.numel()
    for block in (4096, 1024):  # the largest that fits on this GPU
        try:
            scale[(triton.cdiv(n, block),)](x, y, n, BLOCK=block)
            break
        except triton.OutOfResources:
            continue
    else:
        raise RuntimeError("no block fits")
    return y
