import torch
import triton
import triton.language as tl


@triton.jit
def score_kernel(q, k, lengths, out, H, KV, T, D: tl.constexpr, BLOCK: tl.constexpr):
    b, h = tl.program_id(0).to(tl.int64), tl.program_id(1)
    d = tl.arange(0, D)
    query = tl.load(q + (b * H + h) * D + d)
    keys = k + (b * KV + h // (H // KV)) * T * D
    length = tl.load(lengths + b)
    total = tl.zeros((BLOCK,), tl.float32)
    for first in range(0, length, BLOCK):
        t = first + tl.arange(0, BLOCK).to(tl.int64)
        key = tl.load(keys + t[:, None] * D + d[None, :], t[:, None] < length, 0.0)
        total += tl.sum(key * query[None, :], 1)
    tl.store(out + b * H + h, tl.sum(total))


def total_score(q, k, lengths):
    B, KV, T, D = k.shape
    H = q.shape[1]
    assert q.shape == (B, H, D) and lengths.shape == (B,) and D == 32 and H % KV == 0 and H <= 256
    out = q.new_empty(B, H)
    score_kernel[(B, H)](q.contiguous(), k.contiguous(), lengths.contiguous(), out, H, KV, T, D, 16)
    return out
