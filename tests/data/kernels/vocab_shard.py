import torch
import triton
import triton.language as tl


@triton.jit
def embedding_forward_kernel(
    table_ptr,
    ids_ptr,
    output_ptr,
    n_ids,
    vocab_start,
    shard_size,
    embedding_dim,
    BLOCK_SIZE_M: tl.constexpr,
    BLOCK_SIZE_N: tl.constexpr,
):
    offsets_m = tl.program_id(0) * BLOCK_SIZE_M + tl.arange(0, BLOCK_SIZE_M)
    offsets_n = tl.program_id(1) * BLOCK_SIZE_N + tl.arange(0, BLOCK_SIZE_N)
    mask_m = offsets_m < n_ids
    mask_n = offsets_n < embedding_dim

    local = tl.load(ids_ptr + offsets_m, mask=mask_m, other=0).to(tl.int64) - vocab_start
    owned = mask_m & (local >= 0) & (local < shard_size)
    vectors = tl.load(
        table_ptr + local[:, None] * embedding_dim + offsets_n[None, :],
        mask=owned[:, None] & mask_n[None, :],
        other=0.0,
    )

    output_offsets = offsets_m[:, None].to(tl.int64) * embedding_dim + offsets_n[None, :]
    tl.store(output_ptr + output_offsets, vectors, mask=mask_m[:, None] & mask_n[None, :])


def vocab_parallel_embedding(table: torch.Tensor, ids: torch.Tensor, vocab_start: int):
    """Looks ids up in this rank's shard. Ids that other ranks own give zeros."""
    assert ids.dim() == 1 and ids.is_contiguous() and table.is_contiguous()
    assert 0 <= vocab_start <= 2**30
    shard_size, embedding_dim = table.shape
    assert embedding_dim <= 65536
    n_ids = ids.numel()
    output = torch.empty(n_ids, embedding_dim, device=table.device, dtype=table.dtype)

    BLOCK_SIZE_M = 32
    BLOCK_SIZE_N = triton.next_power_of_2(min(128, embedding_dim))
    grid = (triton.cdiv(n_ids, BLOCK_SIZE_M), triton.cdiv(embedding_dim, BLOCK_SIZE_N))
    embedding_forward_kernel[grid](
        table,
        ids,
        output,
        n_ids,
        vocab_start,
        shard_size,
        embedding_dim,
        BLOCK_SIZE_M=BLOCK_SIZE_M,
        BLOCK_SIZE_N=BLOCK_SIZE_N,
    )
    return output
