import torch
import triton
import triton.language as tl

ALIGNMENT = 64


@triton.jit
def m_grouped_contiguous_kernel(
    lhs_ptr,
    rhs_ptr,
    out_ptr,
    block_experts_ptr,
    num_experts,
    n,
    k,
    stride_lhs_m,
    stride_rhs_e,
    stride_rhs_n,
    stride_out_m,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    m_block = tl.program_id(0)
    n_block = tl.program_id(1)
    token_offs = m_block.to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    col_offs = n_block.to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    col_mask = col_offs[None, :] < n
    out_ptrs = out_ptr + token_offs[:, None] * stride_out_m + col_offs[None, :]
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)

    expert = tl.load(block_experts_ptr + m_block)
    if (expert < 0) | (expert >= num_experts):
        # The expert lives on another rank.
        tl.store(out_ptrs, acc, mask=col_mask)
        return

    k_offs = tl.arange(0, BLOCK_K)
    lhs_ptrs = lhs_ptr + token_offs[:, None] * stride_lhs_m + k_offs[None, :]
    rhs_ptrs = (
        rhs_ptr
        + expert.to(tl.int64) * stride_rhs_e
        + col_offs[None, :] * stride_rhs_n
        + k_offs[:, None]
    )
    for step in range(tl.cdiv(k, BLOCK_K)):
        remaining = k - step * BLOCK_K
        lhs = tl.load(lhs_ptrs, mask=k_offs[None, :] < remaining, other=0.0)
        rhs = tl.load(rhs_ptrs, mask=(k_offs[:, None] < remaining) & col_mask, other=0.0)
        acc += tl.dot(lhs, rhs)
        lhs_ptrs += BLOCK_K
        rhs_ptrs += BLOCK_K
    tl.store(out_ptrs, acc, mask=col_mask)


def m_grouped_gemm_contiguous(lhs, rhs, block_experts):
    m, k = lhs.shape
    num_experts, n, k_ = rhs.shape
    assert k == k_ and n <= 65536
    assert m % ALIGNMENT == 0 and block_experts.shape == (m // ALIGNMENT,)
    assert block_experts.dtype == torch.int32 and block_experts.is_contiguous()
    assert lhs.stride(1) == 1 and rhs.stride(2) == 1
    out = torch.empty((m, n), dtype=lhs.dtype, device=lhs.device)
    m_grouped_contiguous_kernel[(m // ALIGNMENT, triton.cdiv(n, 64))](
        lhs,
        rhs,
        out,
        block_experts,
        num_experts,
        n,
        k,
        lhs.stride(0),
        rhs.stride(0),
        rhs.stride(1),
        out.stride(0),
        BLOCK_M=ALIGNMENT,
        BLOCK_N=64,
        BLOCK_K=64,
    )
    return out
