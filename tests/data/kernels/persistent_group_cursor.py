import torch
import triton
import triton.language as tl


@triton.jit
def _grouped_persistent(
    x_ptr,
    w_ptr,
    y_ptr,
    m_sizes,
    G,
    N,
    K,
    NUM_SMS: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    tidx = tl.program_id(0).to(tl.int64)
    tiles_before = tl.zeros((), tl.int64)
    m_end = tl.zeros((), tl.int64)
    n_tiles = tl.cdiv(N, BLOCK_N)
    for g in range(G):
        m_size = tl.load(m_sizes + g)
        m_start = m_end
        m_end = m_start + m_size
        m_tiles = tl.cdiv(m_size, BLOCK_M)
        tiles_after = tiles_before + m_tiles * n_tiles
        while tidx < tiles_after:
            local = tidx - tiles_before
            rows = m_start + local % m_tiles * BLOCK_M + tl.arange(0, BLOCK_M)
            cols = local // m_tiles * BLOCK_N + tl.arange(0, BLOCK_N)
            w_rows = tl.cast(g, tl.int64) * N + cols
            acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
            for k0 in range(0, K, BLOCK_K):
                ks = k0 + tl.arange(0, BLOCK_K)[None, :]
                x = tl.load(
                    x_ptr + rows[:, None] * K + ks,
                    mask=(rows[:, None] < m_end) & (ks < K),
                    other=0.0,
                )
                w = tl.load(
                    w_ptr + w_rows[:, None] * K + ks, mask=(cols[:, None] < N) & (ks < K), other=0.0
                )
                acc += tl.dot(x, w.T)
            tl.store(
                y_ptr + rows[:, None] * N + cols[None, :],
                acc,
                mask=(rows[:, None] < m_end) & (cols[None, :] < N),
            )
            tidx += NUM_SMS
        tiles_before = tiles_after


def grouped_gemm(x, w, m_sizes: list[int]):
    G, N, K = w.shape
    assert len(m_sizes) == G and min(m_sizes) >= 0 and x.shape == (sum(m_sizes), K)
    NUM_SMS = torch.cuda.get_device_properties(x.device).multi_processor_count
    y = torch.empty((x.shape[0], N), device=x.device, dtype=x.dtype)
    sizes = torch.tensor(m_sizes, device=x.device, dtype=torch.int64)
    _grouped_persistent[(NUM_SMS,)](
        x.contiguous(), w.contiguous(), y, sizes, G, N, K, NUM_SMS, 32, 64, 32
    )
    return y
