import torch
import triton
import triton.language as tl


@triton.jit
def raster_gemm_kernel(
    ptr_A,
    ptr_B,
    ptr_D,
    dimM,
    dimN,
    dimK,
    lda,
    ldb,
    ldd,
    alpha,
    kTileM: tl.constexpr,
    kTileN: tl.constexpr,
    kTileK: tl.constexpr,
    kLogWidth: tl.constexpr,
):
    bx = tl.program_id(0)
    by = tl.program_id(1)
    tileM = bx >> kLogWidth
    tileN = (by << kLogWidth) + (bx & ((1 << kLogWidth) - 1))
    if tileM * kTileM >= dimM or tileN * kTileN >= dimN:
        return

    coordM = tl.expand_dims(tileM * kTileM + tl.arange(0, kTileM), 1).to(tl.int64)
    coordN = tl.expand_dims(tileN * kTileN + tl.arange(0, kTileN), 0).to(tl.int64)
    accum = tl.full((kTileM, kTileN), 0.0, tl.float32)
    for kBegin in range(0, dimK, kTileK):
        coordK = (kBegin + tl.arange(0, kTileK)).to(tl.int64)
        predA = (coordM < dimM) & (coordK[None, :] < dimK)
        predB = (coordK[:, None] < dimK) & (coordN < dimN)
        fragA = tl.load(ptr_A + coordM * lda + coordK[None, :], predA, other=0.0)
        fragB = tl.load(ptr_B + coordK[:, None] * ldb + coordN, predB, other=0.0)
        accum = tl.dot(fragA, fragB, accum)
    tl.store(
        ptr_D + coordM * ldd + coordN,
        (alpha * accum).to(tl.float16),
        (coordM < dimM) & (coordN < dimN),
    )


class RasterGemm:
    """D = alpha * A @ B, walking the output in strips four tiles wide."""

    TILE = (64, 32, 32)
    LOG_WIDTH = 2

    def __call__(self, A, B, alpha=1.0):
        assert A.ndim == 2 and B.ndim == 2 and A.shape[1] == B.shape[0]
        assert A.stride(1) == 1 and B.stride(1) == 1
        assert A.dtype == torch.float16 and B.dtype == torch.float16
        M, K = A.shape
        N = B.shape[1]
        tm, tn, tk = self.TILE
        width = 1 << self.LOG_WIDTH
        grid = (triton.cdiv(M, tm) * width, triton.cdiv(triton.cdiv(N, tn), width), 1)
        assert grid[1] <= 65535
        D = torch.empty((M, N), dtype=A.dtype, device=A.device)
        raster_gemm_kernel[grid](
            A,
            B,
            D,
            M,
            N,
            K,
            A.stride(0),
            B.stride(0),
            D.stride(0),
            float(alpha),
            tm,
            tn,
            tk,
            self.LOG_WIDTH,
        )
        return D
