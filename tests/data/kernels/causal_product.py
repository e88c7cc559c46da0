import torch
import triton
import triton.language as tl


@triton.jit
def causal_product_kernel(Q, K, V, O, L, BQ: tl.constexpr, BK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BQ + tl.arange(0, BQ)
    d = tl.arange(0, 32)
    q = tl.load(Q + i[:, None] * 32 + d[None, :], i[:, None] < L, 0.0)
    acc = tl.zeros((BQ, 32), tl.float32)
    for j0 in range(0, (tl.program_id(0) + 1) * BQ, BK):
        j = (j0 + tl.arange(0, BK)).to(tl.int64)
        keys = tl.load(K + j[None, :] * 32 + d[:, None], j[None, :] < L, 0.0)
        s = tl.where(j[None, :] <= i[:, None], tl.dot(q, keys), 0.0)
        acc += tl.dot(
            s.to(tl.float16), tl.load(V + j[:, None] * 32 + d[None, :], j[:, None] < L, 0.0)
        )
    tl.store(O + i[:, None] * 32 + d[None, :], acc, i[:, None] < L)


def attend(q, key, v):
    L, D = q.shape
    assert D == 32 and q.shape == key.shape == v.shape
    o = torch.empty(L, D, device=q.device)
    causal_product_kernel[(triton.cdiv(L, 32),)](
        q.contiguous(), key.contiguous(), v.contiguous(), o, L, 32, 16
    )
    return o
