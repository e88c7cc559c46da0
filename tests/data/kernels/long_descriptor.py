import torch
import triton
import triton.language as tl


@triton.jit
def scale(x, y, n, BLOCK: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * BLOCK
    rest = tl.minimum(n - first, BLOCK)
    src = tl.make_tensor_descriptor(x + first, [rest], [1], [BLOCK])
    dst = tl.make_tensor_descriptor(y + first, [rest], [1], [BLOCK])
    dst.store([0], 2 * src.load([0]))


def double(x):
    x = x.contiguous()
    y = torch.empty_like(x)
    scale[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), BLOCK=256)
    return y
