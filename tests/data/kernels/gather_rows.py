import torch
import triton
import triton.language as tl


@triton.jit
def lookup_kernel(table, ids, out, width, pitch, BLOCK: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    row = tl.load(ids + token).to(tl.int64)
    for start in range(0, width, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        values = tl.load(table + row * pitch + cols, mask=cols < width)
        tl.store(out + token * width + cols, values, mask=cols < width)


def lookup(table, ids):
    assert table.dim() == 2 and table.stride(1) == 1
    assert ids.dim() == 1 and ids.dtype == torch.int32 and ids.is_contiguous()
    out = table.new_empty(len(ids), table.shape[1])
    lookup_kernel[(len(ids),)](table, ids, out, table.shape[1], table.stride(0), BLOCK=128)
    return out
