import torch
import triton
import triton.language as tl


@triton.jit
def _layer_norm_fwd_fused(
    X,  # pointer to the input
    Y,  # pointer to the output
    Scale,  # per-row modulation scale
    Shift,  # per-row modulation shift
    Rstd,  # pointer to 1/std
    rows_per_sample,
    N,  # number of columns in X
    eps,
    BLOCK_SIZE: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64)
    sample = row // rows_per_sample
    X += row * N
    Y += row * N
    Scale += sample * N
    Shift += sample * N

    _mean = tl.zeros([BLOCK_SIZE], dtype=tl.float32)
    for off in range(0, N, BLOCK_SIZE):
        cols = off + tl.arange(0, BLOCK_SIZE)
        _mean += tl.load(X + cols, mask=cols < N, other=0.0).to(tl.float32)
    mean = tl.sum(_mean, axis=0) / N

    _var = tl.zeros([BLOCK_SIZE], dtype=tl.float32)
    for off in range(0, N, BLOCK_SIZE):
        cols = off + tl.arange(0, BLOCK_SIZE)
        d = tl.load(X + cols, mask=cols < N, other=0.0).to(tl.float32) - mean
        _var += tl.where(cols < N, d * d, 0.0)
    rstd = 1 / tl.sqrt(tl.sum(_var, axis=0) / N + eps)
    tl.store(Rstd + row, rstd)

    for off in range(0, N, BLOCK_SIZE):
        cols = off + tl.arange(0, BLOCK_SIZE)
        mask = cols < N
        x_hat = (tl.load(X + cols, mask=mask, other=0.0) - mean) * rstd
        y = x_hat * (1 + tl.load(Scale + cols, mask=mask)) + tl.load(Shift + cols, mask=mask)
        tl.store(Y + cols, y, mask=mask)


class AdaLayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale, shift, eps):
        B, L, N = x.shape
        assert scale.shape == shift.shape == (B, N)
        assert B * L < 2**31
        x = x.contiguous()
        y = torch.empty_like(x)
        rstd = torch.empty((B * L,), dtype=torch.float32, device=x.device)
        BLOCK_SIZE = min(1024, triton.next_power_of_2(N))
        _layer_norm_fwd_fused[(B * L,)](
            x,
            y,
            scale.contiguous(),
            shift.contiguous(),
            rstd,
            L,
            N,
            eps,
            BLOCK_SIZE=BLOCK_SIZE,
            num_warps=min(max(BLOCK_SIZE // 256, 1), 8),
        )
        ctx.save_for_backward(x, scale, rstd)
        return y
