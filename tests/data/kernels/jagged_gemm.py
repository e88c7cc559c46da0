import torch
import triton
import triton.language as tl


@triton.jit
def jagged_kernel(a, b, c, bounds, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    group = tl.program_id(1).to(tl.int64)
    begin = tl.load(bounds + group).to(tl.int64)
    length = tl.load(bounds + group + 1).to(tl.int64) - begin
    n = tl.program_id(0).to(tl.int64) * BN + tl.arange(0, BN)
    for tile in range(tl.cdiv(length, BM)):
        m = tile * BM + tl.arange(0, BM)
        acc = tl.zeros((BM, BN), tl.float32)
        for k0 in range(0, K, BK):
            k = k0 + tl.arange(0, BK).to(tl.int64)
            x = tl.load(
                a + (begin + m)[:, None] * K + k[None, :],
                (m[:, None] < length) & (k[None, :] < K),
                0.0,
            )
            y = tl.load(
                b + group * K * N + k[:, None] * N + n[None, :],
                (k[:, None] < K) & (n[None, :] < N),
                0.0,
            )
            acc = tl.dot(x, y, acc)
        tl.store(
            c + (begin + m)[:, None] * N + n[None, :], acc, (m[:, None] < length) & (n[None, :] < N)
        )


def jagged(a, b, bounds, longest):
    assert a.is_contiguous() and b.is_contiguous() and bounds.is_contiguous()
    (M, K), (G, K2, N) = a.shape, b.shape
    assert K == K2 and bounds.numel() == G + 1 and G <= 1024
    c = torch.empty(M, N, dtype=a.dtype, device=a.device)
    jagged_kernel[triton.cdiv(N, 32), G](a, b, c, bounds, N, K, 32, 32, 32)
    return c
