import torch
import triton
import triton.language as tl


@triton.jit
def pixel_shuffle_kernel(in_ptr, out_ptr, numel, H, W, R: tl.constexpr, BLOCK: tl.constexpr):
    idx = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    mask = idx < numel

    out_w = W * R
    out_h = H * R
    ow = idx % out_w
    oh = (idx // out_w) % out_h
    plane = idx // out_w // out_h

    channel = (plane * R + oh % R) * R + ow % R
    src = (channel * H + oh // R) * W + ow // R
    tl.store(out_ptr + idx, tl.load(in_ptr + src, mask=mask), mask=mask)


def pixel_shuffle(x, upscale_factor):
    n, c, h, w = x.shape
    r = upscale_factor
    assert r in (2, 3, 4) and c % (r * r) == 0
    assert h <= 16384 and w <= 16384
    x = x.contiguous()
    out = torch.empty((n, c // (r * r), h * r, w * r), dtype=x.dtype, device=x.device)
    pixel_shuffle_kernel[(triton.cdiv(out.numel(), 512),)](
        x, out, out.numel(), h, w, R=r, BLOCK=512
    )
    return out
