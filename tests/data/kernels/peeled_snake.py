import torch
import triton
import triton.language as tl


@triton.jit
def serpentine_tile(idx, n_rows, n_cols, BAND: tl.constexpr):
    """Bands of BAND tile columns; odd bands are walked from the bottom up."""
    band = idx // (BAND * n_rows)
    rest = idx - band * BAND * n_rows
    wide = tl.minimum(BAND, n_cols - band * BAND)
    r = rest // wide
    c = band * BAND + rest % wide
    r = tl.where(band % 2 == 1, n_rows - 1 - r, r)
    return r, c


@triton.jit
def sgemm(
    pA,
    pB,
    pC,
    m,
    n,
    k,
    lda,
    ldb,
    ldc,
    MT: tl.constexpr,
    NT: tl.constexpr,
    KT: tl.constexpr,
    BAND: tl.constexpr,
):
    r, c = serpentine_tile(tl.program_id(0), tl.cdiv(m, MT), tl.cdiv(n, NT), BAND)
    ii = r.to(tl.int64) * MT + tl.arange(0, MT)[:, None]
    jj = c.to(tl.int64) * NT + tl.arange(0, NT)[None, :]
    kk = tl.arange(0, KT).to(tl.int64)
    acc = tl.zeros((MT, NT), tl.float32)

    whole = k // KT
    for t in range(whole):
        ks = t * KT + kk
        u = tl.load(pA + ii * lda + ks[None, :], mask=ii < m, other=0.0)
        v = tl.load(pB + ks[:, None] * ldb + jj, mask=jj < n, other=0.0)
        acc = tl.dot(u, v, acc)
    if k % KT != 0:
        kr = whole * KT + kk
        ur = tl.load(pA + ii * lda + kr[None, :], mask=(ii < m) & (kr[None, :] < k), other=0.0)
        vr = tl.load(pB + kr[:, None] * ldb + jj, mask=(kr[:, None] < k) & (jj < n), other=0.0)
        acc = tl.dot(ur, vr, acc)

    tl.store(pC + ii * ldc + jj, acc, mask=(ii < m) & (jj < n))


def gemm(A, B):
    (m, k), (k2, n) = A.shape, B.shape
    assert k == k2
    assert A.stride(1) == 1 and B.stride(1) == 1
    C = torch.empty(m, n, dtype=torch.float32, device=A.device)
    MT = NT = 64
    blocks = -(-m // MT) * -(-n // NT)
    sgemm[(blocks,)](A, B, C, m, n, k, A.stride(0), B.stride(0), C.stride(0), MT, NT, KT=32, BAND=4)
    return C
