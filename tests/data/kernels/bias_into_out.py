import torch
import triton
import triton.language as tl


@triton.jit
def add_kernel(x, bias, out, M, N, sx, so, BM: tl.constexpr, BN: tl.constexpr):
    r = (tl.program_id(0) * BM + tl.arange(0, BM)).to(tl.int64)
    c = tl.program_id(1) * BN + tl.arange(0, BN)
    ok = (r < M)[:, None] & (c < N)[None, :]
    v = tl.load(x + r[:, None] * sx + c[None, :], ok)
    b = tl.load(bias + c, c < N)
    tl.store(out + r[:, None] * so + c[None, :], v + b[None, :], ok)


def add(x, bias, out=None):
    M, N = x.shape
    if out is None:
        out = torch.empty((M, N), dtype=x.dtype, device=x.device)
    assert out.shape == x.shape and bias.shape == (N,) and N < 2**20
    assert x.stride(1) == out.stride(1) == bias.stride(0) == 1
    add_kernel[(triton.cdiv(M, 16), triton.cdiv(N, 64))](
        x, bias, out, M, N, x.stride(0), out.stride(0), 16, 64
    )
    return out
