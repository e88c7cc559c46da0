import torch
import triton
import triton.language as tl


@triton.jit
def split_kernel(a, b, c, M, N, K, chunk, B: tl.constexpr):
    part = tl.program_id(1)
    tile = tl.program_id(0).to(tl.int64)
    i = tile // tl.cdiv(N, B) * B + tl.arange(0, B)
    j = tile % tl.cdiv(N, B) * B + tl.arange(0, B)
    lo = part * chunk
    hi = tl.minimum(lo + chunk, K)
    acc = tl.zeros((B, B), tl.float32)
    for k0 in range(lo, hi, B):
        k = (k0 + tl.arange(0, B)).to(tl.int64)
        ok = k < hi
        acc += tl.dot(
            tl.load(a + i[:, None] * K + k[None, :], (i < M)[:, None] & ok[None, :], 0.0),
            tl.load(b + k[:, None] * N + j[None, :], ok[:, None] & (j < N)[None, :], 0.0),
        )
    tl.atomic_add(c + i[:, None] * N + j[None, :], acc, mask=(i < M)[:, None] & (j < N)[None, :])


def splitk(a, b):
    a, b = a.contiguous(), b.contiguous()
    M, K = a.shape
    assert b.dim() == 2 and b.shape[0] == K
    N = b.shape[1]
    c = torch.zeros((M, N), dtype=torch.float32, device=a.device)
    splits = 4
    split_kernel[(triton.cdiv(M, 32) * triton.cdiv(N, 32), splits)](
        a, b, c, M, N, K, triton.cdiv(K, splits), B=32
    )
    return c
