import torch
import triton
import triton.language as tl


@triton.jit
def _expert_dw(
    DY,
    X,
    DW,
    bounds,
    OUT_F,
    IN_F,
    T_BLOCK: tl.constexpr,
    O_BLOCK: tl.constexpr,
    I_BLOCK: tl.constexpr,
):
    # DW[e] = DY[lo:hi].T @ X[lo:hi]: the reduction runs over the expert's tokens
    expert = tl.program_id(0)
    o = tl.program_id(1) * O_BLOCK + tl.arange(0, O_BLOCK)
    i = tl.program_id(2) * I_BLOCK + tl.arange(0, I_BLOCK)
    lo = tl.load(bounds + expert)
    hi = tl.load(bounds + expert + 1)

    grad = tl.zeros((O_BLOCK, I_BLOCK), dtype=tl.float32)
    for t0 in range(lo, hi, T_BLOCK):
        t = (t0 + tl.arange(0, T_BLOCK)).to(tl.int64)
        dy = tl.load(
            DY + t[None, :] * OUT_F + o[:, None],
            mask=(t[None, :] < hi) & (o[:, None] < OUT_F),
            other=0.0,
        )
        x = tl.load(
            X + t[:, None] * IN_F + i[None, :],
            mask=(t[:, None] < hi) & (i[None, :] < IN_F),
            other=0.0,
        )
        grad = tl.dot(dy, x, grad)

    DW += expert.to(tl.int64) * OUT_F * IN_F
    tl.store(
        DW + o[:, None] * IN_F + i[None, :], grad, mask=(o[:, None] < OUT_F) & (i[None, :] < IN_F)
    )


def expert_weight_grad(dy, x, tokens_per_expert):
    dy, x = dy.contiguous(), x.contiguous()
    tokens, out_features = dy.shape
    in_features = x.shape[1]
    num_experts = len(tokens_per_expert)
    assert x.shape[0] == tokens == sum(tokens_per_expert) and min(tokens_per_expert) >= 0
    assert out_features <= 32768 and in_features <= 32768
    bounds = torch.tensor([0] + list(tokens_per_expert), device=x.device).cumsum(0).to(torch.int32)
    dw = torch.empty(num_experts, out_features, in_features, device=x.device, dtype=torch.float32)
    launch = _expert_dw[num_experts, triton.cdiv(out_features, 64), triton.cdiv(in_features, 64)]
    launch(dy, x, dw, bounds, out_features, in_features, T_BLOCK=32, O_BLOCK=64, I_BLOCK=64)
    return dw
