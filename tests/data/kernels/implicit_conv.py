import torch
import triton
import triton.language as tl


@triton.jit
def conv2d_nhwc_kernel(
    inp,
    weight,
    out,
    rows,
    H,
    W,
    C,
    OH,
    OW,
    OC,
    KSIZE: tl.constexpr,
    STRIDE: tl.constexpr,
    PAD: tl.constexpr,
    BLOCK_P: tl.constexpr,
    BLOCK_OC: tl.constexpr,
    BLOCK_C: tl.constexpr,
):
    pixel = tl.program_id(0).to(tl.int64) * BLOCK_P + tl.arange(0, BLOCK_P)
    oc = tl.program_id(1) * BLOCK_OC + tl.arange(0, BLOCK_OC)
    ow = pixel % OW
    oh = (pixel // OW) % OH
    image = pixel // OW // OH

    accum = tl.zeros((BLOCK_P, BLOCK_OC), dtype=tl.float32)
    for r in tl.static_range(KSIZE):
        for s in tl.static_range(KSIZE):
            ih = oh * STRIDE + r - PAD
            iw = ow * STRIDE + s - PAD
            inside = (pixel < rows) & (ih >= 0) & (ih < H) & (iw >= 0) & (iw < W)
            for c0 in range(0, C, BLOCK_C):
                c = c0 + tl.arange(0, BLOCK_C)
                patch = tl.load(
                    inp + (((image * H + ih) * W + iw) * C)[:, None] + c[None, :],
                    mask=inside[:, None] & (c < C)[None, :],
                    other=0.0,
                )
                taps = tl.load(
                    weight + ((r * KSIZE + s) * C + c)[:, None] * OC + oc[None, :],
                    mask=(c < C)[:, None] & (oc < OC)[None, :],
                    other=0.0,
                )
                accum += tl.dot(patch, taps)
    tl.store(
        out + pixel[:, None] * OC + oc[None, :],
        accum,
        mask=(pixel < rows)[:, None] & (oc < OC)[None, :],
    )


def conv3x3(inp, weight, stride=1):
    """inp is NHWC, weight is (3, 3, C, OC), and the padding is 1."""
    batch, H, W, C = inp.shape
    OC = weight.shape[-1]
    assert weight.shape == (3, 3, C, OC) and stride in (1, 2)
    assert C <= 8192 and OC <= 8192
    OH = (H - 1) // stride + 1
    OW = (W - 1) // stride + 1
    out = torch.empty((batch, OH, OW, OC), dtype=inp.dtype, device=inp.device)
    rows = batch * OH * OW
    grid = (triton.cdiv(rows, 64), triton.cdiv(OC, 32))
    conv2d_nhwc_kernel[grid](
        inp.contiguous(),
        weight.contiguous(),
        out,
        rows,
        H,
        W,
        C,
        OH,
        OW,
        OC,
        KSIZE=3,
        STRIDE=stride,
        PAD=1,
        BLOCK_P=64,
        BLOCK_OC=32,
        BLOCK_C=32,
    )
    return out
