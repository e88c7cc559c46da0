import torch
import triton
import triton.language as tl


@triton.jit
def grouped_gemm_triton_kernel(
    a,
    b,
    c,
    seg_indptr,
    G,
    N,
    K,
    b_stride_0,
    b_stride_1,
    BLOCK_SIZE_M: tl.constexpr,
    BLOCK_SIZE_N: tl.constexpr,
    BLOCK_SIZE_K: tl.constexpr,
):
    pid_m = tl.program_id(0)
    pid_n = tl.program_id(1)
    for expert_id in range(tl.program_id(2), G, tl.num_programs(2)):
        seg_start = tl.load(seg_indptr + expert_id)
        seg_len = tl.load(seg_indptr + expert_id + 1) - seg_start

        offs_m = pid_m * BLOCK_SIZE_M + tl.arange(0, BLOCK_SIZE_M)
        offs_n = pid_n * BLOCK_SIZE_N + tl.arange(0, BLOCK_SIZE_N).to(tl.int64)
        offs_k = tl.arange(0, BLOCK_SIZE_K)
        m_mask = offs_m[:, None] < seg_len
        a_ptr = a + (seg_start + offs_m[:, None]) * K + offs_k[None, :]
        b_ptr = (
            b
            + tl.cast(expert_id, tl.int64) * b_stride_0
            + offs_n[:, None] * b_stride_1
            + offs_k[None, :]
        )

        accumulator = tl.zeros((BLOCK_SIZE_M, BLOCK_SIZE_N), dtype=tl.float32)
        for k in range(0, K, BLOCK_SIZE_K):
            k_mask = offs_k[None, :] < K - k
            a_tile = tl.load(a_ptr + k, mask=m_mask & k_mask, other=0.0)
            b_tile = tl.load(b_ptr + k, mask=(offs_n[:, None] < N) & k_mask, other=0.0)
            accumulator = tl.dot(a_tile, b_tile.T, accumulator)

        c_ptr = c + (seg_start + offs_m[:, None]) * N + offs_n[None, :]
        tl.store(c_ptr, accumulator.to(c.dtype.element_ty), mask=m_mask & (offs_n[None, :] < N))


def grouped_gemm_triton(a, b, tokens_per_expert):
    """The rows of a are sorted by expert; tokens_per_expert is a list of ints."""
    num_experts, N, K = b.shape
    assert len(tokens_per_expert) == num_experts <= 512 and N <= 1 << 18
    assert all(n >= 0 for n in tokens_per_expert) and a.shape == (sum(tokens_per_expert), K)
    assert a.is_contiguous() and b.stride(2) == 1
    indptr = [0]
    for n in tokens_per_expert:
        indptr.append(indptr[-1] + n)
    seg_indptr = torch.tensor(indptr, dtype=torch.int64, device=a.device)
    c = torch.empty((a.size(0), N), dtype=a.dtype, device=a.device)
    config = {"BLOCK_SIZE_M": 32, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 64}
    longest = max(tokens_per_expert)
    grid = lambda META: (
        triton.cdiv(longest, META["BLOCK_SIZE_M"]),
        triton.cdiv(N, META["BLOCK_SIZE_N"]),
        min(num_experts, 4),
    )
    grouped_gemm_triton_kernel[grid](
        a, b, c, seg_indptr, num_experts, N, K, b.stride(0), b.stride(1), **config
    )
    return c
