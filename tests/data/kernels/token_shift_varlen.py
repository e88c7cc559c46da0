import torch
import triton
import triton.language as tl


@triton.jit
def shift_kernel(x, y, cu, D: tl.constexpr, BT: tl.constexpr):
    block, seq = tl.program_id(0), tl.program_id(1)
    bos, eos = tl.load(cu + seq).to(tl.int64), tl.load(cu + seq + 1).to(tl.int64)
    t = (block * BT + tl.arange(0, BT))[:, None]
    at = (bos + t) * D + tl.arange(0, D)[None, :]
    now = tl.load(x + at, mask=t < eos - bos, other=0.0)
    before = tl.load(x + at - D, mask=(t < eos - bos) & (t > 0), other=0.0)
    tl.store(y + at, before - now, mask=t < eos - bos)


def token_shift(x, cu, max_len):
    assert x.is_contiguous() and x.ndim == 2 and x.shape[1] == 16 and cu.numel() <= 4096
    assert cu.is_contiguous() and max_len <= 2**20
    y = torch.empty_like(x)
    shift_kernel[(triton.cdiv(max_len, 16), cu.numel() - 1)](x, y, cu, 16, 16)
    return y
