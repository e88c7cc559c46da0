import torch
import triton
import triton.language as tl


@triton.jit
def gptq_matmul_kernel(
    a_ptr,
    qweight_ptr,
    scales_ptr,
    c_ptr,
    M,
    N,
    K,
    GROUP_SIZE: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    """qweight is (K // 8, N) int32, with eight 4-bit weights along K in each word."""
    pid = tl.program_id(0)
    num_pid_m = tl.cdiv(M, BLOCK_M)
    offs_m = (pid % num_pid_m).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)
    offs_n = (pid // num_pid_m).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    offs_k = tl.arange(0, BLOCK_K)
    m_mask = offs_m[:, None] < M
    n_mask = offs_n[None, :] < N
    shifter = (offs_k % 8) * 4

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K // BLOCK_K):
        ks = k * BLOCK_K + offs_k.to(tl.int64)
        a = tl.load(a_ptr + offs_m[:, None] * K + ks[None, :], mask=m_mask, other=0.0)
        words = tl.load(
            qweight_ptr + (ks[:, None] // 8) * N + offs_n[None, :], mask=n_mask, other=0
        )
        scales = tl.load(
            scales_ptr + (ks[:, None] // GROUP_SIZE) * N + offs_n[None, :], mask=n_mask, other=0.0
        )
        b = (((words >> shifter[:, None]) & 0xF) - 8) * scales
        acc += tl.dot(a, b.to(a.dtype))
    tl.store(c_ptr + offs_m[:, None] * N + offs_n[None, :], acc, mask=m_mask & n_mask)


def gptq_matmul(a, qweight, scales, group_size=32):
    M, K = a.shape
    N = qweight.shape[1]
    assert group_size in (32, 64, 128) and K % group_size == 0
    assert qweight.shape[0] == K // 8 and scales.shape == (K // group_size, N)
    assert a.is_contiguous() and qweight.is_contiguous() and scales.is_contiguous()
    c = torch.empty((M, N), device=a.device, dtype=a.dtype)
    grid = lambda META: (triton.cdiv(M, META["BLOCK_M"]) * triton.cdiv(N, META["BLOCK_N"]),)
    gptq_matmul_kernel[grid](
        a, qweight, scales, c, M, N, K, group_size, BLOCK_M=32, BLOCK_N=64, BLOCK_K=32
    )
    return c
