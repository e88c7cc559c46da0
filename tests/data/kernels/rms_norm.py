import torch
import triton
import triton.language as tl

INT32_MAX = 2**31 - 1


@triton.jit
def rms_norm_kernel(x_ptr, w_ptr, y_ptr, x_stride, n_cols, eps, BLOCK_SIZE: tl.constexpr):
    row_idx = tl.program_id(0)
    col_idx = tl.arange(0, BLOCK_SIZE)
    mask = col_idx < n_cols
    x = tl.load(x_ptr + row_idx * x_stride + col_idx, mask=mask, other=0.0).to(tl.float32)
    w = tl.load(w_ptr + col_idx, mask=mask, other=0.0).to(tl.float32)
    inv_rms = 1.0 / tl.sqrt(tl.sum(x * x, axis=0) / n_cols + eps)
    tl.store(y_ptr + row_idx * n_cols + col_idx, x * inv_rms * w, mask=mask)


def rms_norm(x, weight, eps=1e-6):
    """x may be a column slice of a fused projection."""
    assert x.dim() == 2 and x.stride(1) == 1 and x.is_floating_point()
    n_rows, n_cols = x.shape
    assert weight.shape == (n_cols,) and weight.is_contiguous()
    assert n_cols <= 16384, "a row must fit in one block"
    assert n_rows * max(n_cols, x.stride(0)) <= INT32_MAX
    y = torch.empty((n_rows, n_cols), dtype=x.dtype, device=x.device)
    block_size = triton.next_power_of_2(n_cols)
    rms_norm_kernel[(n_rows,)](
        x,
        weight,
        y,
        x.stride(0),
        n_cols,
        eps,
        BLOCK_SIZE=block_size,
        num_warps=8 if block_size >= 4096 else 4,
    )
    return y
