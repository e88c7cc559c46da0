import torch
import triton
import triton.language as tl


@triton.jit
def reflect(i, size):
    i = tl.abs(i)
    return tl.where(i >= size, 2 * (size - 1) - i, i)


@triton.jit
def reflection_pad2d_kernel(
    in_ptr, out_ptr, H, W, pad_top, pad_left, H_out, W_out, total, BLOCK: tl.constexpr
):
    idx = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    mask = idx < total
    w_out = idx % W_out
    h_out = (idx // W_out) % H_out
    plane = idx // W_out // H_out
    h_in = reflect(h_out - pad_top, H)
    w_in = reflect(w_out - pad_left, W)
    vals = tl.load(in_ptr + (plane * H + h_in) * W + w_in, mask=mask)
    tl.store(out_ptr + idx, vals, mask=mask)


def reflection_pad2d(x, pad_left, pad_right, pad_top, pad_bottom):
    C, H, W = x.shape
    assert 0 <= pad_left < W and 0 <= pad_right < W, "padding must be smaller than the input"
    assert 0 <= pad_top < H and 0 <= pad_bottom < H, "padding must be smaller than the input"
    x = x.contiguous()
    H_out = H + pad_top + pad_bottom
    W_out = W + pad_left + pad_right
    out = torch.empty((C, H_out, W_out), device=x.device, dtype=x.dtype)
    total = out.numel()
    reflection_pad2d_kernel[(triton.cdiv(total, 512),)](
        x, out, H, W, pad_top, pad_left, H_out, W_out, total, BLOCK=512
    )
    return out
