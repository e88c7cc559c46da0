import torch
import triton
import triton.language as tl


@triton.jit
def _slab(base, first, ld, cols, n_rows, n_cols, ROWS: tl.constexpr):
    r = first + tl.arange(0, ROWS)
    starts = tl.cast(r, tl.int64) * ld
    inside = (r[:, None] < n_rows) & (cols[None, :] < n_cols)
    return tl.load(base + starts[:, None] + cols[None, :], mask=inside, other=0.0)


@triton.jit
def _wgrad(dy, x, dw, tokens, fan_out, fan_in, ld_dy, ld_x, T: tl.constexpr, EDGE: tl.constexpr):
    o = tl.program_id(0) * EDGE + tl.arange(0, EDGE)
    i = tl.program_id(1) * EDGE + tl.arange(0, EDGE)
    g = tl.zeros((EDGE, EDGE), tl.float32)
    for t in tl.range(0, tokens, T, num_stages=3):
        left = _slab(dy, t, ld_dy, o, tokens, fan_out, T)
        right = _slab(x, t, ld_x, i, tokens, fan_in, T)
        g += tl.dot(left.T, right)
    tl.store(
        dw + o[:, None] * fan_in + i[None, :],
        g,
        mask=(o[:, None] < fan_out) & (i[None, :] < fan_in),
    )


def weight_grad(dy, x):
    """dy.T @ x in float32."""
    (tokens, fan_out), (x_tokens, fan_in) = dy.shape, x.shape
    assert tokens == x_tokens and dy.dtype == x.dtype
    assert dy.stride(1) == 1 and x.stride(1) == 1, "features must be adjacent"
    assert fan_out <= 2**15 and fan_in <= 2**15
    dw = torch.empty(fan_out, fan_in, device=x.device, dtype=torch.float32)
    _wgrad[(fan_out + 63) // 64, (fan_in + 63) // 64](
        dy, x, dw, tokens, fan_out, fan_in, dy.stride(0), x.stride(0), T=32, EDGE=64
    )
    return dw
