import torch
import triton
import triton.language as tl


@triton.jit
def _compute_pid(tile_id, tiles_per_group, num_pid_m, GROUP_M: tl.constexpr):
    first = (tile_id // tiles_per_group) * GROUP_M
    height = tl.minimum(num_pid_m - first, GROUP_M)
    return first + tile_id % height, (tile_id % tiles_per_group) // height


@triton.jit
def linear_persistent_kernel(
    x_ptr,
    w_ptr,
    bias_ptr,
    y_ptr,
    M,
    N,
    K,
    stride_xm,
    stride_wn,
    stride_ym,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    GROUP_M: tl.constexpr,
    NUM_SMS: tl.constexpr,
    X_LARGE: tl.constexpr,
    W_LARGE: tl.constexpr,
    Y_LARGE: tl.constexpr,
    HAS_BIAS: tl.constexpr,
):
    start_pid = tl.program_id(axis=0)
    num_pid_m = tl.cdiv(M, BLOCK_M)
    num_pid_n = tl.cdiv(N, BLOCK_N)
    k_tiles = tl.cdiv(K, BLOCK_K)
    num_tiles = num_pid_m * num_pid_n
    tiles_per_group = GROUP_M * num_pid_n

    for tile_id in tl.range(start_pid, num_tiles, NUM_SMS, flatten=True):
        pid_m, pid_n = _compute_pid(tile_id, tiles_per_group, num_pid_m, GROUP_M)
        offs_m = pid_m * BLOCK_M + tl.arange(0, BLOCK_M)
        offs_n = pid_n * BLOCK_N + tl.arange(0, BLOCK_N)
        offs_xm = tl.where(offs_m < M, offs_m, 0)
        offs_wn = tl.where(offs_n < N, offs_n, 0)
        if X_LARGE:
            offs_xm = offs_xm.to(tl.int64)
        if W_LARGE:
            offs_wn = offs_wn.to(tl.int64)

        acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
        for ki in range(k_tiles):
            offs_k = ki * BLOCK_K + tl.arange(0, BLOCK_K)
            x = tl.load(
                x_ptr + (offs_xm[:, None] * stride_xm + offs_k[None, :]),
                mask=offs_k[None, :] < K,
                other=0.0,
            )
            w = tl.load(
                w_ptr + (offs_k[:, None] + offs_wn[None, :] * stride_wn),
                mask=offs_k[:, None] < K,
                other=0.0,
            )
            acc = tl.dot(x, w, acc)

        if HAS_BIAS:
            acc += tl.load(bias_ptr + offs_n, mask=offs_n < N, other=0.0).to(tl.float32)[None, :]
        offs_ym = offs_m
        if Y_LARGE:
            offs_ym = offs_ym.to(tl.int64)
        y_ptrs = y_ptr + stride_ym * offs_ym[:, None] + offs_n[None, :]
        tl.store(
            y_ptrs,
            acc.to(y_ptr.dtype.element_ty),
            mask=(offs_m[:, None] < M) & (offs_n[None, :] < N),
        )


def linear_batch_invariant(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None):
    assert x.is_contiguous() and weight.is_contiguous()
    assert x.shape[1] == weight.shape[1], "Incompatible dimensions"
    M, K = x.shape
    N, _ = weight.shape
    assert bias is None or (bias.shape == (N,) and bias.is_contiguous())
    NUM_SMS = torch.cuda.get_device_properties(x.device).multi_processor_count
    y = torch.empty((M, N), device=x.device, dtype=x.dtype)

    def grid(META):
        return (min(NUM_SMS, triton.cdiv(M, META["BLOCK_M"]) * triton.cdiv(N, META["BLOCK_N"])),)

    linear_persistent_kernel[grid](
        x,
        weight,
        bias,
        y,
        M,
        N,
        K,
        K,
        K,
        N,
        BLOCK_M=128,
        BLOCK_N=128,
        BLOCK_K=64,
        GROUP_M=8,
        NUM_SMS=NUM_SMS,
        X_LARGE=M * K > 2**30,
        W_LARGE=N * K > 2**30,
        Y_LARGE=(M + 128) * N > 2**30,
        HAS_BIAS=bias is not None,
        num_warps=8,
    )
    return y
