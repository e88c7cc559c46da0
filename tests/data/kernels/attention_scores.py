import math

import torch
import triton
import triton.language as tl


@triton.jit
def scores_fwd(
    Q, Kmat, S, scale, q_len, kv_len, HEAD_DIM: tl.constexpr, BQ: tl.constexpr, BKV: tl.constexpr
):
    head = tl.program_id(2)
    iq = tl.program_id(0) * BQ + tl.arange(0, BQ)
    ikv = tl.program_id(1) * BKV + tl.arange(0, BKV)
    d = tl.arange(0, HEAD_DIM)
    q_base = Q + head.to(tl.int64) * q_len * HEAD_DIM
    k_base = Kmat + head.to(tl.int64) * kv_len * HEAD_DIM
    s_base = S + head.to(tl.int64) * q_len * kv_len
    q = tl.load(q_base + iq[:, None] * HEAD_DIM + d[None, :], mask=iq[:, None] < q_len, other=0.0)
    k = tl.load(
        k_base + ikv[:, None] * HEAD_DIM + d[None, :], mask=ikv[:, None] < kv_len, other=0.0
    )
    s = tl.dot(q, tl.trans(k)) * scale
    tl.store(
        s_base + iq[:, None] * kv_len + ikv[None, :],
        s,
        mask=(iq < q_len)[:, None] & (ikv < kv_len)[None, :],
    )


def attention_scores(q, k):
    """Scaled q @ k.T for q of (heads, q_len, head_dim) and k of (heads, kv_len, head_dim)."""
    heads, q_len, head_dim = q.shape
    kv_heads, kv_len, kv_dim = k.shape
    if (kv_heads, kv_dim) != (heads, head_dim) or q.dtype != k.dtype:
        raise ValueError("q and k do not match")
    if head_dim not in (16, 32, 64, 128):
        raise ValueError(f"unsupported head_dim {head_dim}")
    if heads > 1024 or max(q_len, kv_len) > 16384:
        raise ValueError("at most 1024 heads and 16384 positions")
    s = torch.empty((heads, q_len, kv_len), dtype=q.dtype, device=q.device)
    grid = (math.ceil(q_len / 64), math.ceil(kv_len / 64), heads)
    scores_fwd[grid](
        q.contiguous(), k.contiguous(), s, head_dim**-0.5, q_len, kv_len, head_dim, 64, 64
    )
    return s
