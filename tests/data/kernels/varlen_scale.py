import torch
import triton
import triton.language as tl


@triton.jit
def varlen_kernel(x, y, cu, D: tl.constexpr, BT: tl.constexpr):
    block, seq = tl.program_id(0), tl.program_id(1)
    bos, eos = tl.load(cu + seq).to(tl.int64), tl.load(cu + seq + 1).to(tl.int64)
    T = eos - bos
    if block * BT >= T:
        return
    t = block * BT + tl.arange(0, BT)
    at = (bos + t)[:, None] * D + tl.arange(0, D)[None, :]
    v = tl.load(x + at, mask=t[:, None] < T)
    tl.store(y + at, v * 2, mask=t[:, None] < T)


def varlen(x, cu, max_len):
    assert x.is_contiguous() and x.ndim == 2 and x.shape[1] == 64 and cu.numel() <= 4096
    assert cu.is_contiguous()
    y = torch.empty_like(x)
    varlen_kernel[(triton.cdiv(max_len, 16), cu.numel() - 1)](x, y, cu, 64, 16)
    return y
