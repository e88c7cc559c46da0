import torch
import triton
import triton.language as tl

LOG2E = 1.4426950408889634


@triton.jit
def _attend(
    q,
    k_blk,
    v_blk,
    q_pos,
    stop,
    qk_scale,
    BLOCK_Q: tl.constexpr,
    BLOCK_KV: tl.constexpr,
    DH: tl.constexpr,
):
    row_max = tl.full([BLOCK_Q], -float("inf"), dtype=tl.float32)
    row_sum = tl.zeros([BLOCK_Q], dtype=tl.float32)
    weighted = tl.zeros([BLOCK_Q, DH], dtype=tl.float32)
    for kv_start in range(0, stop, BLOCK_KV):
        keys = tl.load(k_blk, boundary_check=(1,), padding_option="zero")
        values = tl.load(v_blk, boundary_check=(0,), padding_option="zero")
        kv_pos = kv_start + tl.arange(0, BLOCK_KV)
        logit = tl.where(
            kv_pos[None, :] <= q_pos[:, None], tl.dot(q, keys) * qk_scale, -float("inf")
        )
        next_max = tl.maximum(row_max, tl.max(logit, axis=1))
        rescale = tl.exp2(row_max - next_max)
        prob = tl.exp2(logit - next_max[:, None])
        row_sum = row_sum * rescale + tl.sum(prob, axis=1)
        weighted = tl.dot(prob.to(tl.float16), values, weighted * rescale[:, None])
        row_max = next_max
        k_blk = tl.advance(k_blk, (0, BLOCK_KV))
        v_blk = tl.advance(v_blk, (BLOCK_KV, 0))
    return weighted / row_sum[:, None]


@triton.jit
def causal_gqa_fwd(
    q_ptr,
    k_ptr,
    v_ptr,
    o_ptr,
    L,
    q_heads,
    kv_heads,
    qk_scale,
    BLOCK_Q: tl.constexpr,
    BLOCK_KV: tl.constexpr,
    DH: tl.constexpr,
):
    q_start = tl.program_id(0) * BLOCK_Q
    head = tl.program_id(1)
    sample = tl.program_id(2).to(tl.int64)
    kv_head = head // (q_heads // kv_heads)
    q_base = (sample * q_heads + head) * L * DH
    kv_base = (sample * kv_heads + kv_head) * L * DH

    q_blk = tl.make_block_ptr(q_ptr + q_base, (L, DH), (DH, 1), (q_start, 0), (BLOCK_Q, DH), (1, 0))
    k_blk = tl.make_block_ptr(k_ptr + kv_base, (DH, L), (1, DH), (0, 0), (DH, BLOCK_KV), (0, 1))
    v_blk = tl.make_block_ptr(v_ptr + kv_base, (L, DH), (DH, 1), (0, 0), (BLOCK_KV, DH), (1, 0))
    o_blk = tl.make_block_ptr(o_ptr + q_base, (L, DH), (DH, 1), (q_start, 0), (BLOCK_Q, DH), (1, 0))

    q = tl.load(q_blk, boundary_check=(0,), padding_option="zero")
    stop = tl.minimum(q_start + BLOCK_Q, L)
    o = _attend(
        q, k_blk, v_blk, q_start + tl.arange(0, BLOCK_Q), stop, qk_scale, BLOCK_Q, BLOCK_KV, DH
    )
    tl.store(o_blk, o.to(tl.float16), boundary_check=(0,))


class CausalGQA(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v):
        assert q.ndim == 4 and k.ndim == 4 and k.shape == v.shape
        assert q.dtype == k.dtype == v.dtype == torch.float16
        batch, q_heads, L, dh = q.shape
        kv_heads = k.shape[1]
        assert k.shape == (batch, kv_heads, L, dh) and q_heads % kv_heads == 0
        assert dh in {32, 64, 128} and batch <= 65535 and q_heads <= 65535
        q, k, v = (t.contiguous() for t in (q, k, v))
        o = torch.empty_like(q)
        causal_gqa_fwd[(triton.cdiv(L, 64), q_heads, batch)](
            q, k, v, o, L, q_heads, kv_heads, LOG2E / dh**0.5, BLOCK_Q=64, BLOCK_KV=32, DH=dh
        )
        ctx.mark_non_differentiable(o)
        return o
