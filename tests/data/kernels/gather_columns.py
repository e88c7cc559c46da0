import torch
import triton
import triton.language as tl


@triton.jit
def gather_columns_kernel(x, index, y, N, J, total, BLOCK: tl.constexpr):
    o = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    m = o < total
    i = tl.load(index + o, mask=m, other=0)
    i = tl.where(i < 0, i + N, i)
    tl.store(y + o, tl.load(x + (o // J) * N + i, mask=m), mask=m)


def gather(x, index):
    M, N = x.shape
    J = index.shape[1]
    assert index.shape == (M, J) and index.dtype == torch.int64
    assert index.min() >= -N and index.max() < N
    y = x.new_empty((M, J))
    gather_columns_kernel[(triton.cdiv(M * J, 256),)](
        x.contiguous(), index.contiguous(), y, N, J, M * J, 256
    )
    return y
