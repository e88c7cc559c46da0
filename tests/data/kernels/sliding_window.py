import torch
import triton
import triton.language as tl


@triton.jit
def _swa_fwd_kernel(
    Q,
    K,
    V,
    Out,
    sm_scale,
    seq_len,
    window,
    HEAD_DIM: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    start_m = tl.program_id(0) * BLOCK_M
    base = tl.program_id(1).to(tl.int64) * seq_len * HEAD_DIM
    offs_m = start_m + tl.arange(0, BLOCK_M)
    offs_d = tl.arange(0, HEAD_DIM)
    q = tl.load(
        Q + base + offs_m[:, None] * HEAD_DIM + offs_d[None, :],
        mask=offs_m[:, None] < seq_len,
        other=0.0,
    )

    m_i = tl.full([BLOCK_M], -1.0e30, dtype=tl.float32)
    l_i = tl.zeros([BLOCK_M], dtype=tl.float32)
    acc = tl.zeros([BLOCK_M, HEAD_DIM], dtype=tl.float32)

    lo = tl.maximum(start_m - window + 1, 0)
    hi = tl.minimum(start_m + BLOCK_M, seq_len)
    for start_n in range(lo, hi, BLOCK_N):
        offs_n = start_n + tl.arange(0, BLOCK_N)
        kv_offs = base + offs_n[:, None] * HEAD_DIM + offs_d[None, :]
        k = tl.load(K + kv_offs, mask=offs_n[:, None] < seq_len, other=0.0)
        v = tl.load(V + kv_offs, mask=offs_n[:, None] < seq_len, other=0.0)
        dist = offs_m[:, None] - offs_n[None, :]
        qk = tl.where(
            (dist >= 0) & (dist < window), tl.dot(q, tl.trans(k)) * sm_scale, float("-inf")
        )

        m_new = tl.maximum(m_i, tl.max(qk, 1))
        p = tl.exp(qk - m_new[:, None])
        alpha = tl.exp(m_i - m_new)
        l_i = l_i * alpha + tl.sum(p, 1)
        acc = acc * alpha[:, None] + tl.dot(p.to(v.dtype), v)
        m_i = m_new

    acc = acc / l_i[:, None]
    tl.store(
        Out + base + offs_m[:, None] * HEAD_DIM + offs_d[None, :],
        acc,
        mask=offs_m[:, None] < seq_len,
    )


class SlidingWindowAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v, window):
        batch, heads, seq_len, head_dim = q.shape
        assert q.shape == k.shape == v.shape and head_dim in {16, 32, 64, 128}
        assert 1 <= window <= 2**20 and seq_len <= 2**20
        assert batch * heads <= 65535
        q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
        o = torch.empty_like(q)
        grid = (triton.cdiv(seq_len, 64), batch * heads)
        _swa_fwd_kernel[grid](
            q, k, v, o, head_dim**-0.5, seq_len, window, HEAD_DIM=head_dim, BLOCK_M=64, BLOCK_N=32
        )
        return o
