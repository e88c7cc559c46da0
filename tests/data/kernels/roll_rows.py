import torch
import triton
import triton.language as tl


@triton.jit
def roll_kernel(inp, out, outer, size, inner, shift, BLOCK_SIZE: tl.constexpr):
    tid = tl.program_id(0).to(tl.int64) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
    total = tl.cast(outer, tl.int64) * size * inner
    mask = tid < total

    i_inner = tid % inner
    i_dim = tid // inner % size
    i_outer = tid // inner // size
    target = (i_outer * size + (i_dim + shift) % size) * inner + i_inner
    tl.store(out + target, tl.load(inp + tid, mask=mask), mask=mask)


def roll_dim1(inp, shift: int):
    outer, size, inner = inp.shape
    inp = inp.contiguous()
    out = torch.empty_like(inp)
    grid = (triton.cdiv(inp.numel(), 512),)
    roll_kernel[grid](inp, out, outer, size, inner, shift % size, BLOCK_SIZE=512)
    return out
