import torch
import triton
import triton.language as tl


@triton.jit
def kernel(
    a_ptr,
    b_ptr,
    c_ptr,
    w_ptr,
    sorted_ids_ptr,
    expert_ids_ptr,
    padded_ptr,
    N,
    K,
    EM,
    num_valid,
    stride_am,
    stride_ak,
    stride_be,
    stride_bk,
    stride_bn,
    stride_cm,
    stride_cn,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    top_k: tl.constexpr,
):
    pid = tl.program_id(0)
    rows, cols = tl.cdiv(EM, BM), tl.cdiv(N, BN)
    width = GROUP_M * cols
    first = pid // width * GROUP_M
    size = min(rows - first, GROUP_M)
    pid_m = first + (pid % width) % size
    pid_n = (pid % width) // size
    if pid_m * BM >= tl.load(padded_ptr):
        return
    token = tl.load(sorted_ids_ptr + pid_m * BM + tl.arange(0, BM).to(tl.int64)).to(tl.int64)
    valid = token < num_valid
    n = (pid_n * BN + tl.arange(0, BN).to(tl.int64)) % N
    k = tl.arange(0, BK).to(tl.int64)
    a_ptrs = a_ptr + token[:, None] // top_k * stride_am + k[None, :] * stride_ak
    expert = tl.load(expert_ids_ptr + pid_m).to(tl.int64)
    b_ptrs = b_ptr + expert * stride_be + k[:, None] * stride_bk + n[None, :] * stride_bn
    acc = tl.zeros((BM, BN), tl.float32)
    for i in range(tl.cdiv(K, BK)):
        a = tl.load(a_ptrs, valid[:, None] & (k[None, :] < K - i * BK), 0.0)
        b = tl.load(b_ptrs, k[:, None] < K - i * BK, 0.0)
        acc += tl.dot(a, b)
        a_ptrs += BK * stride_ak
        b_ptrs += BK * stride_bk
    acc *= tl.load(w_ptr + token, valid, 0)[:, None]
    cn = pid_n * BN + tl.arange(0, BN)
    tl.store(
        c_ptr + stride_cm * token[:, None] + stride_cn * cn[None, :],
        acc,
        valid[:, None] & (cn[None, :] < N),
    )


def fused_moe(A, B, weights, sorted_ids, expert_ids, padded):
    M, K = A.shape
    E, N, K2 = B.shape
    top_k = weights.shape[1]
    assert K == K2 and weights.shape[0] == M and weights.is_contiguous()
    assert (
        A.is_contiguous()
        and B.is_contiguous()
        and sorted_ids.is_contiguous()
        and expert_ids.is_contiguous()
    )
    EM = sorted_ids.shape[0]
    assert EM % 64 == 0 and expert_ids.shape[0] == EM // 64
    assert EM <= 2**20 and N <= 2**20
    C = torch.empty((M, top_k, N), device=A.device, dtype=A.dtype)
    kernel[(triton.cdiv(EM, 64) * triton.cdiv(N, 64),)](
        A,
        B,
        C,
        weights,
        sorted_ids,
        expert_ids,
        padded,
        N,
        K,
        EM,
        weights.numel(),
        A.stride(0),
        A.stride(1),
        B.stride(0),
        B.stride(2),
        B.stride(1),
        C.stride(1),
        C.stride(2),
        64,
        64,
        32,
        8,
        top_k,
    )
    return C
