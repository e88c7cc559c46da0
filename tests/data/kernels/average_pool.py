import torch
import triton
import triton.language as tl


def pool_out_size(size, kernel, stride, padding):
    return (size + 2 * padding - kernel) // stride + 1


@triton.jit
def avg_pool2d_forward_kernel(
    input_ptr,
    output_ptr,
    in_h,
    in_w,
    out_h,
    out_w,
    kernel_size: tl.constexpr,
    stride: tl.constexpr,
    padding: tl.constexpr,
    BLOCK_H: tl.constexpr,
    BLOCK_W: tl.constexpr,
):
    pid_nc = tl.program_id(0).to(tl.int64)
    pid_hw = tl.program_id(1)
    num_w_blocks = tl.cdiv(out_w, BLOCK_W)
    h_out = (pid_hw // num_w_blocks) * BLOCK_H + tl.arange(0, BLOCK_H)[:, None]
    w_out = (pid_hw % num_w_blocks) * BLOCK_W + tl.arange(0, BLOCK_W)[None, :]

    plane = input_ptr + pid_nc * in_h * in_w
    total = tl.zeros((BLOCK_H, BLOCK_W), dtype=tl.float32)
    for kh in tl.static_range(kernel_size):
        for kw in tl.static_range(kernel_size):
            h_in = h_out * stride - padding + kh
            w_in = w_out * stride - padding + kw
            in_mask = (h_in >= 0) & (h_in < in_h) & (w_in >= 0) & (w_in < in_w)
            total += tl.load(plane + h_in * in_w + w_in, mask=in_mask, other=0.0)

    out_ptrs = output_ptr + pid_nc * out_h * out_w + h_out * out_w + w_out
    tl.store(out_ptrs, total / (kernel_size * kernel_size), mask=(h_out < out_h) & (w_out < out_w))


def avg_pool2d(input, kernel_size=3, stride=2, padding=1):
    n, c, in_h, in_w = input.shape
    assert 1 <= kernel_size <= 7 and 1 <= stride <= 7 and 0 <= padding <= kernel_size // 2
    assert in_h <= 4096 and in_w <= 4096 and n * c < 2**31
    out_h = pool_out_size(in_h, kernel_size, stride, padding)
    out_w = pool_out_size(in_w, kernel_size, stride, padding)
    assert out_h > 0 and out_w > 0
    input = input.contiguous()
    output = torch.empty((n, c, out_h, out_w), device=input.device, dtype=input.dtype)
    grid = lambda meta: (
        n * c,
        triton.cdiv(out_h, meta["BLOCK_H"]) * triton.cdiv(out_w, meta["BLOCK_W"]),
    )
    avg_pool2d_forward_kernel[grid](
        input,
        output,
        in_h,
        in_w,
        out_h,
        out_w,
        kernel_size,
        stride,
        padding,
        BLOCK_H=16,
        BLOCK_W=32,
    )
    return output
