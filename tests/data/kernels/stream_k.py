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
    share,
    leftover,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    pid = tl.program_id(0).to(tl.int64)
    start_iter = pid * share + tl.minimum(pid, leftover)
    last_iter = (pid + 1) * share + tl.minimum(pid + 1, leftover)
    grid_n = tl.cdiv(N, BLOCK_N)

    while start_iter < last_iter:
        tile_id = start_iter // iters_per_tile
        end_iter = tl.minimum((tile_id + 1) * iters_per_tile, last_iter)
        rm = (tile_id // grid_n) * BLOCK_M + tl.arange(0, BLOCK_M)
        rn = (tile_id % grid_n) * BLOCK_N + tl.arange(0, BLOCK_N)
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
            C + rm[:, None] * N + rn[None, :],
            acc,
            mask=(rm[:, None] < M) & (rn[None, :] < N),
            sem="relaxed",
        )
        start_iter = end_iter


def streamk_matmul(a, b):
    assert a.is_contiguous() and b.is_contiguous()
    M, K = a.shape
    N = b.shape[1]
    assert b.shape == (K, N)
    BLK_M, BLK_N, BLK_K = 64, 64, 32
    programs = torch.cuda.get_device_properties(a.device).multi_processor_count
    iters_per_tile = triton.cdiv(K, BLK_K)
    total_iters = triton.cdiv(M, BLK_M) * triton.cdiv(N, BLK_N) * iters_per_tile
    share = total_iters // programs
    leftover = total_iters % programs
    c = torch.zeros((M, N), device=a.device, dtype=torch.float32)
    streamk_kernel[(programs,)](
        a, b, c, M, N, K, iters_per_tile, share, leftover, BLK_M, BLK_N, BLK_K
    )
    return c
