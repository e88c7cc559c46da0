import torch
import triton
import triton.language as tl


@triton.jit
def instance_norm_kernel(in_ptr, out_ptr, weight_ptr, bias_ptr, C, L, eps, TILE_L: tl.constexpr):
    n = tl.program_id(0).to(tl.int64)
    c = tl.program_id(1)
    plane = (n * C + c) * L
    num_steps = tl.cdiv(L, TILE_L)

    total = tl.zeros((TILE_L,), dtype=tl.float32)
    squares = tl.zeros((TILE_L,), dtype=tl.float32)
    # every step but the last is whole, and needs no mask
    for step in range(0, num_steps - 1):
        x = tl.load(in_ptr + plane + step * TILE_L + tl.arange(0, TILE_L)).to(tl.float32)
        total += x
        squares += x * x
    tail = (num_steps - 1) * TILE_L + tl.arange(0, TILE_L)
    x = tl.load(in_ptr + plane + tail, mask=tail < L, other=0.0).to(tl.float32)
    mean = tl.sum(total + x) / L
    rstd = tl.math.rsqrt(tl.maximum(tl.sum(squares + x * x) / L - mean * mean, 0.0) + eps)

    w = tl.load(weight_ptr + c)
    b = tl.load(bias_ptr + c)
    for start in range(0, L, TILE_L):
        offsets = start + tl.arange(0, TILE_L)
        v = tl.load(in_ptr + plane + offsets, mask=offsets < L, other=0.0)
        tl.store(out_ptr + plane + offsets, (v - mean) * rstd * w + b, mask=offsets < L)


def instance_norm1d(x, weight, bias, eps=1e-5):
    N, C, L = x.shape
    assert weight.shape == bias.shape == (C,) and C <= 32768
    x = x.contiguous()
    y = torch.empty_like(x)
    instance_norm_kernel[(N, C)](
        x, y, weight.contiguous(), bias.contiguous(), C, L, eps, TILE_L=256
    )
    return y
