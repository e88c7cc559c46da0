import torch
import triton
import triton.language as tl


@triton.jit
def scale_rows(x, y, M, N, NUM_SMS: tl.constexpr, BLOCK: tl.constexpr):
    for row in range(M - 1 - tl.program_id(0), -1, -NUM_SMS):  # the last rows are still in L2
        cols = tl.arange(0, BLOCK)
        at = row.to(tl.int64) * N + cols
        tl.store(y + at, 2 * tl.load(x + at, cols < N), cols < N)


def double(x):
    M, N = x.shape
    assert N <= 1024
    x = x.contiguous()
    y = torch.empty_like(x)
    sms = torch.cuda.get_device_properties(x.device).multi_processor_count
    scale_rows[(sms,)](x, y, M, N, sms, BLOCK=1024)
    return y
