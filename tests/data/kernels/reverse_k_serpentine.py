import torch
import triton
import triton.language as tl


@triton.jit
def boustrophedon_gemm(
    a_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    pid_n, column_length = tl.program_id(1), tl.num_programs(0)
    odd = pid_n % 2 == 1
    # Odd columns walk the rows and the depth backwards, to reuse what the last column left in L2.
    pid_m = tl.where(odd, column_length - 1 - tl.program_id(0), tl.program_id(0))
    m = pid_m.to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    n = pid_n.to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    k_tiles = tl.cdiv(K, BLOCK_K)
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for i in range(k_tiles):
        kt = tl.where(odd, k_tiles - 1 - i, i)
        k = kt * BLOCK_K + tl.arange(0, BLOCK_K)
        a = tl.load(
            a_ptr + m[:, None] * K + k[None, :], mask=(m[:, None] < M) & (k[None, :] < K), other=0.0
        )
        b = tl.load(
            b_ptr + n[None, :] * K + k[:, None], mask=(n[None, :] < N) & (k[:, None] < K), other=0.0
        )
        acc += tl.dot(a, b)
    tl.store(c_ptr + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))


def linear(x, w):
    assert x.shape[1] == w.shape[1] and w.shape[0] <= 1 << 21
    M, K, N = x.shape[0], x.shape[1], w.shape[0]
    y = x.new_empty(M, N)
    boustrophedon_gemm[triton.cdiv(M, 64), triton.cdiv(N, 64)](
        x.contiguous(), w.contiguous(), y, M, N, K, 64, 64, 32
    )
    return y
