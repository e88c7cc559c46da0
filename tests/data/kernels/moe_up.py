import torch
import triton
import triton.language as tl


@triton.jit
def moe_up_kernel(
    tokens,
    weights,
    result,
    counts,
    starts,
    d_model,
    d_ff,
    BT: tl.constexpr,
    BF: tl.constexpr,
    BD: tl.constexpr,
):
    e = tl.program_id(1)
    count = tl.load(counts + e)
    start = tl.load(starts + e)
    f = tl.program_id(0) * BF + tl.arange(0, BF)
    panel = weights + (e.to(tl.int64) * d_ff + f[None, :]) * d_model
    for t0 in range(0, count, BT):
        t = t0 + tl.arange(0, BT)
        mine = (t < count)[:, None]
        row = (start + t)[:, None]
        acc = tl.zeros((BT, BF), dtype=tl.float32)
        for d0 in range(0, d_model, BD):
            d = d0 + tl.arange(0, BD)
            x = tl.load(
                tokens + row * d_model + d[None, :], mask=mine & (d[None, :] < d_model), other=0.0
            )
            w = tl.load(
                panel + d[:, None], mask=(d[:, None] < d_model) & (f[None, :] < d_ff), other=0.0
            )
            acc = tl.dot(x, w, acc)
        tl.store(result + row * d_ff + f[None, :], acc, mask=mine & (f[None, :] < d_ff))


def moe_up(tokens, weights, tokens_per_expert):
    """tokens is sorted by expert, and weights is (experts, d_ff, d_model)."""
    experts, d_ff, d_model = weights.shape
    if len(tokens_per_expert) != experts or experts > 4096:
        raise ValueError("one count for each of at most 4096 experts")
    if any(n < 0 for n in tokens_per_expert):
        raise ValueError("negative count")
    if tokens.shape != (sum(tokens_per_expert), d_model) or tokens.dtype != weights.dtype:
        raise ValueError("tokens does not match the counts and weights")
    counts = torch.tensor(tokens_per_expert, dtype=torch.int64, device=tokens.device)
    starts = torch.cumsum(counts, dim=0) - counts
    result = tokens.new_empty((tokens.shape[0], d_ff))
    moe_up_kernel[(triton.cdiv(d_ff, 64), experts)](
        tokens.contiguous(),
        weights.contiguous(),
        result,
        counts,
        starts,
        d_model,
        d_ff,
        BT=32,
        BF=64,
        BD=32,
    )
    return result
