import torch
import triton
import triton.language as tl


@triton.jit
def _scatter2scatter(
    X_ptr,
    W_ptr,
    Y_ptr,
    in_idx_ptr,
    out_idx_ptr,
    M,
    N,
    K,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    NO_K_MASK: tl.constexpr,
    NO_N_MASK: tl.constexpr,
):
    pid = tl.program_id(axis=0)
    N_BLOCK_COUNT = tl.cdiv(N, BLOCK_N)
    M_block = (pid // N_BLOCK_COUNT) * BLOCK_M + tl.arange(0, BLOCK_M)
    N_block = (pid % N_BLOCK_COUNT) * BLOCK_N + tl.arange(0, BLOCK_N)
    M_mask, N_mask = M_block < M, N_block < N
    M_in_idx = tl.load(in_idx_ptr + M_block, mask=M_mask, other=0).to(tl.int64)
    M_out_idx = tl.load(out_idx_ptr + M_block, mask=M_mask, other=0).to(tl.int64)

    K_block = tl.arange(0, BLOCK_K)
    X_blk_ptrs = X_ptr + M_in_idx[:, None] * K + K_block[None, :]
    W_blk_ptrs = W_ptr + N_block[None, :].to(tl.int64) * K + K_block[:, None]
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for K_block_id in range(tl.cdiv(K, BLOCK_K)):
        if NO_K_MASK:
            x = tl.load(X_blk_ptrs)
            if NO_N_MASK:
                w = tl.load(W_blk_ptrs)
            else:
                w = tl.load(W_blk_ptrs, mask=N_mask[None, :], other=0.0)
        else:
            K_mask = (K_block_id * BLOCK_K + K_block) < K
            x = tl.load(X_blk_ptrs, mask=K_mask[None, :], other=0.0)
            w = tl.load(W_blk_ptrs, mask=K_mask[:, None] & N_mask[None, :], other=0.0)
        X_blk_ptrs += BLOCK_K
        W_blk_ptrs += BLOCK_K
        acc += tl.dot(x, w)
    tl.store(
        Y_ptr + M_out_idx[:, None] * N + N_block[None, :],
        acc,
        mask=M_mask[:, None] & N_mask[None, :],
    )


def scatter2scatter(X, W, in_idx, out_idx):
    """Y[out_idx] = X[in_idx] @ W.T, where in_idx holds rows of X and out_idx is a permutation."""
    N, K = W.shape
    M = in_idx.size(0)
    assert X.size(1) == K and in_idx.shape == out_idx.shape == (M,)
    Y = torch.empty((M, N), device=X.device, dtype=X.dtype)
    BLOCK_M, BLOCK_N, BLOCK_K = 64, 64, 32
    _scatter2scatter[(triton.cdiv(M, BLOCK_M) * triton.cdiv(N, BLOCK_N),)](
        X.contiguous(),
        W.contiguous(),
        Y,
        in_idx.contiguous(),
        out_idx.contiguous(),
        M,
        N,
        K,
        BLOCK_M,
        BLOCK_N,
        BLOCK_K,
        NO_K_MASK=K % BLOCK_K == 0,
        NO_N_MASK=N % BLOCK_N == 0,
    )
    return Y
