import torch
import triton
import triton.language as tl


def make_config(m, n, k, warps):
    return triton.Config({"TILE_M": m, "TILE_N": n, "TILE_K": k}, num_warps=warps, num_stages=3)


def get_configs():
    square = [make_config(side, side, 64, 4) for side in (32, 64, 128)]
    return square + [make_config(128, 64, 32, 8)]


@triton.autotune(get_configs(), key=["m", "n", "k"])
@triton.jit
def w8a8_kernel(
    qa,
    qb,
    scale_a,
    scale_b,
    out,
    m,
    n,
    k,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
):
    idx_m = tl.program_id(0).to(tl.int64) * TILE_M + tl.arange(0, TILE_M)
    idx_n = tl.program_id(1).to(tl.int64) * TILE_N + tl.arange(0, TILE_N)
    src_m = tl.where(idx_m < m, idx_m, 0)
    src_n = tl.minimum(idx_n, n - 1)
    isum = tl.zeros((TILE_M, TILE_N), dtype=tl.int32)
    for start in tl.range(0, k, TILE_K):
        idx_k = start + tl.arange(0, TILE_K)
        ta = tl.load(qa + src_m[:, None] * k + idx_k[None, :], mask=idx_k[None, :] < k, other=0)
        tb = tl.load(qb + src_n[None, :] * k + idx_k[:, None], mask=idx_k[:, None] < k, other=0)
        isum = tl.dot(ta, tb, isum, out_dtype=tl.int32)
    real = (
        isum.to(tl.float32) * tl.load(scale_a + src_m)[:, None] * tl.load(scale_b + src_n)[None, :]
    )
    tl.store(
        out + idx_m[:, None] * n + idx_n[None, :],
        real,
        mask=(idx_m < m)[:, None] & (idx_n < n)[None, :],
    )


def w8a8_linear(qa, qb, scale_a, scale_b):
    assert qa.dim() == 2 and qb.dim() == 2 and qa.dtype == qb.dtype == torch.int8
    m, k = qa.shape
    n = qb.shape[0]
    assert qb.shape[1] == k and scale_a.shape == (m,) and scale_b.shape == (n,)
    assert scale_a.dtype == scale_b.dtype == torch.float32
    assert all(t.is_contiguous() for t in (qa, qb, scale_a, scale_b))
    assert k <= 65536 and n <= 1_000_000
    out = torch.empty((m, n), dtype=torch.float32, device=qa.device)

    def grid(meta):
        blocks_m = triton.cdiv(m, meta["TILE_M"])
        blocks_n = triton.cdiv(n, meta["TILE_N"])
        return (blocks_m, blocks_n)

    w8a8_kernel[grid](qa, qb, scale_a, scale_b, out, m, n, k)
    return out
