import torch
import triton
import triton.language as tl


@triton.jit
def scan_rows(x, y, n_rows, n, sx0, sx1, ROWS: tl.constexpr, CHUNK: tl.constexpr):
    r = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    carry = tl.zeros([ROWS], tl.float32)
    start = 0
    while start < n:
        c = (start + tl.arange(0, CHUNK)).to(tl.int64)
        ok = (r < n_rows)[:, None] & (c < n)[None, :]
        v = tl.load(x + r[:, None] * sx0 + c[None, :] * sx1, mask=ok, other=0.0).to(tl.float32)
        tl.store(y + r[:, None] * n + c[None, :], tl.cumsum(v, axis=1) + carry[:, None], mask=ok)
        carry += tl.sum(v, axis=1)
        start += CHUNK


def cumsum(x):
    n_rows, n = x.shape
    y = torch.empty(n_rows, n, dtype=torch.float32, device=x.device)
    rows_per_program = 4 if n <= 1024 else 1
    scan_rows[(triton.cdiv(n_rows, rows_per_program),)](
        x, y, n_rows, n, *x.stride(), ROWS=rows_per_program, CHUNK=256
    )
    return y
