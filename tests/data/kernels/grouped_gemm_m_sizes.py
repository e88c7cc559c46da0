import torch
import triton
import triton.language as tl


@triton.jit
def _grouped_gemm(
    x_ptr,
    w_ptr,
    y_ptr,
    m_sizes,
    G: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    NUM_SMS: tl.constexpr,
    BLOCK_SIZE_M: tl.constexpr,
    BLOCK_SIZE_N: tl.constexpr,
    BLOCK_SIZE_K: tl.constexpr,
):
    tidx = tl.program_id(0).to(tl.int64)
    m_end = tl.zeros((), dtype=tl.int64)
    iterated_tiles = tl.zeros((), dtype=tl.int64)
    for g in range(G):
        m_size = tl.load(m_sizes + g)
        m_start = m_end
        m_end = m_start + m_size
        num_m_tiles = tl.cdiv(m_size, BLOCK_SIZE_M)
        num_tiles = num_m_tiles * tl.cdiv(N, BLOCK_SIZE_N)

        # Take this group's tiles that fall to this program.
        for t in range(tidx, iterated_tiles + num_tiles, NUM_SMS):
            gidx = t - iterated_tiles
            offs_m = (gidx % num_m_tiles) * BLOCK_SIZE_M + tl.arange(0, BLOCK_SIZE_M)
            offs_n = (gidx // num_m_tiles) * BLOCK_SIZE_N + tl.arange(0, BLOCK_SIZE_N)
            m_mask = offs_m[:, None] < m_size
            n_mask = offs_n[None, :] < N
            x_rows = x_ptr + (m_start + offs_m[:, None]) * K
            w_rows = w_ptr + (tl.cast(g, tl.int64) * N + offs_n[None, :]) * K

            accumulator = tl.zeros((BLOCK_SIZE_M, BLOCK_SIZE_N), dtype=tl.float32)
            for k_offset in range(0, K, BLOCK_SIZE_K):
                offs_k = k_offset + tl.arange(0, BLOCK_SIZE_K)
                x = tl.load(
                    x_rows + offs_k[None, :], mask=m_mask & (offs_k[None, :] < K), other=0.0
                )
                w = tl.load(
                    w_rows + offs_k[:, None], mask=n_mask & (offs_k[:, None] < K), other=0.0
                )
                accumulator += tl.dot(x, w)
            tl.store(
                y_ptr + (m_start + offs_m[:, None]) * N + offs_n[None, :],
                accumulator,
                mask=m_mask & n_mask,
            )
            tidx += NUM_SMS
        iterated_tiles += num_tiles


def grouped_gemm(x, w, group_sizes):
    M, K = x.shape
    G, N, _ = w.shape
    assert w.shape[2] == K and x.is_contiguous() and w.is_contiguous()
    assert (
        len(group_sizes) == G and sum(group_sizes) == M and all(size >= 0 for size in group_sizes)
    )
    m_sizes = torch.tensor(group_sizes, dtype=torch.int64, device=x.device)
    y = torch.empty((M, N), device=x.device, dtype=x.dtype)
    NUM_SMS = torch.cuda.get_device_properties("cuda").multi_processor_count
    _grouped_gemm[(NUM_SMS,)](
        x, w, y, m_sizes, G, N, K, NUM_SMS, BLOCK_SIZE_M=32, BLOCK_SIZE_N=64, BLOCK_SIZE_K=32
    )
    return y
