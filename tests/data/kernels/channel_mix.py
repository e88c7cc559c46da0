"""A 1x1x1 convolution over one channels-first volume, as a GEMM."""

import torch
import triton
import triton.language as tl


@triton.jit
def mix_channels(
    w, src, dst, c_out, c_in, voxels, CO: tl.constexpr, CI: tl.constexpr, VOX: tl.constexpr
):
    vox = tl.program_id(0).to(tl.int64) * VOX + tl.arange(0, VOX)
    co = tl.program_id(1).to(tl.int64) * CO + tl.arange(0, CO)
    ci = tl.arange(0, CI).to(tl.int64)

    w_at = w + co[:, None] * c_in + ci[None, :]
    src_at = src + ci[:, None] * voxels + vox[None, :]
    src_step = CI * tl.cast(voxels, tl.int64)

    mixed = tl.zeros((CO, VOX), dtype=tl.float32)
    for left in range(c_in, 0, -CI):
        taps = tl.load(w_at, mask=(co[:, None] < c_out) & (ci[None, :] < left), other=0.0)
        vals = tl.load(src_at, mask=(ci[:, None] < left) & (vox[None, :] < voxels), other=0.0)
        mixed += tl.dot(taps, vals)
        w_at += CI
        src_at += src_step
    tl.store(
        dst + co[:, None] * voxels + vox[None, :],
        mixed.to(tl.float16),
        mask=(co[:, None] < c_out) & (vox[None, :] < voxels),
    )


def pointwise_conv(volume, weight):
    """volume: (c_in, voxels), weight: (c_out, c_in)."""
    assert volume.dim() == 2 and weight.dim() == 2
    assert volume.is_contiguous() and weight.is_contiguous()
    assert volume.dtype == weight.dtype == torch.float16
    c_in, voxels = volume.shape
    c_out = weight.shape[0]
    assert weight.shape[1] == c_in and c_out <= 8192
    result = volume.new_empty((c_out, voxels))
    grid = lambda p: (triton.cdiv(voxels, p["VOX"]), triton.cdiv(c_out, p["CO"]))
    mix_channels[grid](weight, volume, result, c_out, c_in, voxels, CO=32, CI=64, VOX=128)
    return result
