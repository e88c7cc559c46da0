import torch
import triton
import triton.language as tl


def candidates():
    return [
        triton.Config({"TM": tm, "TN": tn, "TK": 32}, num_warps=4, num_stages=3)
        for tm, tn in [(32, 32), (64, 64), (32, 128), (128, 32)]
    ]


@triton.autotune(configs=candidates(), key=["m", "n", "k"])
@triton.jit
def sweep_kernel(lhs, rhs, dst, m, n, k, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr):
    u = tl.program_id(0).to(tl.int64) * TM + tl.arange(0, TM)
    v = tl.program_id(1).to(tl.int64) * TN + tl.arange(0, TN)
    w = tl.arange(0, TK).to(tl.int64)
    total = tl.zeros((TM, TN), dtype=tl.float32)
    for step in range(0, k, TK):
        z = w + step
        x = tl.load(
            lhs + u[:, None] * k + z[None, :], mask=(u < m)[:, None] & (z < k)[None, :], other=0.0
        )
        y = tl.load(
            rhs + z[:, None] * n + v[None, :], mask=(z < k)[:, None] & (v < n)[None, :], other=0.0
        )
        total = tl.dot(x, y, total)
    tl.store(dst + u[:, None] * n + v[None, :], total, mask=(u < m)[:, None] & (v < n)[None, :])


def mm(lhs, rhs):
    m, k = lhs.shape
    k_rhs, n = rhs.shape
    assert k == k_rhs and lhs.dtype == rhs.dtype
    assert n <= 32 * 65535
    dst = lhs.new_empty([m, n])

    def grid(META):
        return triton.cdiv(m, META["TM"]), triton.cdiv(n, META["TN"])

    arguments = dict(lhs=lhs.contiguous(), rhs=rhs.contiguous(), dst=dst, m=m, n=n, k=k)
    sweep_kernel[grid](**arguments)
    return dst
