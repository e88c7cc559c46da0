import torch
import triton
import triton.language as tl


@triton.jit
def batched_experts_kernel(
    a_ptr,
    b_ptr,
    c_ptr,
    expert_num_tokens,
    max_tokens,
    K,
    N,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    expert_id = tl.program_id(axis=1).to(tl.int64)
    e_num_tokens = tl.minimum(tl.load(expert_num_tokens + expert_id), max_tokens)
    num_pid_n = tl.cdiv(N, BLOCK_N)
    cta_m_start = tl.program_id(axis=0) // num_pid_n * BLOCK_M
    cta_n_start = tl.program_id(axis=0) % num_pid_n * BLOCK_N
    if cta_m_start >= e_num_tokens:
        return
    cta_m_size = min(BLOCK_M, e_num_tokens - cta_m_start)
    cta_n_size = min(BLOCK_N, N - cta_n_start)
    a_ptr += (expert_id * max_tokens + cta_m_start) * K
    b_ptr += (expert_id * N + cta_n_start) * K
    c_ptr += (expert_id * max_tokens + cta_m_start) * N + cta_n_start

    offs_m, offs_n, offs_k = tl.arange(0, BLOCK_M), tl.arange(0, BLOCK_N), tl.arange(0, BLOCK_K)
    mask_m, mask_n = offs_m[:, None] < cta_m_size, offs_n[None, :] < cta_n_size
    accumulator = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        a = tl.load(
            a_ptr + offs_m[:, None] * K + k + offs_k[None, :],
            mask=mask_m & (offs_k[None, :] < K - k),
            other=0.0,
        )
        b = tl.load(
            b_ptr + offs_n[None, :] * K + k + offs_k[:, None],
            mask=mask_n & (offs_k[:, None] < K - k),
            other=0.0,
        )
        accumulator += tl.dot(a, b)
    tl.store(c_ptr + offs_m[:, None] * N + offs_n[None, :], accumulator, mask=mask_m & mask_n)


def batched_experts(A, B, expert_num_tokens):
    """The rows past an expert's count are zero."""
    E, max_num_tokens, K = A.shape
    N = B.size(1)
    assert B.shape == (E, N, K) and expert_num_tokens.shape == (E,)
    assert E <= 1024 and K <= 2**20 and N <= 2**20
    C = torch.zeros(E, max_num_tokens, N, device=A.device, dtype=A.dtype)
    grid = (triton.cdiv(max_num_tokens, 32) * triton.cdiv(N, 64), E)
    batched_experts_kernel[grid](
        A.contiguous(),
        B.contiguous(),
        C,
        expert_num_tokens.contiguous(),
        max_num_tokens,
        K,
        N,
        32,
        64,
        32,
    )
    return C
