import torch
import triton
import triton.language as tl


@triton.jit
def _grouped_gemm(
    a_ptr,
    b_ptr,
    c_ptr,
    m_sizes,
    G: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    NUM_SMS: tl.constexpr,
    BLOCK_SIZE_M: tl.constexpr,
    BLOCK_SIZE_N: tl.constexpr,
    BLOCK_SIZE_K: tl.constexpr,
) -> None:
    tidx = tl.program_id(0).to(tl.int64)
    M_end_offset = tl.zeros((), tl.int64)
    iterated_tiles = tl.zeros((), tl.int64)
    for g in tl.range(G):
        m_size = tl.load(m_sizes + g)
        M_start_offset = M_end_offset
        M_end_offset = M_start_offset + m_size
        N_start_offset = tl.cast(g, tl.int64) * N
        num_m_tiles = tl.cdiv(m_size, BLOCK_SIZE_M)
        num_tiles = num_m_tiles * tl.cdiv(N, BLOCK_SIZE_N)

        # Take this program's tiles of the current group.
        while tidx < iterated_tiles + num_tiles:
            gidx = tidx - iterated_tiles
            offs_am = (gidx % num_m_tiles) * BLOCK_SIZE_M + tl.arange(0, BLOCK_SIZE_M)
            offs_bn = (gidx // num_m_tiles) * BLOCK_SIZE_N + tl.arange(0, BLOCK_SIZE_N)
            offs_k = tl.arange(0, BLOCK_SIZE_K)
            a_ptrs = a_ptr + (M_start_offset + offs_am[:, None]) * K + offs_k[None, :]
            b_ptrs = b_ptr + (N_start_offset + offs_bn[:, None]) * K + offs_k[None, :]
            accumulator = tl.zeros((BLOCK_SIZE_M, BLOCK_SIZE_N), dtype=tl.float32)
            for k_offset in range(0, K, BLOCK_SIZE_K):
                a = tl.load(a_ptrs + k_offset, mask=offs_am[:, None] < m_size, other=0.0)
                b = tl.load(b_ptrs + k_offset, mask=offs_bn[:, None] < N, other=0.0)
                accumulator += tl.dot(a, b.T)
            tl.store(
                c_ptr + (M_start_offset + offs_am[:, None]) * N + offs_bn[None, :],
                accumulator.to(c_ptr.dtype.element_ty),
                mask=(offs_am[:, None] < m_size) & (offs_bn[None, :] < N),
            )
            tidx += NUM_SMS
        iterated_tiles += num_tiles


def grouped_gemm(x: torch.Tensor, w: torch.Tensor, m_sizes: torch.Tensor) -> torch.Tensor:
    """x is [M, K], w is [G * N, K], and m_sizes holds each group's rows."""
    assert x.is_contiguous() and w.is_contiguous() and m_sizes.is_contiguous()
    G = m_sizes.shape[0]
    M, K = x.shape
    N = w.shape[0] // G
    assert w.shape == (G * N, K) and m_sizes.dtype == torch.int64
    assert m_sizes.min().item() >= 0 and m_sizes.sum().item() == M
    assert K % 32 == 0
    y = torch.empty((M, N), device=x.device, dtype=x.dtype)
    NUM_SMS = torch.cuda.get_device_properties(x.device).multi_processor_count
    _grouped_gemm[(NUM_SMS,)](
        x, w, y, m_sizes, G, N, K, NUM_SMS, BLOCK_SIZE_M=32, BLOCK_SIZE_N=64, BLOCK_SIZE_K=32
    )
    return y
