import torch
import triton
import triton.language as tl


@triton.jit
def _load_complex(ptr, offsets, mask):
    return tl.load(ptr + 2 * offsets, mask=mask, other=0.0), tl.load(
        ptr + 2 * offsets + 1, mask=mask, other=0.0
    )


@triton.jit
def cgemm_kernel(
    A, B, C, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr
):
    pid = tl.program_id(0).to(tl.int64)
    grid_n = tl.cdiv(N, BLOCK_N)
    rows = (pid // grid_n * BLOCK_M + tl.arange(0, BLOCK_M))[:, None]
    cols = (pid % grid_n * BLOCK_N + tl.arange(0, BLOCK_N))[None, :]

    real = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    imag = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        ks = k + tl.arange(0, BLOCK_K).to(tl.int64)
        a_re, a_im = _load_complex(A, rows * K + ks[None, :], (rows < M) & (ks[None, :] < K))
        b_re, b_im = _load_complex(B, ks[:, None] * N + cols, (ks[:, None] < K) & (cols < N))
        real += tl.dot(a_re, b_re) - tl.dot(a_im, b_im)
        imag += tl.dot(a_re, b_im) + tl.dot(a_im, b_re)

    out = C + 2 * (rows * N + cols)
    mask = (rows < M) & (cols < N)
    tl.store(out, real, mask=mask)
    tl.store(out + 1, imag, mask=mask)


def complex_matmul(a, b):
    """The operands are real views: the last axis holds the real and imaginary parts."""
    M, K, _ = a.shape
    N = b.shape[1]
    assert a.shape[2] == 2 and b.shape == (K, N, 2)
    a, b = a.contiguous(), b.contiguous()
    c = torch.empty((M, N, 2), device=a.device, dtype=a.dtype)
    cgemm_kernel[(triton.cdiv(M, 32) * triton.cdiv(N, 64),)](
        a, b, c, M, N, K, BLOCK_M=32, BLOCK_N=64, BLOCK_K=32
    )
    return c
