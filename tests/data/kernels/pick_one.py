import torch
import triton
import triton.language as tl


@triton.jit
def pick_one_kernel(x, ids, y, M, N, BLOCK: tl.constexpr):
    rows = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    cols = tl.load(ids + rows, rows < M, 0)
    tl.store(y + rows, tl.load(x + rows * N + cols, rows < M), rows < M)


def pick_one(x, ids):
    M, N = x.shape
    assert ids.shape == (M,)
    ids, y = ids.clamp(0, N - 1).contiguous(), x.new_empty(M)
    pick_one_kernel[(triton.cdiv(M, 64),)](x.contiguous(), ids, y, M, N, BLOCK=64)
    return y
