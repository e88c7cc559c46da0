import torch
import triton
import triton.language as tl


@triton.jit
def _bwd_dq_kernel(
    Q,
    K,
    V,
    DO,
    DQ,
    LSE,
    Delta,
    sm_scale,
    H,
    seqlen,
    D: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    off_b, off_h = tl.program_id(2).to(tl.int64), tl.program_id(1)
    base = (off_b * seqlen * H + off_h) * D
    stats = (off_b * H + off_h) * seqlen
    offs_m = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_d = tl.arange(0, D)
    row_stride = tl.cast(H, tl.int64) * D
    q_offs = base + offs_m[:, None] * row_stride + offs_d[None, :]
    mask_m = offs_m < seqlen
    q = tl.load(Q + q_offs, mask=mask_m[:, None], other=0.0)
    do = tl.load(DO + q_offs, mask=mask_m[:, None], other=0.0)
    lse = tl.load(LSE + stats + offs_m, mask=mask_m, other=0.0)
    delta = tl.load(Delta + stats + offs_m, mask=mask_m, other=0.0)

    dq = tl.zeros([BLOCK_M, D], dtype=tl.float32)
    for start_n in range(0, seqlen, BLOCK_N):
        offs_n = start_n + tl.arange(0, BLOCK_N)
        kv_offs = base + offs_n[:, None] * row_stride + offs_d[None, :]
        k = tl.load(K + kv_offs, mask=offs_n[:, None] < seqlen, other=0.0)
        v = tl.load(V + kv_offs, mask=offs_n[:, None] < seqlen, other=0.0)
        p = tl.exp(tl.dot(q, tl.trans(k)) * sm_scale - lse[:, None])
        ds = p * (tl.dot(do, tl.trans(v)) - delta[:, None])
        dq += tl.dot(ds.to(k.dtype), k)
    tl.store(DQ + q_offs, dq * sm_scale, mask=mask_m[:, None])


def attention_dq(q, k, v, do, lse, delta, sm_scale):
    batch, seqlen, nheads, d = q.shape
    assert q.shape == k.shape == v.shape == do.shape and lse.shape == delta.shape == (
        batch,
        nheads,
        seqlen,
    )
    assert d in (16, 32, 64, 128) and nheads <= 256 and batch <= 8192
    q, k, v, do, lse, delta = (t.contiguous() for t in (q, k, v, do, lse, delta))
    dq = torch.empty_like(q)
    grid = (triton.cdiv(seqlen, 64), nheads, batch)
    _bwd_dq_kernel[grid](
        q, k, v, do, dq, lse, delta, sm_scale, nheads, seqlen, D=d, BLOCK_M=64, BLOCK_N=32
    )
    return dq
