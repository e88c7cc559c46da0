import torch
import triton
import triton.language as tl


@triton.jit
def kernel(src, dst, ids, D, BD: tl.constexpr):
    b = tl.program_id(0).to(tl.int64)
    d = tl.program_id(1) * BD + tl.arange(0, BD)
    row = tl.load(ids + b)
    tl.store(dst + b * D + d, tl.load(src + row * D + d, mask=d < D), mask=d < D)


def run(state, beams):
    B, D = state.shape
    assert (
        beams.shape == (B,) and beams.dtype == torch.int64 and D <= 16384 and state.is_contiguous()
    )
    out = torch.empty_like(state)
    kernel[(B, triton.cdiv(D, 64))](state, out, beams.contiguous(), D, 64)
    return out
