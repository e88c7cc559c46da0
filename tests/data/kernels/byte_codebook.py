import torch
import triton
import triton.language as tl


@triton.jit
def decode_kernel(codes, book, out, n, D: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    d = tl.arange(0, D)
    code = tl.load(codes + rows, mask=rows < n, other=0).to(tl.int32)
    v = tl.load(book + code[:, None] * D + d[None, :], mask=rows[:, None] < n)
    tl.store(out + rows[:, None] * D + d[None, :], v, mask=rows[:, None] < n)


def decode(codes, book):
    assert codes.dtype == torch.uint8 and book.shape == (256, 8)
    codes, book = codes.contiguous(), book.contiguous()
    (n,) = codes.shape
    out = book.new_empty(n, 8)
    decode_kernel[(triton.cdiv(n, 64),)](codes, book, out, n, D=8, BLOCK=64)
    return out
