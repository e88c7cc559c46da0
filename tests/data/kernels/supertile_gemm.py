import torch
import triton
import triton.language as tl

SUPER = 2


@triton.jit
def supertile_kernel(
    A, B, C, M, N, K, S: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    # Programs walk S x S squares of tiles. The grid is padded to whole squares.
    pid = tl.program_id(0)
    squares_n = tl.cdiv(N, S * BN)
    square = pid // (S * S)
    inside = pid % (S * S)
    tile_m = (square // squares_n) * S + inside // S
    tile_n = (square % squares_n) * S + inside % S
    if tile_m * BM >= M or tile_n * BN >= N:
        return

    i = tile_m.to(tl.int64) * BM + tl.arange(0, BM)
    j = tile_n.to(tl.int64) * BN + tl.arange(0, BN)
    c = tl.zeros((BM, BN), tl.float32)
    for kb in range(tl.cdiv(K, BK)):
        k = kb * BK + tl.arange(0, BK).to(tl.int64)
        a = tl.load(
            A + i[:, None] * K + k[None, :], mask=(i[:, None] < M) & (k[None, :] < K), other=0.0
        )
        b = tl.load(
            B + k[:, None] * N + j[None, :], mask=(k[:, None] < K) & (j[None, :] < N), other=0.0
        )
        c = tl.dot(a, b, c)
    tl.store(C + i[:, None] * N + j[None, :], c, mask=(i[:, None] < M) & (j[None, :] < N))


def matmul(a, b, block=64):
    assert block in (32, 64, 128)
    assert a.size(1) == b.size(0)
    M, N, K = a.size(0), b.size(1), a.size(1)
    c = a.new_empty((M, N))
    squares = triton.cdiv(M, SUPER * block) * triton.cdiv(N, SUPER * block)
    supertile_kernel[(squares * SUPER * SUPER,)](
        a.contiguous(), b.contiguous(), c, M, N, K, SUPER, block, block, 32
    )
    return c
