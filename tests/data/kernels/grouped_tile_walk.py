import torch
import triton
import triton.language as tl


@triton.jit
def _kernel_grouped_gemm(
    x_ptr,
    w_ptr,
    y_ptr,
    m_sizes,
    G,
    N,
    K,
    NUM_SMS: tl.constexpr,
    BLOCK_SIZE_M: tl.constexpr,
    BLOCK_SIZE_N: tl.constexpr,
    BLOCK_SIZE_K: tl.constexpr,
):
    tidx = tl.program_id(0).to(tl.int64)
    m_end = tl.zeros((), dtype=tl.int64)
    iterated_tiles = tl.zeros((), dtype=tl.int64)
    num_n_tiles = tl.cdiv(N, BLOCK_SIZE_N)

    for g in range(G):
        m_size = tl.load(m_sizes + g)
        m_start = m_end
        m_end = m_start + m_size
        num_m_tiles = tl.cdiv(m_size, BLOCK_SIZE_M)
        num_tiles = num_m_tiles * num_n_tiles
        w_group = w_ptr + tl.cast(g, tl.int64) * N * K

        while tidx < iterated_tiles + num_tiles:
            gidx = tidx - iterated_tiles
            offs_m = (gidx % num_m_tiles) * BLOCK_SIZE_M + tl.arange(0, BLOCK_SIZE_M)
            offs_n = (gidx // num_m_tiles) * BLOCK_SIZE_N + tl.arange(0, BLOCK_SIZE_N)
            offs_k = tl.arange(0, BLOCK_SIZE_K)
            x_ptrs = x_ptr + (m_start + offs_m[:, None]) * K + offs_k[None, :]
            w_ptrs = w_group + offs_n[:, None] * K + offs_k[None, :]

            accumulator = tl.zeros((BLOCK_SIZE_M, BLOCK_SIZE_N), dtype=tl.float32)
            for _ in range(0, K, BLOCK_SIZE_K):
                x = tl.load(x_ptrs, mask=offs_m[:, None] < m_size, other=0.0)
                w = tl.load(w_ptrs, mask=offs_n[:, None] < N, other=0.0)
                accumulator += tl.dot(x, w.T)
                x_ptrs += BLOCK_SIZE_K
                w_ptrs += BLOCK_SIZE_K

            tl.store(
                y_ptr + (m_start + offs_m[:, None]) * N + offs_n[None, :],
                accumulator.to(y_ptr.dtype.element_ty),
                mask=(offs_m[:, None] < m_size) & (offs_n[None, :] < N),
            )
            tidx += NUM_SMS

        iterated_tiles += num_tiles


def grouped_gemm(x: torch.Tensor, w: torch.Tensor, group_sizes: list[int]) -> torch.Tensor:
    M, K = x.shape
    G, N, _ = w.shape
    assert w.shape[2] == K and K % 32 == 0
    assert x.is_contiguous() and w.is_contiguous()
    assert len(group_sizes) == G and min(group_sizes) >= 0 and sum(group_sizes) == M
    m_sizes = torch.tensor(group_sizes, dtype=torch.int64, device=x.device)
    y = torch.empty((M, N), device=x.device, dtype=x.dtype)
    NUM_SMS = torch.cuda.get_device_properties(x.device).multi_processor_count
    _kernel_grouped_gemm[(NUM_SMS,)](
        x,
        w,
        y,
        m_sizes,
        G,
        N,
        K,
        NUM_SMS=NUM_SMS,
        BLOCK_SIZE_M=64,
        BLOCK_SIZE_N=64,
        BLOCK_SIZE_K=32,
    )
    return y
