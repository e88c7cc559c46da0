import torch
import triton
import triton.language as tl


@triton.jit
def plane_of(M: tl.constexpr, N: tl.constexpr):
    return M * N


@triton.jit
def add_parts(x, y, M: tl.constexpr, N: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    acc = tl.zeros((BLOCK,), tl.float32)
    for part in tl.static_range(4):
        acc += tl.load(x + at + part * plane_of(M, N).to(tl.int64), at < M * N)
    tl.store(y + at, acc, at < M * N)


def total(x):
    S, M, N = x.shape
    assert S == 4
    x = x.contiguous()
    y = x.new_empty(M, N)
    add_parts[(triton.cdiv(M * N, 1024),)](x, y, M, N, BLOCK=1024)
    return y
