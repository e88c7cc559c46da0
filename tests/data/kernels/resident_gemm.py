import torch
import triton
import triton.language as tl


@triton.jit
def coords(tile, tiles_m, tiles_n, GROUP: tl.constexpr):
    width = GROUP * tiles_n
    top = tile // width * GROUP
    height = tl.minimum(tiles_m - top, GROUP)
    return top + tile % width % height, tile % width // height


@triton.jit
def resident_kernel(
    a,
    b,
    c,
    M,
    N,
    K,
    NUM_SMS: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP: tl.constexpr,
):
    sm = tl.program_id(0)
    tiles_m, tiles_n, k_tiles = tl.cdiv(M, BM), tl.cdiv(N, BN), tl.cdiv(K, BK)
    tiles = tiles_m * tiles_n
    mine = tiles // NUM_SMS
    if sm < tiles % NUM_SMS:
        mine += 1
    tile = sm - NUM_SMS
    ki = -1
    rows = tl.zeros((BM,), dtype=tl.int64)
    cols = tl.zeros((BN,), dtype=tl.int64)
    acc = tl.zeros((BM, BN), dtype=tl.float32)
    for _ in range(mine * k_tiles):
        ki = tl.where(ki == k_tiles - 1, 0, ki + 1)
        if ki == 0:
            tile += NUM_SMS
            tm, tn = coords(tile, tiles_m, tiles_n, GROUP)
            rows = tm.to(tl.int64) * BM + tl.arange(0, BM)
            cols = tn.to(tl.int64) * BN + tl.arange(0, BN)
        ks = ki.to(tl.int64) * BK + tl.arange(0, BK)
        x = tl.load(
            a + rows[:, None] * K + ks[None, :],
            mask=(rows[:, None] < M) & (ks[None, :] < K),
            other=0.0,
        )
        y = tl.load(
            b + ks[:, None] * N + cols[None, :],
            mask=(ks[:, None] < K) & (cols[None, :] < N),
            other=0.0,
        )
        acc = tl.dot(x, y, acc)
        if ki == k_tiles - 1:
            tl.store(
                c + rows[:, None] * N + cols[None, :],
                acc,
                mask=(rows[:, None] < M) & (cols[None, :] < N),
            )
            acc = tl.zeros((BM, BN), dtype=tl.float32)


def matmul_resident(a, b):
    M, K = a.shape
    K2, N = b.shape
    assert K == K2 and a.dtype == b.dtype and a.is_contiguous() and b.is_contiguous()
    sms = torch.cuda.get_device_properties(a.device).multi_processor_count
    tiles = triton.cdiv(M, 64) * triton.cdiv(N, 64)
    assert tiles * triton.cdiv(K, 32) < 2**31
    c = torch.empty((M, N), device=a.device, dtype=a.dtype)
    resident_kernel[(min(sms, tiles),)](a, b, c, M, N, K, NUM_SMS=sms, BM=64, BN=64, BK=32, GROUP=8)
    return c
