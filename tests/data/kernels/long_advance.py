import torch
import triton
import triton.language as tl


@triton.jit
def scale(x, y, n, BLOCK: tl.constexpr):
    first = tl.program_id(0) * BLOCK
    src = tl.make_block_ptr(x, (n,), (1,), (first,), (BLOCK,), (0,))
    dst = tl.make_block_ptr(y, (n,), (1,), (first,), (BLOCK,), (0,))
    for _ in range(tl.program_id(0), tl.cdiv(tl.cast(n, tl.int64), BLOCK), 128):
        tl.store(dst, 2 * tl.load(src, boundary_check=(0,)), boundary_check=(0,))
        src = tl.advance(src, (128 * BLOCK,))
        dst = tl.advance(dst, (128 * BLOCK,))


def double(x):
    x = x.contiguous()
    y = torch.empty_like(x)
    scale[(128,)](x, y, x.numel(), BLOCK=1024)
    return y
