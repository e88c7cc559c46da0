import torch
import triton
import triton.language as tl

NUM_XCDS = 8


@triton.jit
def chiplet_order(wg, n_wgs, XCDS: tl.constexpr):
    """Workgroups are dispatched round robin; give each XCD a contiguous range of tiles."""
    share = n_wgs // XCDS
    if wg < share * XCDS:
        wg = (wg % XCDS) * share + wg // XCDS
    return wg


@triton.jit
def gemm_a16w16(
    x,
    w,
    y,
    M,
    N,
    K,
    sxm,
    sxk,
    swk,
    swn,
    MT: tl.constexpr,
    NT: tl.constexpr,
    KT: tl.constexpr,
    WGM: tl.constexpr,
    XCDS: tl.constexpr,
):
    tl.assume(M > 0)
    tl.assume(N > 0)
    gm = tl.cdiv(M, MT)
    gn = tl.cdiv(N, NT)
    wg = chiplet_order(tl.program_id(0), gm * gn, XCDS)
    tm, tn = tl.swizzle2d(wg // gn, wg % gn, gm, gn, WGM)

    vm = tm.to(tl.int64) * MT + tl.arange(0, MT)
    vn = tn.to(tl.int64) * NT + tl.arange(0, NT)
    in_m = vm[:, None] < M
    in_n = vn[None, :] < N
    x_rows = x + vm[:, None] * sxm
    w_cols = w + vn[None, :] * swn
    d = tl.zeros((MT, NT), dtype=tl.float32)
    for k0 in range(0, K, KT):
        vk = tl.arange(0, KT).to(tl.int64) + k0
        xt = tl.load(x_rows + vk[None, :] * sxk, mask=in_m & (vk[None, :] < K), other=0.0)
        wt = tl.load(w_cols + vk[:, None] * swk, mask=in_n & (vk[:, None] < K), other=0.0)
        d += tl.dot(xt, wt)
    tl.store(y + vm[:, None] * N + vn[None, :], d.to(y.type.element_ty), mask=in_m & in_n)


def gemm(x, w):
    assert x.dim() == 2 and w.dim() == 2 and x.shape[1] == w.shape[0]
    assert x.dtype == w.dtype == torch.float16
    M, K = x.shape
    N = w.shape[1]
    y = torch.empty((M, N), dtype=x.dtype, device=x.device)
    config = {"MT": 64, "NT": 64, "KT": 32, "WGM": 4}
    grid = (triton.cdiv(M, config["MT"]) * triton.cdiv(N, config["NT"]),)
    gemm_a16w16[grid](x, w, y, M, N, K, *x.stride(), *w.stride(), XCDS=NUM_XCDS, **config)
    return y
