import torch
import triton
import triton.language as tl


@triton.jit
def decode_kernel(Q, K, V, O, T, W, D: tl.constexpr, BN: tl.constexpr):
    b = tl.program_id(0).to(tl.int64)
    d = tl.arange(0, D)
    q = tl.load(Q + b * D + d).to(tl.float32)
    first = tl.maximum(T - W, 0)
    m, l, acc = float("-inf"), 0.0, tl.zeros([D], tl.float32)
    for start in range(first // BN * BN, T, BN):
        n = start + tl.arange(0, BN)
        live = (n >= first) & (n < T)
        k = tl.load(K + (b * T + n[:, None]) * D + d[None, :], live[:, None], 0.0)
        v = tl.load(V + (b * T + n[:, None]) * D + d[None, :], live[:, None], 0.0)
        s = tl.sum(q[None, :] * k, axis=1)
        s = tl.where(live, s, float("-inf"))
        top = tl.maximum(m, tl.max(s, axis=0))
        p, alpha = tl.exp(s - top), tl.exp(m - top)
        l = l * alpha + tl.sum(p, axis=0)
        acc = acc * alpha + tl.sum(p[:, None] * v, axis=0)
        m = top
    tl.store(O + b * D + d, acc / l)


def decode(q, k, v, window):
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    B, T, D = k.shape
    assert q.shape == (B, D) and v.shape == k.shape and D == 16
    o = torch.empty_like(q)
    decode_kernel[(B,)](q, k, v, o, T, window, D=D, BN=16)
    return o
