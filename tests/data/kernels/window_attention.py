import torch
import triton
import triton.language as tl


@triton.jit
def _window_attn(
    Q, K, V, O, seq, sm_scale, HEAD: tl.constexpr, BQ: tl.constexpr, BKV: tl.constexpr
):
    pair = tl.program_id(0)
    q_block = tl.program_id(1)
    origin = pair.to(tl.int64) * seq * HEAD
    qi = q_block * BQ + tl.arange(0, BQ)
    ch = tl.arange(0, HEAD)
    q_offs = origin + qi[:, None] * HEAD + ch[None, :]
    q = tl.load(Q + q_offs, mask=qi[:, None] < seq, other=0.0)

    best = tl.full((BQ,), float("-inf"), tl.float32)
    norm = tl.zeros((BQ,), tl.float32)
    o = tl.zeros((BQ, HEAD), tl.float32)
    for kv0 in range(0, seq, BKV):
        ki = kv0 + tl.arange(0, BKV)
        kv_offs = origin + ki[:, None] * HEAD + ch[None, :]
        k = tl.load(K + kv_offs, mask=ki[:, None] < seq, other=0.0)
        v = tl.load(V + kv_offs, mask=ki[:, None] < seq, other=0.0)
        s = tl.where(ki[None, :] < seq, tl.dot(q, tl.trans(k)) * sm_scale, float("-inf"))
        new_best = tl.maximum(best, tl.max(s, 1))
        p = tl.exp(s - new_best[:, None])
        decay = tl.exp(best - new_best)
        norm = norm * decay + tl.sum(p, 1)
        o = o * decay[:, None] + tl.dot(p.to(v.dtype), v)
        best = new_best
    tl.store(O + q_offs, (o / norm[:, None]).to(O.dtype.element_ty), mask=qi[:, None] < seq)


def window_attention(q, k, v):
    """q, k, v: (windows, heads, tokens per window, head size)."""
    assert q.dim() == 4 and q.shape == k.shape and q.shape == v.shape
    assert q.dtype == k.dtype == v.dtype == torch.float16
    assert q.is_contiguous() and k.is_contiguous() and v.is_contiguous()
    windows, heads, seq, head = q.shape
    assert head in (16, 32, 64) and seq <= 4096
    assert windows * heads < 2**31
    o = torch.empty_like(q)
    grid = (windows * heads, triton.cdiv(seq, 32))
    _window_attn[grid](q, k, v, o, seq, head**-0.5, HEAD=head, BQ=32, BKV=32)
    return o
