import itertools

import torch
import triton
import triton.language as tl


@triton.jit
def _fwd_kernel(
    Q,
    K,
    V,
    Out,
    cu_seqlens,
    sm_scale,
    stride_t,
    stride_h,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_DMODEL: tl.constexpr,
):
    start_m = tl.program_id(0)
    cur_head = tl.program_id(1).to(tl.int64)
    cur_seq = tl.program_id(2)
    seq_start = tl.load(cu_seqlens + cur_seq)
    seq_len = tl.load(cu_seqlens + cur_seq + 1) - seq_start
    if start_m * BLOCK_M >= seq_len:
        return

    offs_m = start_m * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_d = cur_head * stride_h + tl.arange(0, BLOCK_DMODEL)
    off_q = (seq_start + offs_m[:, None]).to(tl.int64) * stride_t + offs_d[None, :]
    q = tl.load(Q + off_q, mask=offs_m[:, None] < seq_len, other=0.0)

    row_max = tl.zeros([BLOCK_M], dtype=tl.float32) - float("inf")
    row_sum = tl.zeros([BLOCK_M], dtype=tl.float32)
    acc = tl.zeros([BLOCK_M, BLOCK_DMODEL], dtype=tl.float32)
    for start_n in range(0, seq_len, BLOCK_N):
        start_n = tl.multiple_of(start_n, BLOCK_N)
        offs_n = start_n + tl.arange(0, BLOCK_N)
        off_kv = (seq_start + offs_n[:, None]).to(tl.int64) * stride_t + offs_d[None, :]
        k = tl.load(K + off_kv, mask=offs_n[:, None] < seq_len, other=0.0)
        v = tl.load(V + off_kv, mask=offs_n[:, None] < seq_len, other=0.0)
        qk = tl.dot(q, tl.trans(k)) * sm_scale
        qk += tl.where(offs_n[None, :] < seq_len, 0.0, float("-inf"))
        new_max = tl.maximum(row_max, tl.max(qk, 1))
        p = tl.exp(qk - new_max[:, None])
        correction = tl.exp(row_max - new_max)
        row_sum = row_sum * correction + tl.sum(p, 1)
        acc = tl.dot(p.to(v.dtype), v, acc * correction[:, None])
        row_max = new_max
    tl.store(Out + off_q, acc / row_sum[:, None], mask=offs_m[:, None] < seq_len)


def encoder_attention_varlen(q, k, v, cu_seqlens):
    total, heads, dim = q.shape
    assert k.shape == q.shape and v.shape == q.shape and dim in (32, 64, 128) and heads <= 256
    assert cu_seqlens.dim() == 1 and cu_seqlens.dtype == torch.int32
    bounds = cu_seqlens.tolist()
    lengths = [end - start for start, end in itertools.pairwise(bounds)]
    assert bounds[0] == 0 and bounds[-1] == total and min(lengths) >= 0 and len(lengths) <= 65535
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    o = torch.empty_like(q)
    BLOCK = 32
    grid = (triton.cdiv(max(lengths), BLOCK), heads, len(lengths))
    _fwd_kernel[grid](
        q,
        k,
        v,
        o,
        cu_seqlens.contiguous(),
        dim**-0.5,
        heads * dim,
        dim,
        BLOCK_M=BLOCK,
        BLOCK_N=BLOCK,
        BLOCK_DMODEL=dim,
    )
    return o
