import torch
import triton
import triton.language as tl


@triton.jit
def _one_tile(a, b, c, m, n, k, ti, tj, SIDE: tl.constexpr):
    ii = ti * SIDE + tl.arange(0, SIDE)[:, None]
    jj = tj * SIDE + tl.arange(0, SIDE)[None, :]
    lane = tl.arange(0, SIDE).to(tl.int64)
    z = tl.zeros((SIDE, SIDE), dtype=tl.float32)
    for k0 in range(0, k, SIDE):
        kk = k0 + lane
        z += tl.dot(
            tl.load(a + ii * k + kk[None, :], mask=(ii < m) & (kk[None, :] < k), other=0.0),
            tl.load(b + kk[:, None] * n + jj, mask=(kk[:, None] < k) & (jj < n), other=0.0),
        )
    tl.store(c + ii * n + jj, z, mask=(ii < m) & (jj < n))


@triton.jit
def visit_problems(a, b, c, m_sizes, n_problems, n, k, SIDE: tl.constexpr):
    ticket = tl.program_id(0).to(tl.int64)
    tiles_before = tl.full((), 0, tl.int64)
    rows_before = tl.full((), 0, tl.int64)
    wide = tl.cdiv(n, SIDE)
    for p in range(n_problems):
        m = tl.load(m_sizes + p)
        tiles_here = tl.cdiv(m, SIDE) * wide
        while ticket < tiles_before + tiles_here:
            mine = ticket - tiles_before
            _one_tile(
                a + rows_before * k,
                b + tl.cast(p, tl.int64) * k * n,
                c + rows_before * n,
                m,
                n,
                k,
                mine // wide,
                mine % wide,
                SIDE,
            )
            ticket += tl.num_programs(0)
        tiles_before += tiles_here
        rows_before += m


class GroupedGemm:
    def __init__(self, device):
        self.n_ctas = torch.cuda.get_device_properties(device).multi_processor_count

    def __call__(self, a, b, m_sizes):
        n_problems, k, n = b.shape
        if len(m_sizes) != n_problems or any(m < 0 for m in m_sizes):
            raise ValueError("need one non-negative size for each problem")
        if a.shape != (sum(m_sizes), k) or not (a.is_contiguous() and b.is_contiguous()):
            raise ValueError("a must be a contiguous (sum(m_sizes), k), and b contiguous")
        c = a.new_empty((a.shape[0], n))
        sizes = torch.tensor(m_sizes, dtype=torch.int64, device=a.device)
        visit_problems[(self.n_ctas,)](a, b, c, sizes, n_problems, n, k, SIDE=32)
        return c
