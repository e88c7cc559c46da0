import torch
import triton
import triton.language as tl


@triton.jit
def cumsum_offsets_kernel(x, out, offsets, D, BT: tl.constexpr, BD: tl.constexpr):
    s = tl.program_id(0)
    first, last = tl.load(offsets + s), tl.load(offsets + s + 1)
    d = tl.program_id(1) * BD + tl.arange(0, BD)
    total = tl.zeros((BD,), tl.float32)
    for i in range(tl.cdiv(last - first, BT)):
        t = first + i * BT + tl.arange(0, BT)
        total += tl.sum(
            tl.load(
                x + t[:, None].to(tl.int64) * D + d[None, :],
                (t[:, None] < last) & (d[None, :] < D),
                0.0,
            ),
            0,
        )
    tl.store(out + s.to(tl.int64) * D + d, total, d < D)


def segments(x, lengths):
    x = x.contiguous()
    T, D = x.shape
    (S,) = lengths.shape
    assert D < 2**20
    offsets = torch.zeros(S + 1, dtype=torch.int32, device=x.device)
    offsets[1:] = lengths.cumsum(0)
    out = torch.empty(S, D, device=x.device)
    cumsum_offsets_kernel[(S, triton.cdiv(D, 32))](x, out, offsets, D, 16, 32)
    return out
