import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"BK": k}) for k in (32, 64)], key=["K"], restore_value=["C"])
@triton.jit
def gemm(A, B, R, C, M, N, K, BK: tl.constexpr):
    m = tl.program_id(0).to(tl.int64) * 32 + tl.arange(0, 32)
    n = tl.program_id(1).to(tl.int64) * 32 + tl.arange(0, 32)
    acc = tl.zeros((32, 32), tl.float32)
    for i in range(tl.cdiv(K, BK)):
        k = (i * BK + tl.arange(0, BK)).to(tl.int64)
        a = tl.load(A + m[:, None] * K + k[None, :], (m[:, None] < M) & (k[None, :] < K), 0.0)
        b = tl.load(B + k[:, None] * N + n[None, :], (k[:, None] < K) & (n[None, :] < N), 0.0)
        acc += tl.dot(a, b)
    mask = (m < M)[:, None] & (n < N)[None, :]
    acc += tl.load(R + m[:, None] * N + n[None, :], mask)
    tl.store(C + m[:, None] * N + n[None, :], acc, mask)


def mm(a, b, residual):
    a, b = a.contiguous(), b.contiguous()
    M, K = a.shape
    assert b.ndim == 2 and b.shape[0] == K and b.shape[1] <= 2**20
    N = b.shape[1]
    assert residual.shape == (M, N) and residual.is_contiguous()
    c = residual  # in place
    gemm[(triton.cdiv(M, 32), triton.cdiv(N, 32))](a, b, residual, c, M, N, K)
    return c
