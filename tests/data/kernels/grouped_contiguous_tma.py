import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

ALIGN = 64


@triton.jit
def m_grouped_tma_kernel(
    a_desc,
    b_desc,
    c_desc,
    m_indices_ptr,
    N,
    K,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    num_n = tl.cdiv(N, BLOCK_N)
    m_start = tl.program_id(0) // num_n * BLOCK_M
    n_start = tl.program_id(0) % num_n * BLOCK_N
    group = tl.load(m_indices_ptr + m_start)
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        a = a_desc.load([m_start, k])
        b = b_desc.load([group, n_start, k]).reshape(BLOCK_N, BLOCK_K)
        acc = tl.dot(a, b.T, acc)
    c_desc.store([m_start, n_start], acc.to(c_desc.dtype))


def m_grouped_gemm_contiguous(a, b, m_indices):
    """m_indices gives each row's group, and is constant over each run of ALIGN rows."""
    M, K = a.shape
    _, N, _ = b.shape
    assert b.shape[2] == K and m_indices.shape == (M,) and m_indices.dtype == torch.int32
    assert a.is_contiguous() and b.is_contiguous() and m_indices.is_contiguous()
    assert K % 8 == 0 and N % 8 == 0
    c = a.new_empty(M, N)
    BLOCK_N, BLOCK_K = 64, 32
    a_desc = TensorDescriptor.from_tensor(a, [ALIGN, BLOCK_K])
    b_desc = TensorDescriptor.from_tensor(b, [1, BLOCK_N, BLOCK_K])
    c_desc = TensorDescriptor.from_tensor(c, [ALIGN, BLOCK_N])
    grid = (triton.cdiv(M, ALIGN) * triton.cdiv(N, BLOCK_N),)
    m_grouped_tma_kernel[grid](a_desc, b_desc, c_desc, m_indices, N, K, ALIGN, BLOCK_N, BLOCK_K)
    return c
