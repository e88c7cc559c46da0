import torch
import triton
import triton.language as tl


@triton.jit
def swiglu_gemm_kernel(x, w, y, M, N, K, B: tl.constexpr):
    m = (tl.program_id(0) // tl.cdiv(N, B) * B + tl.arange(0, B)).to(tl.int64)
    n = (tl.program_id(0) % tl.cdiv(N, B) * B + tl.arange(0, B)).to(tl.int64)
    gate = tl.zeros((B, B), tl.float32)
    up = tl.zeros((B, B), tl.float32)
    for k0 in range(0, K, B):
        kk = (k0 + tl.arange(0, B)).to(tl.int64)
        v = tl.load(x + m[:, None] * K + kk[None, :], (m[:, None] < M) & (kk[None, :] < K), 0.0)
        ok = (kk[:, None] < K) & (n[None, :] < N)
        gate += tl.dot(v, tl.load(w + kk[:, None] * 2 * N + n[None, :], ok, 0.0))
        up = up + tl.dot(v, tl.load(w + kk[:, None] * 2 * N + N + n[None, :], ok, 0.0))
    tl.store(
        y + m[:, None] * N + n[None, :],
        gate * tl.sigmoid(gate) * up,
        (m[:, None] < M) & (n[None, :] < N),
    )


def mlp(x, w):
    x, w = x.contiguous(), w.contiguous()
    (M, K), (K2, N2) = x.shape, w.shape
    assert K == K2 and N2 % 2 == 0
    y = torch.empty(M, N2 // 2, device=x.device)
    swiglu_gemm_kernel[(triton.cdiv(M, 32) * triton.cdiv(N2 // 2, 32),)](x, w, y, M, N2 // 2, K, 32)
    return y
