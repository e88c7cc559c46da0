import torch
import triton
import triton.language as tl


@triton.jit
def scale_groups_kernel(x, w, y, groups, size, WIDTH: tl.constexpr):
    pid, i = tl.program_id(0).to(tl.int64), tl.arange(0, WIDTH)
    values = tl.load(x + pid * size + i, i < size, 0.0)
    weights = tl.load(w + pid % groups * size + i, i < size)
    tl.store(y + pid * size + i, values / tl.sum(values) * weights, i < size)


def scale_groups(x, w, groups):
    B, C = x.shape
    assert groups >= 1 and C % groups == 0 and w.shape == (C,)
    size = C // groups
    assert size <= 128 and B * groups < 2**31
    y = x.new_empty(B, C)
    width = triton.next_power_of_2(size)
    scale_groups_kernel[(B * groups,)](x.contiguous(), w.contiguous(), y, groups, size, width)
    return y
