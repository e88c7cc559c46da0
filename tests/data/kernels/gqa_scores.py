import torch
import triton
import triton.language as tl


@triton.jit
def gqa_scores_kernel(q, key, s, HQ, HK, M, N, B: tl.constexpr):
    h = tl.program_id(2).to(tl.int64)
    hk = h // (HQ // HK)
    m = tl.program_id(0) * B + tl.arange(0, B)
    n = tl.program_id(1) * B + tl.arange(0, B)
    d = tl.arange(0, 32)
    x = tl.load(q + (h * M + m[:, None]) * 32 + d[None, :], m[:, None] < M, 0.0)
    y = tl.load(key + (hk * N + n[None, :]) * 32 + d[:, None], n[None, :] < N, 0.0)
    tl.store(
        s + (h * M + m[:, None]) * N + n[None, :], tl.dot(x, y), (m[:, None] < M) & (n[None, :] < N)
    )


def scores(q, key):
    (HQ, M, D), (HK, N, D2) = q.shape, key.shape
    assert D == D2 == 32 and HQ % HK == 0 and HQ <= 256 and N <= 2**20
    s = torch.empty(HQ, M, N, device=q.device)
    gqa_scores_kernel[(triton.cdiv(M, 32), triton.cdiv(N, 32), HQ)](
        q.contiguous(), key.contiguous(), s, HQ, HK, M, N, 32
    )
    return s
