"""Persistent lhs @ rhs.T through TMA."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

TILE_M, TILE_N, TILE_K = 64, 64, 64
CTAS_PER_SM = 2


@triton.jit
def _origin(work, m_tiles, TM: tl.constexpr, TN: tl.constexpr):
    return (work % m_tiles) * TM, (work // m_tiles) * TN


@triton.jit
def gemm_nt_tma(
    lhs_desc,
    rhs_desc,
    out_desc,
    M,
    N,
    K,
    TM: tl.constexpr,
    TN: tl.constexpr,
    TK: tl.constexpr,
    WORKERS: tl.constexpr,
):
    m_tiles = tl.cdiv(M, TM)
    n_work = m_tiles * tl.cdiv(N, TN)
    for work in tl.range(tl.program_id(0), n_work, WORKERS, flatten=True):
        m0, n0 = _origin(work, m_tiles, TM, TN)
        acc = tl.zeros((TM, TN), dtype=tl.float32)
        for kt in range(tl.cdiv(K, TK)):
            lhs = lhs_desc.load([m0, kt * TK])
            rhs = rhs_desc.load([n0, kt * TK])
            acc = tl.dot(lhs, rhs.T, acc)
        out_desc.store([m0, n0], acc.to(tl.float16))


def gemm_nt(lhs, rhs):
    assert lhs.dim() == 2 and rhs.dim() == 2
    assert lhs.dtype == torch.float16 and rhs.dtype == torch.float16
    M, K = lhs.shape
    N = rhs.shape[0]
    assert rhs.shape[1] == K
    assert K % 8 == 0 and N % 8 == 0, "TMA needs rows that are a multiple of 16 bytes"
    assert lhs.stride() == (K, 1) and rhs.stride() == (K, 1)
    assert lhs.data_ptr() % 16 == 0 and rhs.data_ptr() % 16 == 0
    out = torch.empty(M, N, dtype=torch.float16, device=lhs.device)

    sms = torch.cuda.get_device_properties(lhs.device).multi_processor_count
    workers = sms * CTAS_PER_SM
    n_work = triton.cdiv(M, TILE_M) * triton.cdiv(N, TILE_N)
    gemm_nt_tma[(min(workers, n_work),)](
        TensorDescriptor.from_tensor(lhs, [TILE_M, TILE_K]),
        TensorDescriptor.from_tensor(rhs, [TILE_N, TILE_K]),
        TensorDescriptor.from_tensor(out, [TILE_M, TILE_N]),
        M,
        N,
        K,
        TM=TILE_M,
        TN=TILE_N,
        TK=TILE_K,
        WORKERS=workers,
    )
    return out
