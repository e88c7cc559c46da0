import torch
import triton
import triton.language as tl

FLOOR = tl.constexpr(-3.4028234663852886e38)


@triton.jit
def softmax_rows(Y, X, x_row_stride, width, CHUNK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    X += row * x_row_stride
    Y += row * width
    lane = tl.arange(0, CHUNK)

    peak = tl.full([CHUNK], FLOOR, tl.float32)
    mass = tl.zeros([CHUNK], tl.float32)
    for c in range(tl.cdiv(width, CHUNK)):
        col = c * CHUNK + lane
        x = tl.load(X + col, mask=col < width, other=float("-inf")).to(tl.float32)
        higher = tl.maximum(peak, x)
        mass = mass * tl.exp(peak - higher) + tl.exp(x - higher)
        peak = higher
    top = tl.max(peak, axis=0)
    denom = tl.sum(mass * tl.exp(peak - top), axis=0)

    for start in range(0, width, CHUNK):
        col = start + lane
        x = tl.load(X + col, mask=col < width, other=float("-inf")).to(tl.float32)
        tl.store(Y + col, tl.exp(x - top) / denom, mask=col < width)


def softmax(x):
    assert x.ndim == 2 and x.stride(-1) == 1
    assert x.dtype in (torch.float16, torch.float32)
    height, width = x.shape
    y = torch.empty((height, width), dtype=x.dtype, device=x.device)
    chunk = min(512, triton.next_power_of_2(width))
    softmax_rows[(height,)](y, x, x.stride(0), width, CHUNK=chunk, num_warps=4)
    return y
