import torch
import triton
import triton.language as tl


@triton.jit
def _sdd_kernel(
    A, B, C, row_indices, column_indices, K, BLOCK: tl.constexpr, BLOCK_K: tl.constexpr
):
    pid = tl.program_id(0)
    pid_m = tl.load(row_indices + pid).to(tl.int64)
    pid_n = tl.load(column_indices + pid).to(tl.int64)
    lanes = tl.arange(0, BLOCK)
    rk = tl.arange(0, BLOCK_K)
    A += (pid_m * BLOCK + lanes)[:, None] * K + rk[None, :]
    B += (pid_n * BLOCK + lanes)[None, :] * K + rk[:, None]
    acc = tl.zeros((BLOCK, BLOCK), dtype=tl.float32)
    for _ in range(0, tl.cdiv(K, BLOCK_K)):
        acc += tl.dot(tl.load(A), tl.load(B))
        A += BLOCK_K
        B += BLOCK_K
    C += pid.to(tl.int64) * BLOCK * BLOCK
    tl.store(C + lanes[:, None] * BLOCK + lanes[None, :], acc.to(C.dtype.element_ty))


def _validate_matmul_dims(M, K, N, block):
    message = "incompatible dimensions: {} is not divisible by {}"
    assert M % block == 0, message.format(M, block)
    assert N % block == 0, message.format(N, block)
    assert K % 32 == 0, message.format(K, 32)


def sdd(lhs, rhs, row_indices, column_indices, block=32):
    """The listed blocks of lhs @ rhs.T. The indices count blocks and lie inside the product."""
    M, K = lhs.shape
    N = rhs.shape[0]
    assert rhs.shape[1] == K and block in (32, 64) and row_indices.shape == column_indices.shape
    _validate_matmul_dims(M, K, N, block)
    (nnz_blocks,) = row_indices.shape
    out = lhs.new_empty(nnz_blocks, block, block)
    _sdd_kernel[(nnz_blocks,)](
        lhs.contiguous(),
        rhs.contiguous(),
        out,
        row_indices.contiguous(),
        column_indices.contiguous(),
        K,
        BLOCK=block,
        BLOCK_K=32,
    )
    return out
