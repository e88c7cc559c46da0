import torch
import triton
import triton.language as tl


@triton.jit
def turn_pairs_kernel(x, angles, y, T, start, HALF: tl.constexpr):
    row, pair = tl.program_id(0).to(tl.int64), tl.arange(0, HALF)
    table = angles + (start + row % T) * 2 * HALF + pair
    cos, sin = tl.load(table), tl.load(table + HALF)
    at = row * 2 * HALF + 2 * pair
    a, b = tl.load(x + at), tl.load(x + at + 1)
    tl.store(y + at, a * cos - b * sin)
    tl.store(y + at + 1, b * cos + a * sin)


def turn_pairs(x, angles, start):
    (B, T, D), (longest, width) = x.shape, angles.shape
    assert D in (64, 128) and width == D and B * T < 2**31
    assert start >= 0 and start + T <= longest
    y = x.new_empty(B, T, D)
    turn_pairs_kernel[(B * T,)](x.contiguous(), angles.contiguous(), y, T, start, HALF=D // 2)
    return y
