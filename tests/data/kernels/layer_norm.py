import torch
import triton
import triton.language as tl


@triton.jit
def _ln_forward(src, gamma, shift, dst, mean_out, rstd_out, D, eps, STEP: tl.constexpr):
    token = tl.program_id(0)
    line = token.to(tl.int64) * D

    running = tl.zeros((STEP,), dtype=tl.float32)
    for d0 in range(0, D, STEP):
        d = d0 + tl.arange(0, STEP)
        running += tl.load(src + line + d, mask=d < D, other=0.0).to(tl.float32)
    mu = tl.sum(running) / D

    squares = tl.zeros((STEP,), dtype=tl.float32)
    for d0 in range(0, D, STEP):
        d = d0 + tl.arange(0, STEP)
        v = tl.load(src + line + d, mask=d < D, other=0.0).to(tl.float32)
        centred = tl.where(d < D, v - mu, 0.0)
        squares += centred * centred
    rstd = tl.rsqrt(tl.sum(squares) / D + eps)
    tl.store(mean_out + token, mu)
    tl.store(rstd_out + token, rstd)

    for d0 in range(0, D, STEP):
        d = d0 + tl.arange(0, STEP)
        here = d < D
        v = tl.load(src + line + d, mask=here, other=0.0).to(tl.float32)
        g = tl.load(gamma + d, mask=here, other=0.0)
        b = tl.load(shift + d, mask=here, other=0.0)
        tl.store(dst + line + d, (v - mu) * rstd * g + b, mask=here)


class LayerNorm(torch.nn.Module):
    def __init__(self, features, eps=1e-5):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(features), requires_grad=False)
        self.bias = torch.nn.Parameter(torch.zeros(features), requires_grad=False)
        self.eps = eps

    def forward(self, x):
        assert x.dim() == 2 and x.is_floating_point()
        x = x.contiguous()
        tokens, features = x.shape
        weight, bias = self.weight.contiguous(), self.bias.contiguous()
        assert weight.shape == (features,) and bias.shape == (features,)
        y = torch.empty_like(x)
        mean = torch.empty(tokens, dtype=torch.float32, device=x.device)
        rstd = torch.empty_like(mean)
        _ln_forward[(tokens,)](x, weight, bias, y, mean, rstd, features, self.eps, STEP=256)
        return y, mean, rstd
