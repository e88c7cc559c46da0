import torch
import triton
import triton.language as tl


@triton.jit
def states(k, v, h, T, C, D: tl.constexpr, B: tl.constexpr):
    c = tl.program_id(0).to(tl.int64)
    d = tl.arange(0, D)
    acc = tl.zeros((D, D), tl.float32)
    for j in range(c + 1, C):
        t = j * B + tl.arange(0, B)
        a = tl.load(k + t[None, :] * D + d[:, None], t[None, :] < T, 0.0)
        b = tl.load(v + t[:, None] * D + d[None, :], t[:, None] < T, 0.0)
        acc += tl.dot(a, b)
    tl.store(h + (c * D + d[:, None]) * D + d[None, :], acc)


def run(k, v):
    T, D = k.shape
    assert v.shape == k.shape and D == 16
    C = triton.cdiv(T, 16)
    h = k.new_empty(C, D, D)
    states[(C,)](k.contiguous(), v.contiguous(), h, T, C, D, 16)
    return h
