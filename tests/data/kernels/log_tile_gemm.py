import torch
import triton
import triton.language as tl


@triton.jit
def log_tile_gemm_kernel(a, b, c, M, N, K, B: tl.constexpr, LOG: tl.constexpr):
    x, y = tl.program_id(0), tl.program_id(1)
    i = x >> LOG
    j = (y << LOG) + (x & ((1 << LOG) - 1))
    if (i >= tl.cdiv(M, B)) | (j >= tl.cdiv(N, B)):
        return
    m, n = i.to(tl.int64) * B + tl.arange(0, B), j.to(tl.int64) * B + tl.arange(0, B)
    acc = tl.zeros((B, B), tl.float32)
    k0 = 0
    while k0 < K:
        kk = (k0 + tl.arange(0, B)).to(tl.int64)
        acc += tl.dot(
            tl.load(a + (m % M)[:, None] * K + kk[None, :], kk[None, :] < K, 0.0),
            tl.load(b + kk[:, None] * N + (n % N)[None, :], kk[:, None] < K, 0.0),
        )
        k0 += B
    tl.store(c + m[:, None] * N + n[None, :], acc, (m[:, None] < M) & (n[None, :] < N))


def mm(a, b):
    a, b = a.contiguous(), b.contiguous()
    (M, K), (K2, N) = a.shape, b.shape
    assert K == K2 and N <= 2**20
    c = torch.empty(M, N, device=a.device)
    gm, gn = triton.cdiv(M, 32), triton.cdiv(N, 32)
    log = 2 if gn >= 3 else 1 if gn >= 2 else 0
    log_tile_gemm_kernel[(gm << log, (gn + (1 << log) - 1) >> log)](a, b, c, M, N, K, 32, log)
    return c
