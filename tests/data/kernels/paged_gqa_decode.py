import torch
import triton
import triton.language as tl


@triton.jit
def paged_attention_2d(
    output_ptr,
    query_ptr,
    key_cache_ptr,
    value_cache_ptr,
    block_tables_ptr,
    seq_lens_ptr,
    scale,
    block_table_stride,
    num_kv_heads: tl.constexpr,
    queries_per_kv: tl.constexpr,
    QUERIES_PADDED: tl.constexpr,
    BLOCK_SIZE: tl.constexpr,
    HEAD_SIZE: tl.constexpr,
):
    seq_idx = tl.program_id(0).to(tl.int64)
    kv_head_idx = tl.program_id(1)
    in_group = tl.arange(0, QUERIES_PADDED)
    head_mask = in_group < queries_per_kv
    offs_d = tl.arange(0, HEAD_SIZE)
    offs_n = tl.arange(0, BLOCK_SIZE)
    query_offset = (
        (seq_idx * num_kv_heads + kv_head_idx) * queries_per_kv + in_group[:, None]
    ) * HEAD_SIZE + offs_d[None, :]
    Q = tl.load(query_ptr + query_offset, mask=head_mask[:, None], other=0.0)

    M = tl.full([QUERIES_PADDED], float("-inf"), dtype=tl.float32)
    L = tl.zeros([QUERIES_PADDED], dtype=tl.float32)
    acc = tl.zeros([QUERIES_PADDED, HEAD_SIZE], dtype=tl.float32)
    seq_len = tl.load(seq_lens_ptr + seq_idx)
    for j in range(0, tl.cdiv(seq_len, BLOCK_SIZE)):
        physical_block = tl.load(block_tables_ptr + seq_idx * block_table_stride + j).to(tl.int64)
        kv_offset = (
            (physical_block * BLOCK_SIZE + offs_n[:, None]) * num_kv_heads + kv_head_idx
        ) * HEAD_SIZE + offs_d[None, :]
        valid = j * BLOCK_SIZE + offs_n < seq_len
        K = tl.load(key_cache_ptr + kv_offset, mask=valid[:, None], other=0.0)
        V = tl.load(value_cache_ptr + kv_offset, mask=valid[:, None], other=0.0)
        S = tl.where(valid[None, :], scale * tl.dot(Q, tl.trans(K)), float("-inf"))
        m_j = tl.maximum(M, tl.max(S, axis=1))
        P = tl.exp(S - m_j[:, None])
        alpha = tl.exp(M - m_j)
        acc = acc * alpha[:, None] + tl.dot(P.to(V.dtype), V)
        L = L * alpha + tl.sum(P, axis=1)
        M = m_j
    tl.store(output_ptr + query_offset, acc / L[:, None], mask=head_mask[:, None])


def paged_decode(query, key_cache, value_cache, block_table, seq_lens):
    """seq_lens are from 1 to the table's capacity, and the table holds blocks of the cache."""
    num_seqs, num_heads, head_size = query.shape
    _, block_size, num_kv_heads, _ = key_cache.shape
    assert key_cache.shape == value_cache.shape and key_cache.shape[3] == head_size
    assert (
        block_size in (16, 32)
        and head_size in (32, 64, 128)
        and num_heads <= 128
        and num_heads % num_kv_heads == 0
    )
    assert (
        block_table.shape[0] == num_seqs
        and block_table.shape[1] <= 65536
        and seq_lens.shape == (num_seqs,)
    )
    for tensor in (query, key_cache, value_cache, block_table, seq_lens):
        assert tensor.is_contiguous()
    group = num_heads // num_kv_heads
    output = torch.empty_like(query)
    paged_attention_2d[(num_seqs, num_kv_heads)](
        output,
        query,
        key_cache,
        value_cache,
        block_table,
        seq_lens,
        head_size**-0.5,
        block_table.stride(0),
        num_kv_heads,
        group,
        max(triton.next_power_of_2(group), 16),
        block_size,
        head_size,
    )
    return output
