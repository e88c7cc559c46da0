import functools

import torch
import triton
import triton.language as tl


@triton.jit
def tile_queue_kernel(
    a, b, c, counter, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    gn = tl.cdiv(N, BN)
    tiles = tl.cdiv(M, BM) * gn
    tile = tl.atomic_add(counter, 1)
    while tile < tiles:
        m = (tile // gn).to(tl.int64) * BM + tl.arange(0, BM)
        n = (tile % gn).to(tl.int64) * BN + tl.arange(0, BN)
        acc = tl.zeros((BM, BN), tl.float32)
        for k0 in range(0, K, BK):
            kk = k0 + tl.arange(0, BK).to(tl.int64)
            x = tl.load(
                a + m[:, None] * K + kk[None, :],
                mask=(m[:, None] < M) & (kk[None, :] < K),
                other=0.0,
            )
            z = tl.load(
                b + kk[:, None] * N + n[None, :],
                mask=(kk[:, None] < K) & (n[None, :] < N),
                other=0.0,
            )
            acc += tl.dot(x, z)
        tl.store(c + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))
        tile = tl.atomic_add(counter, 1)


@functools.lru_cache
def tile_counter(device):
    return torch.zeros(1, dtype=torch.int32, device=device)


def matmul(a, b):
    M, K = a.shape
    N = b.shape[1]
    assert b.shape == (K, N)
    c = a.new_empty((M, N))
    counter = tile_counter(a.device)
    counter.zero_()
    sms = torch.cuda.get_device_properties(a.device).multi_processor_count
    tile_queue_kernel[(sms,)](a.contiguous(), b.contiguous(), c, counter, M, N, K, 64, 64, 32)
    return c
