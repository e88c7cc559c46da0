import torch
import triton
import triton.language as tl


@triton.jit
def _wgrad_kernel(
    dy_ptr,
    x_ptr,
    dw_ptr,
    db_ptr,
    T,
    OUT,
    IN,
    WITH_BIAS: tl.constexpr,
    BO: tl.constexpr,
    BI: tl.constexpr,
    BT: tl.constexpr,
    PANEL: tl.constexpr,
):
    # Tiles are visited in vertical panels, PANEL tiles wide.
    pid = tl.program_id(0)
    n_o, n_i = tl.cdiv(OUT, BO), tl.cdiv(IN, BI)
    panel, within = pid // (PANEL * n_o), pid % (PANEL * n_o)
    wide = PANEL
    if (panel + 1) * PANEL > n_i:
        wide = n_i - panel * PANEL
    pid_o = within // wide
    pid_i = panel * PANEL + within % wide

    o = pid_o * BO + tl.arange(0, BO)
    i = pid_i * BI + tl.arange(0, BI)
    dw = tl.zeros((BO, BI), dtype=tl.float32)
    db = tl.zeros((BO,), dtype=tl.float32)
    for t0 in range(0, T, BT):
        t = (t0 + tl.arange(0, BT)).to(tl.int64)
        dy = tl.load(
            dy_ptr + t[None, :] * OUT + o[:, None],
            mask=(t[None, :] < T) & (o[:, None] < OUT),
            other=0.0,
        )
        x = tl.load(
            x_ptr + t[:, None] * IN + i[None, :],
            mask=(t[:, None] < T) & (i[None, :] < IN),
            other=0.0,
        )
        dw += tl.dot(dy, x)
        if WITH_BIAS:
            db += tl.sum(dy.to(tl.float32), axis=1)

    tl.store(
        dw_ptr + o.to(tl.int64)[:, None] * IN + i[None, :],
        dw,
        mask=(o[:, None] < OUT) & (i[None, :] < IN),
    )
    if WITH_BIAS:
        if pid_i == 0:
            tl.store(db_ptr + o, db, mask=o < OUT)


class FusedWgradLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias=None):
        ctx.save_for_backward(x, weight)
        ctx.with_bias = bias is not None
        return torch.nn.functional.linear(x, weight, bias)

    @staticmethod
    def backward(ctx, grad_out):
        x, weight = ctx.saved_tensors
        OUT, IN = weight.shape
        dy = grad_out.reshape(-1, OUT).contiguous()
        x2 = x.reshape(-1, IN).contiguous()
        T = dy.shape[0]
        assert x2.shape[0] == T and T <= 2**30
        dw = torch.empty((OUT, IN), dtype=weight.dtype, device=weight.device)
        db = (
            torch.empty((OUT,), dtype=weight.dtype, device=weight.device) if ctx.with_bias else None
        )
        _wgrad_kernel[(triton.cdiv(OUT, 64) * triton.cdiv(IN, 32),)](
            dy, x2, dw, db, T, OUT, IN, WITH_BIAS=ctx.with_bias, BO=64, BI=32, BT=32, PANEL=4
        )
        return grad_out @ weight, dw, db
