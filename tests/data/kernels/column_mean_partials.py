import torch
import triton
import triton.language as tl


@triton.jit
def _partial_sums(X, Partial, n_rows, n_cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    cols = tl.program_id(0) * COLS + tl.arange(0, COLS)
    part = tl.program_id(1)
    n_parts = tl.num_programs(1)
    total = tl.zeros((ROWS, COLS), dtype=tl.float32)
    for first in range(part * ROWS, n_rows, n_parts * ROWS):
        rows = (first + tl.arange(0, ROWS)).to(tl.int64)
        mask = (rows[:, None] < n_rows) & (cols[None, :] < n_cols)
        total += tl.load(X + rows[:, None] * n_cols + cols[None, :], mask=mask, other=0.0)
    tl.store(Partial + part.to(tl.int64) * n_cols + cols, tl.sum(total, axis=0), mask=cols < n_cols)


def column_mean(x):
    x = x.contiguous()
    n_rows, n_cols = x.shape
    n_parts = min(triton.cdiv(n_rows, 16), 4)
    partial = torch.empty(n_parts, n_cols, dtype=torch.float32, device=x.device)
    _partial_sums[(triton.cdiv(n_cols, 128), n_parts)](
        x, partial, n_rows, n_cols, ROWS=16, COLS=128
    )
    return partial.sum(0) / n_rows
