import torch
import triton
import triton.language as tl

MAX_GRID_YZ = 65535


@triton.jit
def expert_bmm_kernel(
    x,
    w,
    y,
    M,
    N,
    K,
    sxe,
    sxm,
    sxk,
    swe,
    swk,
    swn,
    sye,
    sym,
    syn,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
):
    m0 = tl.program_id(axis=0) * TILE_M
    n0 = tl.program_id(axis=1) * TILE_N
    expert = tl.program_id(axis=2).to(tl.int64)
    xb = tl.make_block_ptr(x + expert * sxe, (M, K), (sxm, sxk), (m0, 0), (TILE_M, TILE_K), (1, 0))
    wb = tl.make_block_ptr(w + expert * swe, (K, N), (swk, swn), (0, n0), (TILE_K, TILE_N), (1, 0))
    yb = tl.make_block_ptr(y + expert * sye, (M, N), (sym, syn), (m0, n0), (TILE_M, TILE_N), (1, 0))
    acc = tl.zeros((TILE_M, TILE_N), dtype=tl.float32)
    for _ in range(tl.cdiv(K, TILE_K)):
        acc += tl.dot(
            tl.load(xb, boundary_check=(0, 1), padding_option="zero"),
            tl.load(wb, boundary_check=(0, 1), padding_option="zero"),
        )
        xb = tl.advance(xb, (0, TILE_K))
        wb = tl.advance(wb, (TILE_K, 0))
    tl.store(yb, acc.to(y.dtype.element_ty), boundary_check=(0, 1))


def expert_bmm(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    assert x.ndim == w.ndim == 3 and x.dtype == w.dtype
    E, M, K = x.shape
    assert w.shape[0] == E and w.shape[1] == K
    N = w.shape[2]
    tiles = dict(TILE_M=64, TILE_N=64, TILE_K=32)
    grid = (triton.cdiv(M, tiles["TILE_M"]), triton.cdiv(N, tiles["TILE_N"]), E)
    assert grid[1] <= MAX_GRID_YZ and grid[2] <= MAX_GRID_YZ
    y = x.new_empty(E, M, N)
    expert_bmm_kernel[grid](x, w, y, M, N, K, *x.stride(), *w.stride(), *y.stride(), **tiles)
    return y
