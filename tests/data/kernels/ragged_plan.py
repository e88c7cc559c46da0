import torch
import triton
import triton.language as tl

ROWS = 32
COLS = 32


@triton.jit
def ragged_kernel(plan, a, b, c, n, k, ROWS: tl.constexpr, COLS: tl.constexpr, DEPTH: tl.constexpr):
    entry = plan + 3 * tl.program_id(0).to(tl.int64)
    group, lo, hi = tl.load(entry), tl.load(entry + 1), tl.load(entry + 2)
    rr = lo + tl.arange(0, ROWS)
    cc = tl.program_id(1) * COLS + tl.arange(0, COLS)
    acc = tl.zeros((ROWS, COLS), dtype=tl.float32)
    pos = 0
    while pos < k:
        kk = pos + tl.arange(0, DEPTH)
        av = tl.load(
            a + rr[:, None] * k + kk[None, :],
            mask=(rr[:, None] < hi) & (kk[None, :] < k),
            other=0.0,
        )
        bv = tl.load(
            b + (group * k + kk[:, None]) * n + cc[None, :],
            mask=(kk[:, None] < k) & (cc[None, :] < n),
            other=0.0,
        )
        acc += tl.dot(av, bv)
        pos += DEPTH
    tl.store(c + rr[:, None] * n + cc[None, :], acc, mask=(rr[:, None] < hi) & (cc[None, :] < n))


def make_plan(sizes):
    plan, cursor = [], 0
    for group, size in enumerate(sizes):
        for lo in range(cursor, cursor + size, ROWS):
            plan.append((group, lo, min(lo + ROWS, cursor + size)))
        cursor += size
    return plan


def ragged_dot(a, b, sizes):
    m, k = a.shape
    groups, bk, n = b.shape
    assert bk == k and a.dtype == b.dtype and a.is_contiguous() and b.is_contiguous()
    assert len(sizes) == groups and all(size >= 0 for size in sizes) and sum(sizes) == m
    assert triton.cdiv(n, COLS) <= 65535
    plan = torch.tensor(make_plan(sizes), dtype=torch.int64, device=a.device)
    c = torch.empty(m, n, dtype=a.dtype, device=a.device)
    ragged_kernel[(plan.shape[0], triton.cdiv(n, COLS))](plan, a, b, c, n, k, ROWS, COLS, DEPTH=32)
    return c
