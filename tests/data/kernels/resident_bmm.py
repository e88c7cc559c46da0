import torch
import triton
import triton.language as tl


@triton.jit
def _tile_product(pa, pb, y, x, H, W, D, TH: tl.constexpr, TW: tl.constexpr, TD: tl.constexpr):
    out = tl.zeros((TH, TW), dtype=tl.float32)
    done = 0
    while done < D:
        z = (done + tl.arange(0, TD)).to(tl.int64)
        fa = tl.load(pa + y * D + z[None, :], mask=(y < H) & (z[None, :] < D), other=0.0)
        fb = tl.load(pb + z[:, None] * W + x, mask=(z[:, None] < D) & (x < W), other=0.0)
        out = tl.dot(fa, fb, out)
        done += TD
    return out


@triton.jit
def resident_bmm_kernel(
    pa, pb, pc, G, H, W, D, TH: tl.constexpr, TW: tl.constexpr, TD: tl.constexpr
):
    ny = tl.cast(tl.cdiv(H, TH), tl.int64)
    nx = tl.cast(tl.cdiv(W, TW), tl.int64)
    n_jobs = ny * nx * G
    job = tl.program_id(0).to(tl.int64)
    while job < n_jobs:
        g = job // (ny * nx)
        y = (job // nx % ny) * TH + tl.arange(0, TH)[:, None]
        x = (job % nx) * TW + tl.arange(0, TW)[None, :]
        out = _tile_product(pa + g * H * D, pb + g * D * W, y, x, H, W, D, TH, TW, TD)
        tl.store(pc + (g * H + y) * W + x, out.to(tl.float16), mask=(y < H) & (x < W))
        job += tl.num_programs(0)


def resident_bmm(a, b):
    assert a.dim() == b.dim() == 3
    assert a.dtype == b.dtype == torch.half
    G, H, D = a.size()
    W = b.size(2)
    assert b.size(0) == G and b.size(1) == D
    a = a.contiguous()
    b = b.contiguous()
    c = torch.empty((G, H, W), dtype=a.dtype, device=a.device)
    n_sm = torch.cuda.get_device_properties(a.device).multi_processor_count
    resident_bmm_kernel[(n_sm,)](a, b, c, G, H, W, D, TH=32, TW=32, TD=32)
    return c
