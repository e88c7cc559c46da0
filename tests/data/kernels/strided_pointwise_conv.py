import torch
import triton
import triton.language as tl


@triton.jit
def downsample_conv_kernel(
    x_ptr,
    w_ptr,
    y_ptr,
    pixels,
    H,
    W,
    OH,
    OW,
    C,
    F,
    STRIDE: tl.constexpr,
    BLOCK_P: tl.constexpr,
    BLOCK_F: tl.constexpr,
    BLOCK_C: tl.constexpr,
):
    p = tl.program_id(0).to(tl.int64) * BLOCK_P + tl.arange(0, BLOCK_P)
    f = tl.program_id(1) * BLOCK_F + tl.arange(0, BLOCK_F)
    ow = p % OW
    oh = p // OW % OH
    n = p // OW // OH
    x_rows = x_ptr + ((n * H + oh * STRIDE) * W + ow * STRIDE) * C
    acc = tl.zeros((BLOCK_P, BLOCK_F), dtype=tl.float32)
    for c0 in range(0, C, BLOCK_C):
        c = c0 + tl.arange(0, BLOCK_C)
        x = tl.load(
            x_rows[:, None] + c[None, :], mask=(p < pixels)[:, None] & (c < C)[None, :], other=0.0
        )
        w = tl.load(
            w_ptr + f[None, :] * C + c[:, None], mask=(f < F)[None, :] & (c < C)[:, None], other=0.0
        )
        acc += tl.dot(x, w)
    tl.store(
        y_ptr + p[:, None] * F + f[None, :], acc, mask=(p < pixels)[:, None] & (f < F)[None, :]
    )


def shortcut_conv_nhwc(x, weight, stride=2):
    batch, height, width, channels = x.shape
    filters = weight.shape[0]
    assert (
        weight.shape == (filters, channels) and stride in (1, 2) and max(filters, channels) <= 8192
    )
    out_h, out_w = (height - 1) // stride + 1, (width - 1) // stride + 1
    y = x.new_empty(batch, out_h, out_w, filters)
    pixels = batch * out_h * out_w
    downsample_conv_kernel[(triton.cdiv(pixels, 64), triton.cdiv(filters, 32))](
        x.contiguous(),
        weight.contiguous(),
        y,
        pixels,
        height,
        width,
        out_h,
        out_w,
        channels,
        filters,
        stride,
        64,
        32,
        32,
    )
    return y
