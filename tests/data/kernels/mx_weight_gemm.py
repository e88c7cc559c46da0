import torch
import triton
import triton.language as tl

SCALE_GROUP = tl.constexpr(32)


@triton.jit
def _mxint4_linear_kernel(
    x_ptr,
    w_ptr,
    w_scale_ptr,
    y_ptr,
    M,
    N,
    K,
    stride_xm,
    stride_wn,
    stride_sn,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    pid_n = tl.program_id(0)
    pid_m = tl.program_id(1)
    offs_m = (pid_m * BLOCK_M + tl.arange(0, BLOCK_M)).to(tl.int64)[:, None]
    offs_n = (pid_n * BLOCK_N + tl.arange(0, BLOCK_N)).to(tl.int64)[None, :]
    pairs = tl.arange(0, BLOCK_K // 2)

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_K):
        even_k = k + 2 * pairs
        x_mask = (offs_m < M) & (even_k[None, :] < K)
        w_mask = (offs_n < N) & (even_k[:, None] < K)
        x_even = tl.load(x_ptr + offs_m * stride_xm + even_k[None, :], mask=x_mask, other=0.0)
        x_odd = tl.load(x_ptr + offs_m * stride_xm + even_k[None, :] + 1, mask=x_mask, other=0.0)
        packed = tl.load(
            w_ptr + offs_n * stride_wn + (k // 2 + pairs)[:, None], mask=w_mask, other=0
        )
        exponent = tl.load(
            w_scale_ptr + offs_n * stride_sn + (even_k // SCALE_GROUP)[:, None],
            mask=w_mask,
            other=127,
        )
        scale = tl.exp2(exponent.to(tl.float32) - 127.0)
        acc += tl.dot(x_even, (((packed & 0xF).to(tl.float32) - 8.0) * scale).to(x_even.dtype))
        acc += tl.dot(x_odd, (((packed >> 4).to(tl.float32) - 8.0) * scale).to(x_odd.dtype))

    tl.store(y_ptr + offs_m * N + offs_n, acc, mask=(offs_m < M) & (offs_n < N))


def mxint4_linear(x: torch.Tensor, w_packed: torch.Tensor, w_scale: torch.Tensor) -> torch.Tensor:
    M, K = x.shape
    N = w_packed.shape[0]
    assert K % 32 == 0, f"K must be a multiple of the scale group, got {K}"
    assert w_packed.shape == (N, K // 2) and w_packed.dtype == torch.uint8
    assert w_scale.shape == (N, K // 32) and w_scale.dtype == torch.uint8
    assert x.stride(1) == 1 and w_packed.stride(1) == 1 and w_scale.stride(1) == 1
    BLOCK_M = 16 if M <= 32 else 64
    assert triton.cdiv(M, BLOCK_M) <= 65535, "too many rows for one launch"
    y = torch.empty((M, N), dtype=x.dtype, device=x.device)
    grid = (triton.cdiv(N, 64), triton.cdiv(M, BLOCK_M))
    _mxint4_linear_kernel[grid](
        x,
        w_packed,
        w_scale,
        y,
        M,
        N,
        K,
        x.stride(0),
        w_packed.stride(0),
        w_scale.stride(0),
        BLOCK_M=BLOCK_M,
        BLOCK_N=64,
        BLOCK_K=128,
    )
    return y
