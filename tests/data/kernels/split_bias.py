import torch
import triton
import triton.language as tl


@triton.autotune(
    [triton.Config({"BK": 16}), triton.Config({"BK": 32})], key=["K"], reset_to_zero=["c"]
)
@triton.jit
def split_kernel(a, b, bias, c, M, N, K, B: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0).to(tl.int64) * B + tl.arange(0, B)
    n = tl.program_id(1).to(tl.int64) * B + tl.arange(0, B)
    part = tl.program_id(2)
    acc = tl.zeros((B, B), tl.float32)
    for first in range(part * BK, K, 4 * BK):
        k = first + tl.arange(0, BK).to(tl.int64)
        x = tl.load(a + m[:, None] * K + k[None, :], (m[:, None] < M) & (k[None, :] < K), 0.0)
        y = tl.load(b + k[:, None] * N + n[None, :], (k[:, None] < K) & (n[None, :] < N), 0.0)
        acc += tl.dot(x, y)
    if part == 0:
        acc += tl.load(bias + n, n < N)[None, :]
    out, inside = c + m[:, None] * N + n[None, :], (m[:, None] < M) & (n[None, :] < N)
    tl.atomic_add(out, acc, inside)


def linear(a, b, bias):
    (M, K), N = a.shape, b.shape[1]
    assert b.shape == (K, N) and bias.shape == (N,) and N <= 2**20
    a, b, bias = a.contiguous(), b.contiguous(), bias.contiguous()
    c = torch.zeros(M, N, device=a.device)
    split_kernel[(triton.cdiv(M, 32), triton.cdiv(N, 32), 4)](a, b, bias, c, M, N, K, 32)
    return c
