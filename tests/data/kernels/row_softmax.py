import torch
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(dst, src, pitch, rows, cols, WIDTH: tl.constexpr):
    for r in tl.range(tl.program_id(0), rows, tl.num_programs(0)):
        lanes = tl.arange(0, WIDTH)
        x = tl.load(
            src + tl.cast(r, tl.int64) * pitch + lanes, mask=lanes < cols, other=-float("inf")
        )
        e = tl.exp(x - tl.max(x, axis=0))
        tl.store(
            dst + tl.cast(r, tl.int64) * cols + lanes, e / tl.sum(e, axis=0), mask=lanes < cols
        )


def softmax(x):
    rows, cols = x.shape
    if x.stride(1) != 1:
        x = x.contiguous()
    assert cols <= 16384
    y = torch.empty(rows, cols, dtype=torch.float32, device=x.device)
    width = triton.next_power_of_2(cols)
    softmax_kernel[(min(rows, 256), 1, 1)](y, x, x.stride(0), rows, cols, WIDTH=width)
    return y
