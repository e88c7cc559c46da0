import torch
import triton
import triton.language as tl


@triton.jit
def span(block, SIZE: tl.constexpr):
    return block.to(tl.int64) * SIZE + tl.arange(0, SIZE)


@triton.jit
def l2_kernel(
    a_ptr,
    b_ptr,
    c_ptr,
    m,
    n,
    k,
    bm: tl.constexpr,
    bn: tl.constexpr,
    bk: tl.constexpr,
    group: tl.constexpr,
):
    i, j = tl.program_id(0), tl.program_id(1)
    si, sj = tl.swizzle2d(i, j, tl.num_programs(0), tl.num_programs(1), group)
    a_rows = span(si, bm)
    b_cols = span(sj, bn)
    acc = tl.zeros((bm, bn), dtype=tl.float32)
    for k0 in range(0, k, bk):
        rk = k0 + tl.arange(0, bk).to(tl.int64)
        a = tl.load(
            a_ptr + a_rows[:, None] * k + rk[None, :],
            (a_rows[:, None] < m) & (rk[None, :] < k),
            0.0,
        )
        b = tl.load(
            b_ptr + rk[:, None] * n + b_cols[None, :],
            (rk[:, None] < k) & (b_cols[None, :] < n),
            0.0,
        )
        acc += tl.dot(a, b)
    rm, rn = span(si, bm), span(sj, bn)
    tl.store(c_ptr + rm[:, None] * n + rn[None, :], acc, (rm[:, None] < m) & (rn[None, :] < n))


def _launch(a, b):
    (m, k), (kb, n) = a.shape, b.shape
    assert k == kb and a.dtype == b.dtype
    assert triton.cdiv(n, 32) <= 65535
    c = a.new_empty(m, n)
    l2_kernel[triton.cdiv(m, 32), triton.cdiv(n, 32)](
        a.contiguous(), b.contiguous(), c, m, n, k, 32, 32, 32, group=4
    )
    return c


class Matmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return _launch(a, b)

    @staticmethod
    def backward(ctx, grad):
        a, b = ctx.saved_tensors
        return grad @ b.t(), a.t() @ grad
