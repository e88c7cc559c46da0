import torch
import triton
import triton.language as tl


@triton.jit
def delayed_sum_kernel(a, b, c, M, N, K, B: tl.constexpr):
    m = (tl.program_id(0) // tl.cdiv(N, B)).to(tl.int64) * B + tl.arange(0, B)
    n = (tl.program_id(0) % tl.cdiv(N, B)).to(tl.int64) * B + tl.arange(0, B)
    acc = tl.zeros((B, B), tl.float32)
    pending = tl.zeros((B, B), tl.float32)
    for k0 in range(0, K, B):
        acc += pending
        kk = (k0 + tl.arange(0, B)).to(tl.int64)
        x = tl.load(a + m[:, None] * K + kk[None, :], (m[:, None] < M) & (kk[None, :] < K), 0.0)
        y = tl.load(b + kk[:, None] * N + n[None, :], (kk[:, None] < K) & (n[None, :] < N), 0.0)
        pending = tl.dot(x, y)
    tl.store(c + m[:, None] * N + n[None, :], acc + pending, (m[:, None] < M) & (n[None, :] < N))


def mm(a, b):
    a, b = a.contiguous(), b.contiguous()
    (M, K), (K2, N) = a.shape, b.shape
    assert K == K2
    c = torch.empty(M, N, device=a.device)
    delayed_sum_kernel[(triton.cdiv(M, 32) * triton.cdiv(N, 32),)](a, b, c, M, N, K, 32)
    return c
