import torch
import triton
import triton.language as tl


@triton.jit
def kernel(x, weight, out, T, H, F, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0).to(tl.int64) * BM + tl.arange(0, BM)
    n = tl.program_id(1).to(tl.int64) * BN + tl.arange(0, BN)
    g = tl.zeros((BM, BN), tl.float32)
    u = tl.zeros((BM, BN), tl.float32)
    for k0 in range(0, H, BK):
        k = (k0 + tl.arange(0, BK)).to(tl.int64)
        a = tl.load(x + m[:, None] * H + k[None, :], (m[:, None] < T) & (k[None, :] < H), 0.0)
        w = weight + k[:, None] * (2 * F) + n[None, :]
        mask = (k[:, None] < H) & (n[None, :] < F)
        g += tl.dot(a, tl.load(w, mask, 0.0))
        u += tl.dot(a, tl.load(w + F, mask, 0.0))
    tl.store(
        out + m[:, None] * F + n[None, :],
        g * tl.sigmoid(g) * u,
        (m[:, None] < T) & (n[None, :] < F),
    )


class Mlp(torch.nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.weight = weight

    def forward(self, x):
        T, H = x.shape
        F = self.weight.shape[1] // 2
        assert self.weight.shape == (H, 2 * F)
        assert x.is_contiguous() and self.weight.is_contiguous()
        assert F <= 65535 * 64
        out = x.new_empty(T, F)
        kernel[(triton.cdiv(T, 64), triton.cdiv(F, 64))](x, self.weight, out, T, H, F, 64, 64, 32)
        return out
