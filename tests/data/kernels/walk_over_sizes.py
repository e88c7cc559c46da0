import torch
import triton
import triton.language as tl


@triton.jit
def _grouped_gemm(
    x_ptr,
    w_ptr,
    y_ptr,
    m_sizes,
    G,
    N,
    K,
    NUM_CTAS: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    tidx = tl.program_id(0)
    n_tiles = tl.cdiv(N, BLOCK_N)
    tiles_before = 0
    row_start = 0
    for g in range(G):
        m_size = tl.load(m_sizes + g)
        num_tiles = tl.cdiv(m_size, BLOCK_M) * n_tiles
        while tidx < tiles_before + num_tiles:
            local = tidx - tiles_before
            offs_m = (local // n_tiles) * BLOCK_M + tl.arange(0, BLOCK_M)
            offs_n = (local % n_tiles) * BLOCK_N + tl.arange(0, BLOCK_N)
            x_rows = (row_start + offs_m).to(tl.int64)
            w_rows = (g * N + offs_n).to(tl.int64)
            acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
            for k in range(0, K, BLOCK_K):
                offs_k = k + tl.arange(0, BLOCK_K)
                x = tl.load(
                    x_ptr + x_rows[:, None] * K + offs_k[None, :],
                    mask=(offs_m[:, None] < m_size) & (offs_k[None, :] < K),
                    other=0.0,
                )
                w = tl.load(
                    w_ptr + w_rows[:, None] * K + offs_k[None, :],
                    mask=(offs_n[:, None] < N) & (offs_k[None, :] < K),
                    other=0.0,
                )
                acc += tl.dot(x, tl.trans(w))
            tl.store(
                y_ptr + x_rows[:, None] * N + offs_n[None, :],
                acc,
                mask=(offs_m[:, None] < m_size) & (offs_n[None, :] < N),
            )
            tidx += NUM_CTAS
        tiles_before += num_tiles
        row_start += m_size


def grouped_gemm(x, w, m_sizes):
    M, K = x.shape
    G, N, _ = w.shape
    assert w.shape[2] == K and m_sizes.shape == (G,) and m_sizes.dtype == torch.int32
    assert G <= 512 and N <= 65536
    assert int(m_sizes.min()) >= 0 and int(m_sizes.sum()) == M
    y = torch.empty((M, N), device=x.device, dtype=x.dtype)
    ctas = torch.cuda.get_device_properties(x.device).multi_processor_count
    _grouped_gemm[(ctas,)](
        x.contiguous(),
        w.contiguous(),
        y,
        m_sizes.contiguous(),
        G,
        N,
        K,
        NUM_CTAS=ctas,
        BLOCK_M=32,
        BLOCK_N=64,
        BLOCK_K=32,
    )
    return y
