import torch
import triton
import triton.language as tl


@triton.jit
def mix_kernel(probs, values, mixed, length, channels, L: tl.constexpr, C: tl.constexpr):
    window = tl.program_id(0).to(tl.int64)
    ch = tl.program_id(1) * C + tl.arange(0, C)
    pos = tl.arange(0, L)
    real = pos < length
    line = window * length + pos
    p = tl.load(
        probs + line[:, None] * length + pos[None, :], mask=real[:, None] & real[None, :], other=0.0
    )
    where = line[:, None] * channels + ch[None, :]
    keep = real[:, None] & (ch[None, :] < channels)
    v = tl.load(values + where, mask=keep, other=0.0)
    tl.store(mixed + where, tl.dot(p, v), mask=keep)


class WindowMix(torch.nn.Module):
    """probs @ values for every window and head."""

    def forward(self, probs, values):
        windows, heads, length, channels = values.shape
        assert probs.shape == (windows, heads, length, length) and probs.dtype == values.dtype
        assert length <= 64 and channels <= 4096 and windows * heads < 2**31
        probs, values = probs.contiguous(), values.contiguous()
        mixed = torch.empty(values.shape, dtype=values.dtype, device=values.device)
        grid = (windows * heads, triton.cdiv(channels, 32))
        mix_kernel[grid](probs, values, mixed, length, channels, L=64, C=32)
        return mixed
