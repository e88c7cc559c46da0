import torch
import triton
import triton.language as tl


@triton.jit
def scale_kernel(partial, scale, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    amax = tl.max(tl.load(partial + at, mask=at < n, other=0.0), axis=0)
    tl.store(scale, amax / 448.0)


def fp8_scale(x):
    M, N = x.shape
    partial = x.abs().amax(dim=1).contiguous()
    scale = torch.empty(1, device=x.device, dtype=torch.float32)
    scale_kernel[(1,)](partial, scale, M, BLOCK=triton.next_power_of_2(M))
    return scale
