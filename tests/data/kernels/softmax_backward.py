import torch
import triton
import triton.language as tl


@triton.jit
def softmax_backward_kernel(
    dx_ptr,
    dy_ptr,
    y_ptr,
    dy_row_stride,
    y_row_stride,
    n_rows,
    n_cols,
    BLOCK_SIZE: tl.constexpr,
    num_stages: tl.constexpr,
):
    # starting row of the program
    row_start = tl.program_id(0)
    row_step = tl.num_programs(0)
    col_offsets = tl.arange(0, BLOCK_SIZE)
    mask = col_offsets < n_cols
    for row_idx in tl.range(row_start, n_rows, row_step, num_stages=num_stages):
        row = tl.cast(row_idx, tl.int64)
        y = tl.load(y_ptr + row * y_row_stride + col_offsets, mask=mask, other=0.0)
        dy = tl.load(dy_ptr + row * dy_row_stride + col_offsets, mask=mask, other=0.0)
        dx = y * (dy - tl.sum(y * dy, axis=0))
        tl.store(dx_ptr + row * n_cols + col_offsets, dx, mask=mask)


def softmax_backward(dy, y):
    n_rows, n_cols = y.shape
    assert dy.shape == y.shape and n_cols <= 32768
    assert dy.stride(1) == 1 and y.stride(1) == 1
    dx = torch.empty((n_rows, n_cols), device=y.device, dtype=y.dtype)
    NUM_SM = torch.cuda.get_device_properties(y.device).multi_processor_count
    num_programs = min(NUM_SM * 4, n_rows)
    softmax_backward_kernel[(num_programs, 1, 1)](
        dx, dy, y, dy.stride(0), y.stride(0), n_rows, n_cols, triton.next_power_of_2(n_cols), 2
    )
    return dx
