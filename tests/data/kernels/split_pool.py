import torch
import triton
import triton.language as tl


@triton.jit
def pool(X, Lens, Out, T, D, SPLITS: tl.constexpr, BT: tl.constexpr):
    b, part = tl.program_id(0).to(tl.int64), tl.program_id(1)
    d = tl.arange(0, 64)
    length = tl.load(Lens + b)
    acc = tl.zeros((64,), tl.float32)
    for start in range(part * BT, length, SPLITS * BT):
        t = start + tl.arange(0, BT)
        x = tl.load(
            X + (b * T + t[:, None]) * D + d[None, :], (t[:, None] < length) & (d[None, :] < D), 0.0
        )
        acc += tl.sum(x, axis=0)
    tl.store(Out + (b * SPLITS + part) * D + d, acc, d < D)


def pooled(x, lens):
    x, lens = x.contiguous(), lens.contiguous()
    B, T, D = x.shape
    assert lens.shape == (B,) and D <= 64
    out = torch.empty((B, 4, D), device=x.device, dtype=torch.float32)
    pool[(B, 4)](x, lens, out, T, D, SPLITS=4, BT=16)
    return out.sum(1)
