import torch
import triton
import triton.language as tl


@triton.jit
def decode(Q, K, V, O, L, Lens, S, SPLITS: tl.constexpr, BN: tl.constexpr):
    b, part = tl.program_id(0).to(tl.int64), tl.program_id(1)
    h, d = tl.arange(0, 16), tl.arange(0, 32)
    q = tl.load(Q + (b * 16 + h[:, None]) * 32 + d[None, :])
    length = tl.load(Lens + b).to(tl.int64)
    chunk = tl.cdiv(length, SPLITS)
    lo = part * chunk
    hi = tl.minimum(lo + chunk, length)
    top = tl.full((16,), float("-inf"), tl.float32)
    total = tl.zeros((16,), tl.float32)
    acc = tl.zeros((16, 32), tl.float32)
    for start in range(lo, hi, BN):
        n = start + tl.arange(0, BN)
        live = (n < lo + chunk) & (n < length)
        k = tl.load(K + (b * S + n[None, :]) * 32 + d[:, None], live[None, :], 0.0)
        v = tl.load(V + (b * S + n[:, None]) * 32 + d[None, :], live[:, None], 0.0)
        s = tl.where(live[None, :], tl.dot(q, k), float("-inf"))
        new = tl.maximum(top, tl.max(s, 1))
        p, fix = tl.exp(s - new[:, None]), tl.exp(top - new)
        total = total * fix + tl.sum(p, 1)
        acc = acc * fix[:, None] + tl.dot(p.to(v.dtype), v)
        top = new
    row = (b * SPLITS + part) * 16 + h
    tl.store(O + row[:, None] * 32 + d[None, :], acc / tl.maximum(total, 1e-30)[:, None])
    tl.store(L + row, top + tl.log(total))


def attend(q, k, v, lens):
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    B, S, _ = k.shape
    assert q.shape == (B, 16, 32) and k.shape == v.shape == (B, S, 32)
    assert lens.shape == (B,) and lens.is_contiguous()
    o = torch.empty((B, 4, 16, 32), device=q.device, dtype=torch.float32)
    lse = torch.empty((B, 4, 16), device=q.device, dtype=torch.float32)
    decode[(B, 4)](q, k, v, o, lse, lens, S, SPLITS=4, BN=16)
    return (o * lse.softmax(1)[..., None]).sum(1)
