import torch
import triton
import triton.language as tl


@triton.jit
def kernel(A, B, out, ks0, ks1, ks2, EVEN_K: tl.constexpr):
    BLOCK_M: tl.constexpr = 64
    BLOCK_N: tl.constexpr = 64
    BLOCK_K: tl.constexpr = 32
    GROUP_M: tl.constexpr = 8
    M = ks0
    N = ks1
    K = ks2
    pid = tl.program_id(0)
    grid_m = (M + BLOCK_M - 1) // BLOCK_M
    grid_n = (N + BLOCK_N - 1) // BLOCK_N
    width = GROUP_M * grid_n
    group_id = pid // width
    group_size = min(grid_m - group_id * GROUP_M, GROUP_M)
    pid_m = group_id * GROUP_M + (pid % group_size)
    pid_n = (pid % width) // group_size
    rm = pid_m * BLOCK_M + tl.arange(0, BLOCK_M)
    rn = pid_n * BLOCK_N + tl.arange(0, BLOCK_N)
    offs_a_m = tl.max_contiguous(tl.multiple_of(rm % M, BLOCK_M), BLOCK_M)
    offs_b_n = rn % N
    offs_k = tl.arange(0, BLOCK_K)
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k_idx in range(0, tl.cdiv(K, BLOCK_K)):
        if not EVEN_K:
            a_mask = offs_k[None, :] < (K - k_idx * BLOCK_K)
            b_mask = offs_k[:, None] < (K - k_idx * BLOCK_K)
        a_k = offs_k[None, :] + (k_idx * BLOCK_K)
        b_k = offs_k[:, None] + (k_idx * BLOCK_K)
        idx_m = offs_a_m[:, None]
        xindex = a_k + ks2 * idx_m
        if EVEN_K:
            a = tl.load(A + xindex)
        else:
            a = tl.load(A + xindex, mask=a_mask, other=0.0)
        idx_n = offs_b_n[None, :]
        xindex = idx_n + ks1 * b_k
        if EVEN_K:
            b = tl.load(B + xindex)
        else:
            b = tl.load(B + xindex, mask=b_mask, other=0.0)
        acc += tl.dot(a, b)
    idx_m = rm[:, None]
    idx_n = rn[None, :]
    mask = (idx_m < M) & (idx_n < N)
    xindex = idx_n + ks1 * idx_m
    tl.store(out + tl.broadcast_to(xindex, acc.shape), acc, mask)


def call(a, b):
    s0, s2 = a.shape
    s1 = b.shape[1]
    assert b.shape[0] == s2 and a.is_contiguous() and b.is_contiguous()
    assert s0 * s2 < 2**31 and s2 * s1 < 2**31 and s0 * s1 < 2**31
    out = torch.empty((s0, s1), device=a.device, dtype=a.dtype)
    kernel[(triton.cdiv(s0, 64) * triton.cdiv(s1, 64), 1, 1)](
        a, b, out, s0, s1, s2, EVEN_K=s2 % 32 == 0
    )
    return out
