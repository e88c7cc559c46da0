import torch
import triton
import triton.language as tl


def pick_config(M):
    if M <= 16:
        return {"BLOCK_M": 16, "BLOCK_N": 64, "BLOCK_K": 64, "SWAP_AB": True}
    if M <= 128:
        return {"BLOCK_M": 32, "BLOCK_N": 64, "BLOCK_K": 32, "SWAP_AB": False}
    return {"BLOCK_M": 128, "BLOCK_N": 64, "BLOCK_K": 32, "SWAP_AB": False}


@triton.jit
def fetch(ptr, i, j, size_i, size_j, stride_i, stride_j):
    offsets = i.to(tl.int64)[:, None] * stride_i + j.to(tl.int64)[None, :] * stride_j
    return tl.load(ptr + offsets, mask=(i[:, None] < size_i) & (j[None, :] < size_j), other=0.0)


@triton.jit
def adaptive_kernel(
    a_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    stride_am,
    stride_ak,
    stride_bk,
    stride_bn,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    SWAP_AB: tl.constexpr,
):
    blocks_n = tl.cdiv(N, BLOCK_N)
    ms = tl.program_id(0) // blocks_n * BLOCK_M + tl.arange(0, BLOCK_M)
    ns = tl.program_id(0) % blocks_n * BLOCK_N + tl.arange(0, BLOCK_N)
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        ks = k + tl.arange(0, BLOCK_K)
        if SWAP_AB:
            bt = fetch(b_ptr, ns, ks, N, K, stride_bn, stride_bk)
            at = fetch(a_ptr, ks, ms, K, M, stride_ak, stride_am)
            acc += tl.trans(tl.dot(bt, at))
        else:
            a = fetch(a_ptr, ms, ks, M, K, stride_am, stride_ak)
            b = fetch(b_ptr, ks, ns, K, N, stride_bk, stride_bn)
            acc += tl.dot(a, b)
    tl.store(
        c_ptr + ms.to(tl.int64)[:, None] * N + ns[None, :],
        acc,
        mask=(ms[:, None] < M) & (ns[None, :] < N),
    )


def matmul(a, b):
    assert a.ndim == 2 and b.ndim == 2, "matrices only"
    assert a.shape[1] == b.shape[0] and a.dtype == b.dtype
    M, K = a.shape
    _, N = b.shape
    config = pick_config(M)
    c = torch.empty((M, N), dtype=a.dtype, device=a.device)
    grid = (triton.cdiv(M, config["BLOCK_M"]) * triton.cdiv(N, config["BLOCK_N"]),)
    adaptive_kernel[grid](
        a, b, c, M, N, K, a.stride(0), a.stride(1), b.stride(0), b.stride(1), **config
    )
    return c
