import torch
import triton
import triton.language as tl


@triton.jit
def skinny_kernel(
    inp,
    wgt,
    out,
    M,
    N,
    K,
    SLICES: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    om = tl.program_id(1).to(tl.int64) * BM + tl.arange(0, BM)
    on = tl.program_id(0).to(tl.int64) * BN + tl.arange(0, BN)
    part = tl.zeros((BM, BN), dtype=tl.float32)
    for base in range(tl.program_id(2) * BK, K, SLICES * BK):
        kk = tl.arange(0, BK).to(tl.int64) + base
        x = tl.load(
            inp + om[:, None] * K + kk[None, :],
            mask=(om[:, None] < M) & (kk[None, :] < K),
            other=0.0,
        )
        w = tl.load(
            wgt + kk[:, None] * N + on[None, :],
            mask=(kk[:, None] < K) & (on[None, :] < N),
            other=0.0,
        )
        part += tl.dot(x, w)
    target = out + om[:, None] * N + on[None, :]
    valid = (om[:, None] < M) & (on[None, :] < N)
    if SLICES == 1:
        tl.store(target, part, mask=valid)
    else:
        tl.atomic_add(target, part, mask=valid, sem="relaxed")


def skinny_matmul(inp, wgt):
    M, K = inp.shape
    N = wgt.size(-1)
    assert wgt.size() == (K, N) and inp.dtype == wgt.dtype
    assert M <= 4096, "meant for small batches"
    slices = 1 if K < 128 else 2 if K < 512 else 8
    allocate = torch.zeros if slices > 1 else torch.empty
    out = allocate((M, N), dtype=torch.float32, device=inp.device)
    skinny_kernel[(triton.cdiv(N, 64), triton.cdiv(M, 16), slices)](
        inp.contiguous(), wgt.contiguous(), out, M, N, K, SLICES=slices, BM=16, BN=64, BK=32
    )
    return out.to(inp.dtype)
