import torch
import triton
import triton.language as tl


@triton.jit
def triton_scale_swizzle(
    scale_ptr,
    scale_rows,
    scale_cols,
    output_ptr,
    input_row_stride,
    input_col_stride,
    num_col_blocks,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_COLS: tl.constexpr,
):
    """Rearranges scales into 128 x 4 blocks, each stored as 32 rows of 16."""
    pid_row = tl.program_id(0).to(tl.int64)
    pid_col = tl.program_id(1).to(tl.int64)

    rows = tl.arange(0, BLOCK_ROWS)[:, None]
    cols = tl.arange(0, BLOCK_COLS)[None, :]
    global_rows = pid_row * BLOCK_ROWS + rows
    global_cols = pid_col * BLOCK_COLS + cols
    mask = (global_rows < scale_rows) & (global_cols < scale_cols)
    scales = tl.load(
        scale_ptr + global_rows * input_row_stride + global_cols * input_col_stride,
        mask=mask,
        other=0,
    )

    dest_indices = (rows % 32) * 16 + (rows // 32) * 4 + cols
    block_offset = (pid_row * num_col_blocks + pid_col) * (BLOCK_ROWS * BLOCK_COLS)
    tl.store(output_ptr + block_offset + dest_indices, scales)


def to_blocked(scale_tensor: torch.Tensor) -> torch.Tensor:
    rows, cols = scale_tensor.shape
    n_row_blocks = triton.cdiv(rows, 128)
    n_col_blocks = triton.cdiv(cols, 4)
    assert n_col_blocks <= 65535
    out = scale_tensor.new_empty((n_row_blocks * 128, n_col_blocks * 4))
    triton_scale_swizzle[(n_row_blocks, n_col_blocks)](
        scale_tensor,
        rows,
        cols,
        out,
        scale_tensor.stride(0),
        scale_tensor.stride(1),
        n_col_blocks,
        BLOCK_ROWS=128,
        BLOCK_COLS=4,
    )
    return out
