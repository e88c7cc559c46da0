import torch
import triton
import triton.language as tl


@triton.jit
def create_kv_indices_triton(
    req_to_token_ptr,  # [batch, max_context_len]
    seq_lens_ptr,
    kv_indptr,
    kv_indices_ptr,
    req_to_token_stride,
):
    BLOCK_SIZE: tl.constexpr = 512
    pid = tl.program_id(axis=0).to(tl.int64)

    kv_len = tl.load(seq_lens_ptr + pid)
    kv_indices_offset = tl.load(kv_indptr + pid)

    num_loop = tl.cdiv(kv_len, BLOCK_SIZE)
    for i in range(num_loop):
        offset = tl.arange(0, BLOCK_SIZE) + i * BLOCK_SIZE
        mask = offset < kv_len
        data = tl.load(req_to_token_ptr + pid * req_to_token_stride + offset, mask=mask)
        tl.store(kv_indices_ptr + kv_indices_offset + offset, data, mask=mask)


def create_kv_indices(req_to_token: torch.Tensor, seq_lens: torch.Tensor):
    bs, max_context_len = req_to_token.shape
    assert seq_lens.shape == (bs,) and req_to_token.stride(1) == 1
    seq_lens = seq_lens.to(torch.int64).clamp(0, max_context_len).contiguous()
    kv_indptr = torch.zeros((bs + 1,), dtype=torch.int64, device=seq_lens.device)
    kv_indptr[1:] = torch.cumsum(seq_lens, dim=0)
    kv_indices = torch.empty(
        int(kv_indptr[-1]), dtype=req_to_token.dtype, device=req_to_token.device
    )
    create_kv_indices_triton[(bs,)](
        req_to_token, seq_lens, kv_indptr, kv_indices, req_to_token.stride(0)
    )
    return kv_indices
