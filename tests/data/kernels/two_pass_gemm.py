"""Split-K without atomics, so that results repeat bit for bit."""

import torch
import triton
import triton.language as tl


@triton.jit
def partial_products(
    p,
    q,
    scratch,
    m,
    n,
    k,
    chunk,
    p_s0,
    p_s1,
    q_s0,
    q_s1,
    w_s0,
    w_s1,
    T: tl.constexpr,
    TK: tl.constexpr,
):
    tile, part = tl.program_id(0), tl.program_id(1)
    across = (n + T - 1) // T
    ii = (tile // across * T + tl.arange(0, T)).to(tl.int64)[:, None]
    jj = (tile % across * T + tl.arange(0, T)).to(tl.int64)[None, :]

    lo = part * chunk
    hi = tl.minimum(lo + chunk, k)
    s = tl.zeros((T, T), tl.float32)
    for base in range(lo, hi, TK):
        kk = (base + tl.arange(0, TK)).to(tl.int64)
        u = tl.load(p + ii * p_s0 + kk[None, :] * p_s1, mask=(ii < m) & (kk[None, :] < hi), other=0)
        v = tl.load(q + kk[:, None] * q_s0 + jj * q_s1, mask=(kk[:, None] < hi) & (jj < n), other=0)
        s = tl.dot(u, v, acc=s)
    tl.store(scratch + part.to(tl.int64) * w_s0 + ii * w_s1 + jj, s, mask=(ii < m) & (jj < n))


def deterministic_matmul(p, q, parts=4):
    assert p.ndim == q.ndim == 2 and p.shape[1] == q.shape[0]
    assert p.dtype == q.dtype and p.dtype in (torch.float16, torch.bfloat16)
    assert 1 <= parts <= 64
    (m, k), n = p.shape, q.shape[1]
    chunk = triton.cdiv(k, parts)
    scratch = torch.empty((parts, m, n), dtype=torch.float32, device=p.device)
    partial_products[triton.cdiv(m, 32) * triton.cdiv(n, 32), parts](
        p,
        q,
        scratch,
        m,
        n,
        k,
        chunk,
        p.stride(0),
        p.stride(1),
        q.stride(0),
        q.stride(1),
        scratch.stride(0),
        scratch.stride(1),
        T=32,
        TK=32,
    )
    return scratch.sum(dim=0).to(p.dtype)
