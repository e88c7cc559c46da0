import torch
import triton
import triton.language as tl


@triton.jit
def combine(y, w, pos, out, N, TOP: tl.constexpr, B: tl.constexpr):
    t = tl.program_id(0).to(tl.int64)
    n = tl.program_id(1) * B + tl.arange(0, B)
    acc = tl.zeros((B,), tl.float32)
    for j in range(TOP):
        row = tl.load(pos + t * TOP + j)
        if row >= 0:
            acc += tl.load(y + row.to(tl.int64) * N + n, n < N, 0.0) * tl.load(w + t * TOP + j)
    tl.store(out + t * N + n, acc, n < N)


def run(y, w, pos):
    T, top = pos.shape
    _, N = y.shape
    assert w.shape == pos.shape and pos.dtype == torch.int32 and N <= 2**16 and top <= 16
    out = y.new_empty(T, N)
    combine[(T, triton.cdiv(N, 16))](
        y.contiguous(), w.contiguous(), pos.contiguous(), out, N, top, 16
    )
    return out
