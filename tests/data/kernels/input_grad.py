import torch
import triton
import triton.language as tl


@triton.jit
def dgrad_kernel(
    dy_ptr,
    w_ptr,
    dx_ptr,
    batch,
    d_in,
    d_out,
    dx_stride,
    TB: tl.constexpr,
    TI: tl.constexpr,
    TO: tl.constexpr,
):
    b = (tl.program_id(0) * TB + tl.arange(0, TB)).to(tl.int64)
    i = tl.program_id(1) * TI + tl.arange(0, TI)
    dx = tl.zeros((TB, TI), dtype=tl.float32)
    for chunk in range(tl.cdiv(d_out, TO)):
        o = (chunk * TO + tl.arange(0, TO)).to(tl.int64)
        dy = tl.load(
            dy_ptr + b[:, None] * d_out + o[None, :],
            mask=(b[:, None] < batch) & (o[None, :] < d_out),
            other=0.0,
        )
        w = tl.load(
            w_ptr + o[:, None] * d_in + i[None, :],
            mask=(o[:, None] < d_out) & (i[None, :] < d_in),
            other=0.0,
        )
        dx += tl.dot(dy, w)
    tl.store(
        dx_ptr + b[:, None] * dx_stride + i[None, :],
        dx,
        mask=(b[:, None] < batch) & (i[None, :] < d_in),
    )


def input_grad(dy, weight):
    """The gradient of F.linear(x, weight) with respect to x."""
    d_out, d_in = weight.shape
    assert dy.dim() == 2 and dy.shape[1] == d_out and dy.dtype == weight.dtype
    assert d_in <= 64 * 65535
    dy, weight = dy.contiguous(), weight.contiguous()
    batch = dy.shape[0]
    dx = dy.new_empty((batch, d_in))
    dgrad_kernel[(-(-batch // 32), -(-d_in // 64))](
        dy, weight, dx, batch, d_in, d_out, dx.stride(0), TB=32, TI=64, TO=32
    )
    return dx
