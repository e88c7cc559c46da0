import torch
import triton
import triton.language as tl


@triton.jit
def _affine_kernel(
    L,
    R,
    Bias,
    Out,
    rows,
    cols,
    inner,
    l_row,
    l_inner,
    r_inner,
    r_col,
    HAS_BIAS: tl.constexpr,
    BR: tl.constexpr,
    BC: tl.constexpr,
    BI: tl.constexpr,
):
    row_blocks = tl.cdiv(rows, BR)
    pid = tl.program_id(0).to(tl.int64)
    r = (pid % row_blocks) * BR + tl.arange(0, BR)
    c = (pid // row_blocks) * BC + tl.arange(0, BC)
    r_in, c_in = r < rows, c < cols
    out = tl.zeros((BR, BC), dtype=tl.float32)
    for j in range(tl.cdiv(inner, BI)):
        i = j * BI + tl.arange(0, BI).to(tl.int64)
        i_in = i < inner
        left = tl.load(
            L + r[:, None] * l_row + i[None, :] * l_inner,
            mask=r_in[:, None] & i_in[None, :],
            other=0.0,
        )
        right = tl.load(
            R + i[:, None] * r_inner + c[None, :] * r_col,
            mask=i_in[:, None] & c_in[None, :],
            other=0.0,
        )
        out += tl.dot(left, right)
    if HAS_BIAS:
        out += tl.load(Bias + c, mask=c_in, other=0.0).to(tl.float32)[None, :]
    tl.store(
        Out + r[:, None] * cols + c[None, :],
        out.to(Out.dtype.element_ty),
        mask=r_in[:, None] & c_in[None, :],
    )


class FrozenLinear(torch.autograd.Function):
    """A linear layer whose weight and bias are not trained."""

    @staticmethod
    def forward(ctx, x, weight, bias):
        assert x.dim() == 2 and weight.dim() == 2 and bias.dim() == 1
        assert x.dtype == weight.dtype == bias.dtype == torch.float16
        assert x.is_contiguous() and weight.is_contiguous() and bias.is_contiguous()
        batch, fan_in = x.shape
        fan_out = weight.shape[0]
        assert weight.shape[1] == fan_in and bias.shape[0] == fan_out
        y = x.new_empty((batch, fan_out))
        grid = (triton.cdiv(batch, 32) * triton.cdiv(fan_out, 64),)
        _affine_kernel[grid](
            x,
            weight,
            bias,
            y,
            batch,
            fan_out,
            fan_in,
            fan_in,
            1,
            1,
            fan_in,
            HAS_BIAS=True,
            BR=32,
            BC=64,
            BI=32,
        )
        ctx.save_for_backward(weight)
        return y

    @staticmethod
    def backward(ctx, dy):
        (weight,) = ctx.saved_tensors
        assert dy.dim() == 2 and weight.dim() == 2 and weight.is_contiguous()
        dy = dy.contiguous()
        batch, fan_out = dy.shape
        fan_in = weight.shape[1]
        assert weight.shape[0] == fan_out
        dx = dy.new_empty((batch, fan_in))
        grid = (triton.cdiv(batch, 32) * triton.cdiv(fan_in, 64),)
        _affine_kernel[grid](
            dy,
            weight,
            None,
            dx,
            batch,
            fan_in,
            fan_out,
            fan_out,
            1,
            fan_in,
            1,
            HAS_BIAS=False,
            BR=32,
            BC=64,
            BI=32,
        )
        return dx, None, None


frozen_linear = FrozenLinear.apply
