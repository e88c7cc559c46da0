import torch
import triton
import triton.language as tl


@triton.jit
def scale_rows(x, y, N, pitch, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        tl.store(y + row * pitch + cols, 2 * tl.load(x + row * N + cols, cols < N), cols < N)


def double(x):
    M, N = x.shape
    x = x.contiguous()
    pitch = triton.cdiv(N, 16) * 16  # rows start on a multiple of 16
    y = torch.empty_strided((M, N), (pitch, 1), dtype=x.dtype, device=x.device)
    scale_rows[(M,)](x, y, N, y.stride(0), BLOCK=1024)
    return y
