import torch
import triton
import triton.language as tl


@triton.jit
def accumulate_kernel(grad, total, M, N, BM: tl.constexpr, BN: tl.constexpr):
    gn = tl.cdiv(N, BN)
    tiles = tl.cdiv(M, BM) * gn
    for w in range(tl.cdiv(tiles, tl.num_programs(0))):
        tile = w * tl.num_programs(0) + tl.program_id(0)
        m = (tile // gn).to(tl.int64) * BM + tl.arange(0, BM)[:, None]
        n = (tile % gn).to(tl.int64) * BN + tl.arange(0, BN)[None, :]
        mask = (m < M) & (n < N)
        tl.atomic_add(total + m * N + n, tl.load(grad + m * N + n, mask), mask)


def accumulate(total, grad):
    M, N = grad.shape
    assert total.shape == (M, N) and total.is_contiguous() and grad.is_contiguous()
    sms = torch.cuda.get_device_properties(grad.device).multi_processor_count
    accumulate_kernel[(sms,)](grad, total, M, N, 32, 32)
    return total
