import torch
import triton
import triton.language as tl


@triton.jit
def im2col1d_kernel(
    inp, out, length, out_len, stride, padding, dilation, KERNEL: tl.constexpr, BLOCK: tl.constexpr
):
    plane = tl.program_id(0).to(tl.int64)
    pos = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    live = pos < out_len
    for tap in tl.static_range(KERNEL):
        src = pos * stride - padding + tap * dilation
        val = tl.load(
            inp + plane * length + src, mask=live & (src >= 0) & (src < length), other=0.0
        )
        tl.store(out + (plane * KERNEL + tap) * out_len + pos, val, mask=live)


def unfold1d(x, kernel_size, stride=1, padding=0, dilation=1):
    n, c, length = x.shape
    assert (
        1 <= kernel_size <= 16 and 1 <= stride <= 16 and 0 <= padding <= 64 and 1 <= dilation <= 16
    )
    assert n * c <= 2**30 and length <= 2**23
    out_len = (length + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1
    assert out_len >= 1
    out = x.new_empty(n, c, kernel_size, out_len)
    im2col1d_kernel[(n * c, triton.cdiv(out_len, 256))](
        x.contiguous(), out, length, out_len, stride, padding, dilation, kernel_size, 256
    )
    return out
