import torch
import triton
import triton.language as tl


@triton.jit
def window(ptr, height, width, y, x, H: tl.constexpr, W: tl.constexpr):
    return tl.make_block_ptr(ptr, (height, width), (width, 1), (y, x), (H, W), (1, 0))


@triton.jit
def gram_kernel(feats, gram, count, dim, TILE: tl.constexpr, STEP: tl.constexpr):
    y = TILE * tl.program_id(0)
    x = TILE * tl.program_id(1)
    acc = tl.zeros((TILE, TILE), dtype=tl.float32)
    for d in range(0, dim, STEP):
        p = tl.load(
            window(feats, count, dim, y, d, TILE, STEP),
            boundary_check=(0, 1),
            padding_option="zero",
        )
        q = tl.load(
            window(feats, count, dim, x, d, TILE, STEP),
            boundary_check=(0, 1),
            padding_option="zero",
        )
        acc = tl.dot(p, tl.trans(q), acc)
    tl.store(window(gram, count, count, y, x, TILE, TILE), acc, boundary_check=(0, 1))


class Gram(torch.autograd.Function):
    @staticmethod
    def forward(ctx, feats):
        count, dim = feats.shape
        assert count <= 1 << 18
        ctx.save_for_backward(feats)
        gram = torch.empty((count, count), dtype=torch.float32, device=feats.device)
        side = triton.cdiv(count, 32)
        gram_kernel[side, side](feats.contiguous(), gram, count, dim, TILE=32, STEP=32)
        return gram

    @staticmethod
    def backward(ctx, grad):
        (feats,) = ctx.saved_tensors
        return (grad + grad.T).to(feats.dtype) @ feats
