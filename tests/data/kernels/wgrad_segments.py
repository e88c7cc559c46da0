import torch
import triton
import triton.language as tl


@triton.jit
def segment_wgrad_kernel(
    x_ptr,
    dy_ptr,
    dw_ptr,
    cu_rows,
    IN,
    OUT,
    BLOCK_I: tl.constexpr,
    BLOCK_O: tl.constexpr,
    BLOCK_R: tl.constexpr,
):
    """dw[e] = x[lo:hi].T @ dy[lo:hi] for each expert e."""
    e = tl.program_id(0).to(tl.int64)
    i = tl.program_id(1) * BLOCK_I + tl.arange(0, BLOCK_I)
    o = tl.program_id(2) * BLOCK_O + tl.arange(0, BLOCK_O)
    lo = tl.load(cu_rows + e)
    hi = tl.load(cu_rows + e + 1)
    dw = tl.zeros((BLOCK_I, BLOCK_O), dtype=tl.float32)
    for r0 in range(lo, hi, BLOCK_R):
        r = r0 + tl.arange(0, BLOCK_R).to(tl.int64)
        xt = tl.load(
            x_ptr + r[None, :] * IN + i[:, None],
            mask=(r[None, :] < hi) & (i[:, None] < IN),
            other=0.0,
        )
        dy = tl.load(
            dy_ptr + r[:, None] * OUT + o[None, :],
            mask=(r[:, None] < hi) & (o[None, :] < OUT),
            other=0.0,
        )
        dw += tl.dot(xt, dy)
    dw_ptrs = dw_ptr + (e * IN + i[:, None]) * OUT + o[None, :]
    tl.store(dw_ptrs, dw, mask=(i[:, None] < IN) & (o[None, :] < OUT))


def expert_weight_grad(x, dy, rows_per_expert):
    rows, d_in = x.shape
    d_out = dy.shape[1]
    n_experts = rows_per_expert.numel()
    assert dy.shape[0] == rows and d_in <= 65536 and d_out <= 65536
    assert (rows_per_expert >= 0).all() and rows_per_expert.sum() == rows
    cu_rows = torch.zeros(n_experts + 1, dtype=torch.int64, device=x.device)
    cu_rows[1:] = rows_per_expert.cumsum(0)
    dw = torch.empty((n_experts, d_in, d_out), dtype=torch.float32, device=x.device)
    grid = (n_experts, triton.cdiv(d_in, 64), triton.cdiv(d_out, 64))
    segment_wgrad_kernel[grid](
        x.contiguous(),
        dy.contiguous(),
        dw,
        cu_rows,
        d_in,
        d_out,
        BLOCK_I=64,
        BLOCK_O=64,
        BLOCK_R=32,
    )
    return dw
