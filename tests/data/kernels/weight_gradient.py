import torch
import triton
import triton.language as tl


@triton.autotune(
    configs=[
        triton.Config({"BO": bo, "BI": 32, "BT": 32, "SHARDS": shards})
        for bo in (32, 64)
        for shards in (2, 4)
    ],
    key=["n_o", "n_i"],
    reset_to_zero=["dw"],
)
@triton.jit
def wgrad(
    dy,
    x,
    dw,
    n_t,
    n_o,
    n_i,
    BO: tl.constexpr,
    BI: tl.constexpr,
    BT: tl.constexpr,
    SHARDS: tl.constexpr,
):
    o = tl.program_id(0) * BO + tl.arange(0, BO)
    i = tl.program_id(1) * BI + tl.arange(0, BI)
    shard = tl.program_id(2)
    steps = tl.cdiv(n_t, BT)
    first = shard * steps // SHARDS
    last = (shard + 1) * steps // SHARDS
    g = tl.zeros((BO, BI), dtype=tl.float32)
    for step in range(first, last):
        t = (step * BT + tl.arange(0, BT)).to(tl.int64)
        dy_t = tl.load(
            dy + t[None, :] * n_o + o[:, None],
            mask=(t[None, :] < n_t) & (o[:, None] < n_o),
            other=0.0,
        )
        x_t = tl.load(
            x + t[:, None] * n_i + i[None, :],
            mask=(t[:, None] < n_t) & (i[None, :] < n_i),
            other=0.0,
        )
        g += tl.dot(dy_t, x_t)
    tl.atomic_add(
        dw + o[:, None] * n_i + i[None, :], g, mask=(o[:, None] < n_o) & (i[None, :] < n_i)
    )


class LinearWithFp32Grad(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w)
        return x @ w.t()

    @staticmethod
    def backward(ctx, dy):
        x, w = ctx.saved_tensors
        dy, x = dy.contiguous(), x.contiguous()
        n_t, n_o = dy.shape
        n_i = x.shape[1]
        assert x.shape == (n_t, n_i) and n_o <= 32768 and n_i <= 32768
        dw = torch.zeros((n_o, n_i), dtype=torch.float32, device=x.device)

        def grid(best):
            return triton.cdiv(n_o, best["BO"]), triton.cdiv(n_i, best["BI"]), best["SHARDS"]

        wgrad[grid](dy, x, dw, n_t, n_o, n_i)
        return dy @ w, dw.to(w.dtype)
