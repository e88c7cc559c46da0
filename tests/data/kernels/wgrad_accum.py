import torch
import triton
import triton.language as tl


@triton.jit
def _wgrad(
    DY,
    X,
    G,
    tokens,
    d_out,
    d_in,
    dy_st,
    dy_so,
    x_st,
    x_si,
    TO: tl.constexpr,
    TI: tl.constexpr,
    TT: tl.constexpr,
):
    block = tl.program_id(0).to(tl.int64)
    blocks_in = tl.cdiv(d_in, TI)
    o = (block // blocks_in) * TO + tl.arange(0, TO)
    i = (block % blocks_in) * TI + tl.arange(0, TI)
    o_ld = o % d_out
    i_ld = i % d_in

    g = tl.zeros([TO, TI], tl.float32)
    for t0 in range(0, tokens, TT):
        t = (t0 + tl.arange(0, TT)).to(tl.int64)
        live = (t < tokens)[:, None]
        dy = tl.load(DY + t[:, None] * dy_st + o_ld[None, :] * dy_so, live, 0.0)
        x = tl.load(X + t[:, None] * x_st + i_ld[None, :] * x_si, live, 0.0)
        g += tl.dot(tl.trans(dy), x)

    r, c = o[:, None], i[None, :]
    tl.atomic_add(G + r * d_in + c, g, mask=(r < d_out) & (c < d_in), sem="relaxed")


def accumulate_weight_grad(grad_output, inputs, main_grad):
    """main_grad += grad_output.T @ inputs, with the sum kept in fp32."""
    assert grad_output.dim() == inputs.dim() == main_grad.dim() == 2
    tokens, d_out = grad_output.shape
    d_in = inputs.size(1)
    assert inputs.size(0) == tokens
    assert main_grad.shape == (d_out, d_in) and main_grad.is_contiguous()
    assert grad_output.dtype == inputs.dtype == torch.float16 and main_grad.dtype == torch.float32
    blocks = triton.cdiv(d_out, 64) * triton.cdiv(d_in, 32)
    _wgrad[(blocks,)](
        grad_output,
        inputs,
        main_grad,
        tokens,
        d_out,
        d_in,
        *grad_output.stride(),
        *inputs.stride(),
        TO=64,
        TI=32,
        TT=32,
    )
    return main_grad
