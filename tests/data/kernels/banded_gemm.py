import torch
import triton
import triton.language as tl


@triton.jit
def banded(
    A,
    B,
    D,
    rows,
    cols,
    depth,
    lda,
    ldb,
    ldd,
    LOG_BAND: tl.constexpr,
    CTA: tl.constexpr,
    STEP: tl.constexpr,
):
    bx, by = tl.program_id(0), tl.program_id(1)
    tile_r = bx >> LOG_BAND
    tile_c = (by << LOG_BAND) + (bx & ((1 << LOG_BAND) - 1))
    if tile_r * CTA >= rows or tile_c * CTA >= cols:
        return
    r = tile_r.to(tl.int64) * CTA + tl.arange(0, CTA)
    c = tile_c.to(tl.int64) * CTA + tl.arange(0, CTA)
    frag = tl.full((CTA, CTA), 0.0, tl.float32)
    for it in range(0, tl.cdiv(depth, STEP)):
        d = tl.arange(0, STEP).to(tl.int64) + it * STEP
        fa = tl.load(
            A + (r[:, None] * lda + d[None, :]),
            mask=(r[:, None] < rows) & (d[None, :] < depth),
            other=0.0,
        )
        fb = tl.load(
            B + (d[:, None] * ldb + c[None, :]),
            mask=(d[:, None] < depth) & (c[None, :] < cols),
            other=0.0,
        )
        frag = tl.dot(fa, fb, frag)
    tl.store(
        D + (r[:, None] * ldd + c[None, :]), frag, mask=(r[:, None] < rows) & (c[None, :] < cols)
    )


def run_gemm(A, B):
    rows, depth = A.shape
    inner, cols = B.shape
    if inner != depth or A.dtype != B.dtype:
        raise ValueError("A and B do not match")
    if A.stride(1) != 1 or B.stride(1) != 1:
        raise ValueError("A and B must be row-major")
    cta, log_band = 32, 2
    grid = (triton.cdiv(rows, cta) << log_band, triton.cdiv(cols, cta << log_band), 1)
    if grid[1] >= 1 << 16:
        raise ValueError("B is too wide")
    D = A.new_empty(rows, cols)
    banded[grid](
        A, B, D, rows, cols, depth, A.stride(0), B.stride(0), D.stride(0), log_band, cta, 32
    )
    return D
