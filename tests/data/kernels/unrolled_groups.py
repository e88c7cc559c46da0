import torch
import triton
import triton.language as tl


@triton.jit
def _grouped_gemm_forward_kernel(
    x_ptr,
    w_ptr,
    y_ptr,
    m_sizes_ptr,
    NUM_EXPERTS,
    N,
    K,
    NUM_SMS: tl.constexpr,
    BLOCK_SIZE_M: tl.constexpr = 32,
    BLOCK_SIZE_N: tl.constexpr = 64,
    BLOCK_SIZE_K: tl.constexpr = 32,
) -> None:
    tidx = tl.program_id(0).to(tl.int64)
    m_end = tl.zeros((), tl.int64)
    processed_tiles = tl.zeros((), tl.int64)
    num_n_tiles = tl.cdiv(N, BLOCK_SIZE_N)

    for expert_idx in range(NUM_EXPERTS):
        m_start = m_end
        m_size = tl.load(m_sizes_ptr + expert_idx)
        m_end = m_start + m_size
        if m_size > 0:
            n_start = tl.cast(expert_idx, tl.int64) * N
            num_m_tiles = tl.cdiv(m_size, BLOCK_SIZE_M)
            num_tiles = num_m_tiles * num_n_tiles

            while tidx < processed_tiles + num_tiles:
                tile_idx = tidx - processed_tiles
                offs_m = (tile_idx % num_m_tiles) * BLOCK_SIZE_M + tl.arange(0, BLOCK_SIZE_M)
                offs_n = (tile_idx // num_m_tiles) * BLOCK_SIZE_N + tl.arange(0, BLOCK_SIZE_N)
                offs_k = tl.arange(0, BLOCK_SIZE_K)
                row_mask = offs_m[:, None] < m_size
                x_ptrs = x_ptr + (m_start + offs_m[:, None]) * K + offs_k[None, :]
                w_ptrs = w_ptr + (n_start + offs_n[:, None]) * K + offs_k[None, :]

                accumulator = tl.zeros((BLOCK_SIZE_M, BLOCK_SIZE_N), dtype=tl.float32)
                for k_offset in range(0, K, BLOCK_SIZE_K):
                    x = tl.load(x_ptrs + k_offset, mask=row_mask, other=0.0)
                    w = tl.load(w_ptrs + k_offset, mask=offs_n[:, None] < N, other=0.0)
                    accumulator += tl.dot(x, w.T)

                tl.store(
                    y_ptr + (m_start + offs_m[:, None]) * N + offs_n[None, :],
                    accumulator.to(y_ptr.dtype.element_ty),
                    mask=row_mask & (offs_n[None, :] < N),
                )
                tidx += NUM_SMS
            processed_tiles += num_tiles


def grouped_gemm_forward(
    X: torch.Tensor, W: torch.Tensor, tokens_per_expert: list[int]
) -> torch.Tensor:
    """X is (total_tokens, K), sorted by expert, and W is (num_experts, N, K)."""
    assert X.is_contiguous() and W.is_contiguous()
    total_tokens, K = X.shape
    num_experts, N, _ = W.shape
    assert W.shape[2] == K
    assert K % 32 == 0, "K must be divisible by BLOCK_SIZE_K"
    assert len(tokens_per_expert) == num_experts
    assert min(tokens_per_expert) >= 0 and sum(tokens_per_expert) == total_tokens
    m_sizes = torch.tensor(tokens_per_expert, dtype=torch.int64, device=X.device)
    y = torch.empty((total_tokens, N), device=X.device, dtype=X.dtype)
    NUM_SMS = torch.cuda.get_device_properties("cuda").multi_processor_count
    _grouped_gemm_forward_kernel[(NUM_SMS,)](X, W, y, m_sizes, num_experts, N, K, NUM_SMS=NUM_SMS)
    return y
