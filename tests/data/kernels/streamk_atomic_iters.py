import torch
import triton
import triton.language as tl


@triton.jit
def streamk_kernel(
    A,
    B,
    C,
    M,
    N,
    K,
    iters_per_tile,
    iters_per_cta,
    total_iters,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    start_iter = tl.program_id(0) * iters_per_cta
    last_iter = tl.minimum(start_iter + iters_per_cta, total_iters)
    tiles_n = tl.cdiv(N, BLOCK_N)
    while start_iter < last_iter:
        tile_id = start_iter // iters_per_tile
        end_iter = tl.minimum((tile_id + 1) * iters_per_tile, last_iter)
        rm = (tile_id // tiles_n) * BLOCK_M + tl.arange(0, BLOCK_M)
        rn = (tile_id % tiles_n) * BLOCK_N + tl.arange(0, BLOCK_N)
        acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
        for it in range(start_iter, end_iter):
            rk = (it % iters_per_tile) * BLOCK_K + tl.arange(0, BLOCK_K)
            a = tl.load(
                A + rm[:, None] * K + rk[None, :],
                mask=(rm[:, None] < M) & (rk[None, :] < K),
                other=0.0,
            )
            b = tl.load(
                B + rk[:, None] * N + rn[None, :],
                mask=(rk[:, None] < K) & (rn[None, :] < N),
                other=0.0,
            )
            acc += tl.dot(a, b)
        tl.atomic_add(
            C + rm[:, None] * N + rn[None, :], acc, mask=(rm[:, None] < M) & (rn[None, :] < N)
        )
        start_iter = end_iter


def streamk_matmul(a, b, BLK_M=64, BLK_N=64, BLK_K=32):
    M, K = a.shape
    _, N = b.shape
    assert b.shape[0] == K and M <= 16384 and N <= 16384 and K <= 65536
    assert (BLK_M, BLK_N, BLK_K) in ((64, 64, 32), (128, 128, 32))
    total_programs = torch.cuda.get_device_properties(a.device).multi_processor_count
    iters_per_tile = triton.cdiv(K, BLK_K)
    total_iters = triton.cdiv(M, BLK_M) * triton.cdiv(N, BLK_N) * iters_per_tile
    c = torch.zeros((M, N), device=a.device, dtype=torch.float32)
    streamk_kernel[(total_programs,)](
        a.contiguous(),
        b.contiguous(),
        c,
        M,
        N,
        K,
        iters_per_tile,
        triton.cdiv(total_iters, total_programs),
        total_iters,
        BLK_M,
        BLK_N,
        BLK_K,
    )
    return c
