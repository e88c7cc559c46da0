import torch
import triton
import triton.language as tl


@triton.jit
def kl_kernel(logq, p, out, N, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    cols = tl.arange(0, BLOCK)
    mask = cols < N
    lq = tl.load(logq + row * N + cols, mask=mask, other=0.0).to(tl.float32)
    t = tl.load(p + row * N + cols, mask=mask, other=0.0).to(tl.float32)
    loss = t * (tl.log(t) - lq)
    tl.store(out + row, tl.sum(tl.where(mask, loss, 0.0), axis=0))


def kl(logq, p):
    assert logq.shape == p.shape
    logq, p = logq.contiguous(), p.contiguous()
    M, N = p.shape
    out = torch.empty(M, device=p.device, dtype=torch.float32)
    kl_kernel[(M,)](logq, p, out, N, BLOCK=triton.next_power_of_2(N))
    return out
