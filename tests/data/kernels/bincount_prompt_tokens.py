import torch
import triton
import triton.language as tl


@triton.jit
def _bincount_kernel(
    token_ids_ptr, token_stride, lens_ptr, counts_ptr, vocab_size, max_len, BLOCK_SIZE: tl.constexpr
):
    req = tl.program_id(0).to(tl.int64)
    block_start = tl.program_id(1) * BLOCK_SIZE
    length = tl.minimum(tl.load(lens_ptr + req), max_len)
    if block_start >= length:
        return
    pos = block_start + tl.arange(0, BLOCK_SIZE)
    mask = pos < length
    tokens = tl.load(token_ids_ptr + req * token_stride + pos, mask=mask, other=0)
    mask &= (tokens >= 0) & (tokens < vocab_size)
    tl.atomic_add(counts_ptr + req * vocab_size + tokens, 1, mask=mask)


def get_token_bin_counts(token_ids, lens, vocab_size):
    num_reqs, max_len = token_ids.shape
    assert lens.shape == (num_reqs,) and token_ids.stride(1) == 1 and max_len <= 10_000_000
    counts = torch.zeros((num_reqs, vocab_size), dtype=torch.int32, device=token_ids.device)
    BLOCK_SIZE = 256
    _bincount_kernel[(num_reqs, triton.cdiv(max_len, BLOCK_SIZE))](
        token_ids,
        token_ids.stride(0),
        lens.contiguous(),
        counts,
        vocab_size,
        max_len,
        BLOCK_SIZE=BLOCK_SIZE,
    )
    return counts
