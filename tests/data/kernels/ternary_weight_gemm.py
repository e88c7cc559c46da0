import torch
import triton
import triton.language as tl


@triton.autotune(
    configs=[
        triton.Config({"BLOCK_SIZE_M": 32, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 32}, num_warps=4),
        triton.Config({"BLOCK_SIZE_M": 64, "BLOCK_SIZE_N": 128, "BLOCK_SIZE_K": 64}, num_warps=8),
    ],
    key=["M", "N", "K"],
)
@triton.jit
def bitlinear_kernel(
    a_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    BLOCK_SIZE_M: tl.constexpr,
    BLOCK_SIZE_N: tl.constexpr,
    BLOCK_SIZE_K: tl.constexpr,
):
    # Bits 2i and 2i + 1 of packed row r hold the weight of row i * K / 4 + r.
    pid = tl.program_id(axis=0)
    num_pid_n = tl.cdiv(N, BLOCK_SIZE_N)
    offs_m = (pid // num_pid_n * BLOCK_SIZE_M + tl.arange(0, BLOCK_SIZE_M)).to(tl.int64)
    offs_n = pid % num_pid_n * BLOCK_SIZE_N + tl.arange(0, BLOCK_SIZE_N)
    packed_k = K // 4

    accumulator = tl.zeros((BLOCK_SIZE_M, BLOCK_SIZE_N), dtype=tl.float32)
    for j in range(0, tl.cdiv(packed_k, BLOCK_SIZE_K)):
        offs_k = (j * BLOCK_SIZE_K + tl.arange(0, BLOCK_SIZE_K)).to(tl.int64)
        k_mask = offs_k < packed_k
        packed = tl.load(
            b_ptr + offs_k[:, None] * N + offs_n[None, :],
            mask=k_mask[:, None] & (offs_n[None, :] < N),
            other=0,
        )
        for i in tl.static_range(4):
            a = tl.load(
                a_ptr + offs_m[:, None] * K + i * packed_k + offs_k[None, :],
                mask=(offs_m[:, None] < M) & k_mask[None, :],
                other=0.0,
            )
            b = ((packed.to(tl.int32) >> (2 * i)) & 3) - 1
            accumulator += tl.dot(a, b.to(a.dtype))

    c_mask = (offs_m[:, None] < M) & (offs_n[None, :] < N)
    tl.store(c_ptr + offs_m[:, None] * N + offs_n[None, :], accumulator, mask=c_mask)


def bitlinear(a, b):
    assert a.shape[1] == b.shape[0] * 4, "the weight packs four rows in a byte"
    assert a.is_contiguous() and b.is_contiguous()
    M, K = a.shape
    _, N = b.shape
    c = torch.empty((M, N), device=a.device, dtype=a.dtype)
    grid = lambda META: (
        triton.cdiv(M, META["BLOCK_SIZE_M"]) * triton.cdiv(N, META["BLOCK_SIZE_N"]),
    )
    bitlinear_kernel[grid](a, b, c, M, N, K)
    return c
