import torch
import triton
import triton.language as tl


@triton.jit
def attend(Q, K, V, O, cu, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    block, seq = tl.program_id(0), tl.program_id(1)
    bos = tl.load(cu + seq)
    T = tl.load(cu + seq + 1) - bos
    if block * BM >= T:
        return
    m, d = block * BM + tl.arange(0, BM), tl.arange(0, D)
    q = tl.load(Q + (bos + m[:, None]) * D + d[None, :], m[:, None] < T, 0.0)
    acc = tl.zeros((BM, D), tl.float32)
    for start in range(0, tl.minimum((block + 1) * BM, T), BN):
        n = start + tl.arange(0, BN)
        k = tl.load(K + (bos + n[:, None]) * D + d[None, :], n[:, None] < T, 0.0)
        v = tl.load(V + (bos + n[:, None]) * D + d[None, :], n[:, None] < T, 0.0)
        s = tl.where(n[None, :] <= m[:, None], tl.dot(q, tl.trans(k)), 0.0)
        acc += tl.dot(s.to(v.dtype), v)
    tl.store(O + (bos + m[:, None]) * D + d[None, :], acc, m[:, None] < T)


def run(q, k, v, cu, max_len):
    total, D = q.shape
    assert k.shape == v.shape == q.shape and D == 16 and max_len <= 2**20
    assert cu.ndim == 1 and cu.dtype == torch.int64 and cu.numel() <= 4096
    q, k, v, cu = q.contiguous(), k.contiguous(), v.contiguous(), cu.contiguous()
    o = torch.empty_like(q)
    attend[(triton.cdiv(max_len, 32), cu.numel() - 1)](q, k, v, o, cu, D, 32, 16)
    return o
