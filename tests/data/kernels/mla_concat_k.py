import torch
import triton
import triton.language as tl


@triton.jit
def concat_k_kernel(
    k_ptr,
    k_nope_ptr,
    k_rope_ptr,
    num_heads,
    nope_stride0,
    nope_stride1,
    rope_stride0,
    NOPE_DIM: tl.constexpr,
    ROPE_DIM: tl.constexpr,
    BLOCK_HEADS: tl.constexpr,
):
    loc = tl.program_id(0).to(tl.int64)
    heads = tl.arange(0, BLOCK_HEADS).to(tl.int64)[:, None]
    head_mask = heads < num_heads
    dst = k_ptr + (loc * num_heads + heads) * (NOPE_DIM + ROPE_DIM)

    nope_offs = tl.arange(0, NOPE_DIM)[None, :]
    nope = tl.load(
        k_nope_ptr + loc * nope_stride0 + heads * nope_stride1 + nope_offs, mask=head_mask
    )
    tl.store(dst + nope_offs, nope, mask=head_mask)

    rope_offs = tl.arange(0, ROPE_DIM)[None, :]
    rope = tl.load(k_rope_ptr + loc * rope_stride0 + rope_offs)
    tl.store(
        dst + NOPE_DIM + rope_offs, tl.broadcast_to(rope, (BLOCK_HEADS, ROPE_DIM)), mask=head_mask
    )


def concat_mha_k(k_nope, k_rope):
    num_tokens, num_heads, nope_dim = k_nope.shape
    rope_dim = k_rope.shape[-1]
    assert k_rope.shape == (num_tokens, 1, rope_dim) and k_nope.stride(2) == k_rope.stride(2) == 1
    assert nope_dim in (64, 128) and rope_dim in (32, 64) and num_heads <= 128
    k = k_nope.new_empty(num_tokens, num_heads, nope_dim + rope_dim)
    concat_k_kernel[(num_tokens,)](
        k,
        k_nope,
        k_rope,
        num_heads,
        k_nope.stride(0),
        k_nope.stride(1),
        k_rope.stride(0),
        nope_dim,
        rope_dim,
        triton.next_power_of_2(num_heads),
    )
    return k
