import torch
import triton
import triton.language as tl


@triton.jit
def moe(a, b, bias, w, c, ids, experts, padded, N, K, slots, TOP: tl.constexpr, B: tl.constexpr):
    block = tl.program_id(0).to(tl.int64)
    if block * B >= tl.load(padded):
        return
    at = block * B + tl.arange(0, B)
    token = tl.load(ids + at).to(tl.int64)
    live = token < slots
    e = tl.load(experts + block).to(tl.int64)
    n = tl.program_id(1) * B + tl.arange(0, B)
    acc = tl.zeros((B, B), tl.float32)
    for k0 in range(0, K, B):
        k = k0 + tl.arange(0, B)
        x = tl.load(
            a + token[:, None] // TOP * K + k[None, :], live[:, None] & (k[None, :] < K), 0.0
        )
        y = tl.load(
            b + (e * K + k[:, None]) * N + n[None, :], (k[:, None] < K) & (n[None, :] < N), 0.0
        )
        acc += tl.dot(x, y)
    acc += tl.load(bias + e * N + n, n < N, 0.0)[None, :]
    acc *= tl.load(w + token, live, 0.0)[:, None]
    tl.store(c + token[:, None] * N + n[None, :], acc, live[:, None] & (n[None, :] < N))


def run(a, b, bias, w, ids, experts, padded):
    M, K = a.shape
    E, _, N = b.shape
    assert b.shape == (E, K, N) and bias.shape == (E, N) and w.shape == (M * 2,) and N <= 2**16
    (blocks,) = experts.shape
    assert ids.shape == (blocks * 16,) and padded.shape == (1,)
    a, b, bias, w = a.contiguous(), b.contiguous(), bias.contiguous(), w.contiguous()
    ids, experts = ids.contiguous(), experts.contiguous()
    c = a.new_empty(M * 2, N)
    moe[(blocks, triton.cdiv(N, 16))](a, b, bias, w, c, ids, experts, padded, N, K, M * 2, 2, 16)
    return c
