import torch
import triton
import triton.language as tl


@triton.jit
def embedding_kernel(
    weight,
    input_ids,
    out,
    vob_start_id,
    vob_end_id,
    n_ctx,
    hidden,
    BLOCK_N: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    pid = tl.program_id(0)
    d_blocks = tl.cdiv(hidden, BLOCK_D)
    offs_seq = (pid // d_blocks) * BLOCK_N + tl.arange(0, BLOCK_N)
    offs_d = (pid % d_blocks) * BLOCK_D + tl.arange(0, BLOCK_D)
    seq_mask = offs_seq < n_ctx
    dim_mask = offs_d < hidden

    token_ids = tl.load(input_ids + offs_seq, mask=seq_mask, other=vob_end_id)
    on_this_rank = (token_ids >= vob_start_id) & (token_ids < vob_end_id)
    local_ids = (token_ids - vob_start_id).to(tl.int64)
    vecs = tl.load(
        weight + local_ids[:, None] * hidden + offs_d[None, :],
        mask=on_this_rank[:, None] & dim_mask[None, :],
        other=0.0,
    )
    tl.store(
        out + offs_seq[:, None].to(tl.int64) * hidden + offs_d[None, :],
        vecs,
        mask=seq_mask[:, None] & dim_mask[None, :],
    )


@torch.no_grad()
def embedding(input_ids, weight, vob_start_id):
    """Looks up this rank's shard of the table. Ids of other ranks give zeros."""
    (n_ctx,) = input_ids.shape
    shard, hidden = weight.shape
    assert input_ids.dtype == torch.int32 and input_ids.is_contiguous() and weight.is_contiguous()
    assert 0 <= vob_start_id <= 2**24
    out = torch.empty((n_ctx, hidden), dtype=weight.dtype, device=weight.device)
    BLOCK_N, BLOCK_D = 16, 128
    grid = (triton.cdiv(n_ctx, BLOCK_N) * triton.cdiv(hidden, BLOCK_D), 1, 1)
    embedding_kernel[grid](
        weight,
        input_ids,
        out,
        vob_start_id,
        vob_start_id + shard,
        n_ctx,
        hidden,
        BLOCK_N=BLOCK_N,
        BLOCK_D=BLOCK_D,
        num_warps=2,
    )
    return out
