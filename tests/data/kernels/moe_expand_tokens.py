import torch
import triton
import triton.language as tl


@triton.jit
def _expand_tokens_kernel(
    hidden_ptr,
    order_ptr,
    out_ptr,
    hidden_size,
    num_slots,
    stride_hidden,
    TOP_K: tl.constexpr,
    BLOCK_SIZE: tl.constexpr,
):
    dst_row = tl.program_id(0).to(tl.int64)
    slot = tl.load(order_ptr + dst_row).to(tl.int64)
    is_real = (slot >= 0) & (slot < num_slots)  # the rest is padding
    src = hidden_ptr + (slot // TOP_K) * stride_hidden
    dst = out_ptr + dst_row * hidden_size
    for start in tl.range(0, hidden_size, BLOCK_SIZE):
        offs = start + tl.arange(0, BLOCK_SIZE)
        in_row = offs < hidden_size
        values = tl.load(src + offs, mask=in_row & is_real, other=0.0)
        tl.store(dst + offs, values, mask=in_row)


def expand_tokens(hidden_states, sorted_slots, top_k):
    """Copies each token to its experts' rows. Padding rows are zeroed."""
    num_tokens, hidden_size = hidden_states.shape
    assert hidden_states.stride(1) == 1
    assert sorted_slots.dim() == 1 and sorted_slots.is_contiguous()
    assert 1 <= top_k <= 16
    num_rows = sorted_slots.shape[0]
    out = torch.empty(
        (num_rows, hidden_size), dtype=hidden_states.dtype, device=hidden_states.device
    )
    _expand_tokens_kernel[(num_rows,)](
        hidden_states,
        sorted_slots,
        out,
        hidden_size,
        num_tokens * top_k,
        hidden_states.stride(0),
        TOP_K=top_k,
        BLOCK_SIZE=512,
    )
    return out
