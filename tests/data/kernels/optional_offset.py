import torch
import triton
import triton.language as tl


@triton.jit
def scale_rows(x, y, M, N, BATCHED: tl.constexpr, BLOCK: tl.constexpr):
    first = tl.program_id(1).to(tl.int64) * M if BATCHED else 0
    row = first + tl.program_id(0).to(tl.int64)
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        tl.store(y + row * N + cols, 2 * tl.load(x + row * N + cols, cols < N), cols < N)


def double(x, batches):
    rows, N = x.shape
    assert rows % batches == 0 and batches <= 65535
    x = x.contiguous()
    y = torch.empty_like(x)
    M = rows // batches
    scale_rows[(M, batches)](x, y, M, N, BATCHED=batches > 1, BLOCK=1024)
    return y
