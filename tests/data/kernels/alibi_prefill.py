import torch
import triton
import triton.language as tl


@triton.jit
def _alibi_attn_fwd(
    Q,
    K,
    V,
    Slopes,
    Out,
    sm_scale,
    n_heads,
    seq_len,
    HEAD_DIM: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    start_m = tl.program_id(0)
    off_hz = tl.program_id(1)
    base = off_hz.to(tl.int64) * seq_len * HEAD_DIM
    slope = tl.load(Slopes + off_hz % n_heads)

    offs_m = start_m * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_d = tl.arange(0, HEAD_DIM)
    q_offs = base + offs_m[:, None] * HEAD_DIM + offs_d[None, :]
    q = tl.load(Q + q_offs, mask=offs_m[:, None] < seq_len, other=0.0)

    m_i = tl.full([BLOCK_M], float("-inf"), tl.float32)
    l_i = tl.zeros([BLOCK_M], tl.float32)
    acc = tl.zeros([BLOCK_M, HEAD_DIM], tl.float32)
    for start_n in range(0, seq_len, BLOCK_N):
        offs_n = start_n + tl.arange(0, BLOCK_N)
        kv_offs = base + offs_n[:, None] * HEAD_DIM + offs_d[None, :]
        k = tl.load(K + kv_offs, mask=offs_n[:, None] < seq_len, other=0.0)
        v = tl.load(V + kv_offs, mask=offs_n[:, None] < seq_len, other=0.0)
        qk = tl.dot(q, tl.trans(k)) * sm_scale - slope * tl.abs(offs_m[:, None] - offs_n[None, :])
        qk = tl.where(offs_n[None, :] < seq_len, qk, float("-inf"))
        m_new = tl.maximum(m_i, tl.max(qk, 1))
        p = tl.exp(qk - m_new[:, None])
        alpha = tl.exp(m_i - m_new)
        l_i = l_i * alpha + tl.sum(p, 1)
        acc = acc * alpha[:, None] + tl.dot(p.to(v.dtype), v)
        m_i = m_new
    tl.store(Out + q_offs, acc / l_i[:, None], mask=offs_m[:, None] < seq_len)


def encoder_attention(q, k, v, slopes):
    batch, n_heads, seq_len, head_dim = q.shape
    assert q.shape == k.shape == v.shape and slopes.shape == (n_heads,)
    assert head_dim in (16, 32, 64, 128)
    assert seq_len <= 131072 and batch * n_heads <= 65535
    q, k, v, slopes = (t.contiguous() for t in (q, k, v, slopes))
    out = torch.empty_like(q)
    grid = (triton.cdiv(seq_len, 64), batch * n_heads)
    _alibi_attn_fwd[grid](
        q,
        k,
        v,
        slopes,
        out,
        head_dim**-0.5,
        n_heads,
        seq_len,
        HEAD_DIM=head_dim,
        BLOCK_M=64,
        BLOCK_N=32,
        num_warps=4,
    )
    return out
