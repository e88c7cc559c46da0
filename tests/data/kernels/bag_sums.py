import torch
import triton
import triton.language as tl


@triton.jit
def kernel(W, ids, offs, out, D, BD: tl.constexpr):
    b = tl.program_id(0).to(tl.int64)
    d = tl.program_id(1) * BD + tl.arange(0, BD)
    start = tl.load(offs + b)
    end = tl.load(offs + b + 1)
    acc = tl.zeros((BD,), dtype=tl.float32)
    for i in range(start, end):
        row = tl.load(ids + i)
        acc += tl.load(W + row * D + d, mask=d < D, other=0.0)
    tl.store(out + b * D + d, acc, mask=d < D)


def run(w, ids, offs):
    V, D = w.shape
    (n,) = ids.shape
    (B1,) = offs.shape
    assert B1 >= 2 and D <= 16384 and ids.dtype == torch.int64 and offs.dtype == torch.int64
    out = torch.empty((B1 - 1, D), device=w.device, dtype=torch.float32)
    kernel[(B1 - 1, triton.cdiv(D, 64))](
        w.contiguous(), ids.contiguous(), offs.contiguous(), out, D, 64
    )
    return out
