import torch
import triton
import triton.language as tl


@triton.jit
def pick_kernel(x, ref, out, N, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    v = tl.load(x + row.to(tl.int64) * N + cols, mask=cols < N, other=float("-inf"))
    at = row.to(tl.int64) * N + tl.argmax(v, axis=0)
    tl.store(out + row, tl.load(ref + at))


def pick(x, ref):
    assert x.shape == ref.shape
    x, ref = x.contiguous(), ref.contiguous()
    M, N = x.shape
    out = ref.new_empty(M)
    pick_kernel[(M,)](x, ref, out, N, BLOCK=triton.next_power_of_2(N))
    return out
