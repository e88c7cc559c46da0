import torch
import triton
import triton.language as tl


@triton.jit
def _copy_to_kvcache_kernel(
    K,
    KCache,
    context_lengths,
    stride_kt,
    stride_kh,
    stride_cb,
    stride_ch,
    stride_cs,
    max_len,
    HEAD_DIM: tl.constexpr,
):
    cur_seq_idx = tl.program_id(0).to(tl.int64)
    cur_head_idx = tl.program_id(1).to(tl.int64)
    position = tl.load(context_lengths + cur_seq_idx).to(tl.int64) - 1
    if position < 0 or position >= max_len:
        return  # a padded slot of the CUDA graph

    offsets_d = tl.arange(0, HEAD_DIM)
    k = tl.load(K + cur_seq_idx * stride_kt + cur_head_idx * stride_kh + offsets_d)
    tl.store(
        KCache
        + cur_seq_idx * stride_cb
        + cur_head_idx * stride_ch
        + position * stride_cs
        + offsets_d,
        k,
    )


def copy_k_to_static_cache(k, k_cache, context_lengths):
    bsz, num_kv_heads, max_len, head_dim = k_cache.shape
    assert k.shape == (bsz, num_kv_heads, head_dim) and context_lengths.shape == (bsz,)
    assert head_dim in (32, 64, 128, 256) and num_kv_heads <= 128
    assert k.stride(2) == 1 and k_cache.is_contiguous() and context_lengths.is_contiguous()
    _copy_to_kvcache_kernel[(bsz, num_kv_heads)](
        k,
        k_cache,
        context_lengths,
        k.stride(0),
        k.stride(1),
        k_cache.stride(0),
        k_cache.stride(1),
        k_cache.stride(2),
        max_len,
        HEAD_DIM=head_dim,
    )
