import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

BLOCK_M, BLOCK_N, BLOCK_K = 64, 64, 32


@triton.jit
def linear_tma(
    x_desc, w_desc, y_desc, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    tile_id = tl.program_id(axis=0)
    m_tiles = tl.cdiv(M, BM)
    n_tiles = tl.cdiv(N, BN)
    off_m = (tile_id // n_tiles) * BM
    off_n = (tile_id % n_tiles) * BN
    accumulator = tl.zeros((BM, BN), dtype=tl.float32)
    for ki in range(tl.cdiv(K, BK)):
        x = x_desc.load([off_m, ki * BK])
        w = w_desc.load([off_n, ki * BK])
        accumulator = tl.dot(x, w.T, accumulator)
    y_desc.store([off_m, off_n], accumulator.to(tl.float16))


def linear(x, weight):
    M, K = x.shape
    N, weight_k = weight.shape
    assert weight_k == K and x.dtype == weight.dtype == torch.float16
    assert x.stride() == (K, 1) and weight.stride() == (K, 1)
    assert K % 8 == 0 and N % 8 == 0, "TMA needs rows of a multiple of 16 bytes"
    assert x.data_ptr() % 16 == 0 and weight.data_ptr() % 16 == 0
    y = torch.empty((M, N), dtype=torch.float16, device=x.device)
    linear_tma[(triton.cdiv(M, BLOCK_M) * triton.cdiv(N, BLOCK_N),)](
        TensorDescriptor.from_tensor(x, [BLOCK_M, BLOCK_K]),
        TensorDescriptor.from_tensor(weight, [BLOCK_N, BLOCK_K]),
        TensorDescriptor.from_tensor(y, [BLOCK_M, BLOCK_N]),
        M,
        N,
        K,
        BLOCK_M,
        BLOCK_N,
        BLOCK_K,
    )
    return y
