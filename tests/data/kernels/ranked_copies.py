import torch
import triton
import triton.language as tl


@triton.jit
def _scatter_rows(
    src_ptr, dst_ptr, dest_row_ptr, probs_ptr, hidden_size, TOP_K: tl.constexpr, BLOCK: tl.constexpr
):
    copy_id = tl.program_id(0)
    first_col = tl.program_id(1) * BLOCK
    if first_col >= hidden_size:
        return
    token = copy_id // TOP_K
    dest = tl.load(dest_row_ptr + copy_id)
    prob = tl.load(probs_ptr + copy_id)
    src_ptr += token.to(tl.int64) * hidden_size
    dst_ptr += dest.to(tl.int64) * hidden_size

    col = first_col + tl.arange(0, BLOCK)
    row = tl.load(src_ptr + col, mask=col < hidden_size)
    tl.store(dst_ptr + col, (row * prob).to(dst_ptr.dtype.element_ty), mask=col < hidden_size)


def permute_tokens(tokens, expert_ids, probs):
    """Copies each token once for each of its experts, so that an expert's tokens lie together."""
    num_tokens, hidden_size = tokens.shape
    top_k = expert_ids.shape[1]
    assert expert_ids.shape == probs.shape == (num_tokens, top_k)
    assert tokens.is_contiguous() and probs.is_contiguous()
    copies = num_tokens * top_k
    assert copies <= 2**30 and hidden_size <= 2**16
    order = torch.argsort(expert_ids.flatten(), stable=True)
    dest_row = torch.argsort(order).to(torch.int32)
    permuted = tokens.new_empty((copies, hidden_size))
    grid = (copies, triton.cdiv(hidden_size, 256))
    _scatter_rows[grid](tokens, permuted, dest_row, probs, hidden_size, TOP_K=top_k, BLOCK=256)
    return permuted, dest_row
