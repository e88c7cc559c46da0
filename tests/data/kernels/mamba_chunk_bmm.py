import torch
import triton
import triton.language as tl


@triton.jit
def _bmm_chunk_fwd_kernel(
    a_ptr,
    b_ptr,
    out_ptr,
    seqlen,
    chunk_size,
    K,
    ngroups,
    nchunks,
    BLOCK_SIZE_M: tl.constexpr,
    BLOCK_SIZE_N: tl.constexpr,
    BLOCK_SIZE_K: tl.constexpr,
):
    pid_b = tl.program_id(axis=1).to(tl.int64)
    pid_ch = tl.program_id(axis=2)
    pid_c = pid_ch // ngroups
    pid_h = pid_ch - pid_c * ngroups
    num_pid_n = tl.cdiv(chunk_size, BLOCK_SIZE_N)
    pid_m = tl.program_id(axis=0) // num_pid_n
    pid_n = tl.program_id(axis=0) % num_pid_n
    stride_seqlen = ngroups * K
    start = (pid_b * seqlen + pid_c * chunk_size) * stride_seqlen + pid_h * K

    offs_m = pid_m * BLOCK_SIZE_M + tl.arange(0, BLOCK_SIZE_M)
    offs_n = pid_n * BLOCK_SIZE_N + tl.arange(0, BLOCK_SIZE_N)
    offs_k = tl.arange(0, BLOCK_SIZE_K)
    a_ptrs = a_ptr + start + (offs_m[:, None] * stride_seqlen + offs_k[None, :])
    b_ptrs = b_ptr + start + (offs_k[:, None] + offs_n[None, :] * stride_seqlen)
    chunk_size_limit = min(chunk_size, seqlen - pid_c * chunk_size)
    acc = tl.zeros((BLOCK_SIZE_M, BLOCK_SIZE_N), dtype=tl.float32)
    for k in range(0, tl.cdiv(K, BLOCK_SIZE_K)):
        a = tl.load(
            a_ptrs,
            mask=(offs_m[:, None] < chunk_size_limit) & (offs_k[None, :] < K - k * BLOCK_SIZE_K),
            other=0.0,
        )
        b = tl.load(
            b_ptrs,
            mask=(offs_k[:, None] < K - k * BLOCK_SIZE_K) & (offs_n[None, :] < chunk_size_limit),
            other=0.0,
        )
        acc += tl.dot(a, b)
        a_ptrs += BLOCK_SIZE_K
        b_ptrs += BLOCK_SIZE_K

    out_ptr += (pid_b * nchunks * ngroups + pid_ch) * chunk_size * chunk_size
    tl.store(
        out_ptr + offs_m[:, None] * chunk_size + offs_n[None, :],
        acc,
        mask=(offs_m[:, None] < chunk_size) & (offs_n[None, :] < chunk_size),
    )


def _bmm_chunk_fwd(a, b, chunk_size):
    batch, seqlen, ngroups, k = a.shape
    assert b.shape == a.shape and 1 <= chunk_size <= 512 and k <= 512 and ngroups <= 64
    nchunks = triton.cdiv(seqlen, chunk_size)
    assert batch <= 65535 and nchunks * ngroups <= 65535
    out = torch.empty(
        (batch, nchunks, ngroups, chunk_size, chunk_size), device=a.device, dtype=a.dtype
    )
    grid = (triton.cdiv(chunk_size, 32) * triton.cdiv(chunk_size, 64), batch, nchunks * ngroups)
    _bmm_chunk_fwd_kernel[grid](
        a.contiguous(), b.contiguous(), out, seqlen, chunk_size, k, ngroups, nchunks, 32, 64, 32
    )
    return out
