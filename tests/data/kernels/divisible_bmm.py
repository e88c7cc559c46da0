import logging

import torch
import triton
import triton.language as tl

logger = logging.getLogger(__name__)


def heur_divisible_k(args):
    return args["K"] % args["TILE_K"] == 0


@triton.autotune(
    configs=[
        triton.Config({"TILE_M": m, "TILE_N": 64, "TILE_K": k, "GROUP_M": g})
        for m, k, g in ((32, 32, 1), (64, 64, 2))
    ],
    key=["M", "N", "K"],
)
@triton.heuristics({"DIVISIBLE_K": heur_divisible_k})
@triton.jit
def bmm_kernel(
    A,
    B,
    O,
    M,
    N,
    K,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
    GROUP_M: tl.constexpr,
    DIVISIBLE_K: tl.constexpr,
):
    pid_b = tl.program_id(2).to(tl.int64)
    A += pid_b * M * K
    B += pid_b * K * N
    O += pid_b * M * N

    pidx, pidy = tl.program_id(0), tl.program_id(1)
    if GROUP_M == 1:
        pid_m, pid_n = pidx, pidy
    else:
        gridx, gridy = tl.num_programs(0), tl.num_programs(1)
        pid = pidx + pidy * gridx
        ctas_per_group = gridy * GROUP_M
        group_id = pid // ctas_per_group
        inner_id = pid % ctas_per_group
        GROUP_SIZE = tl.where(group_id * GROUP_M + GROUP_M > gridx, gridx % GROUP_M, GROUP_M)
        pid_m = group_id * GROUP_M + inner_id % GROUP_SIZE
        pid_n = inner_id // GROUP_SIZE

    offs_m = pid_m * TILE_M + tl.arange(0, TILE_M)
    offs_n = pid_n * TILE_N + tl.arange(0, TILE_N)
    offs_k = tl.arange(0, TILE_K)
    mask_m, mask_n = offs_m[:, None] < M, offs_n[None, :] < N
    o = tl.zeros((TILE_M, TILE_N), dtype=tl.float32)
    for _ in range(tl.cdiv(K, TILE_K)):
        if DIVISIBLE_K:
            mask_a, mask_b = mask_m, mask_n
        else:
            mask_a = mask_m & (offs_k[None, :] < K)
            mask_b = mask_n & (offs_k[:, None] < K)
        a = tl.load(A + offs_m[:, None] * K + offs_k[None, :], mask_a, 0.0)
        b = tl.load(B + offs_k[:, None] * N + offs_n[None, :], mask_b, 0.0)
        o += tl.dot(a, b, allow_tf32=False)
        offs_k += TILE_K
    tl.store(O + offs_m[:, None] * N + offs_n[None, :], o, mask_m & mask_n)


def bmm(A, B):
    logger.debug("BMM")
    batch, M, K = A.shape
    N = B.shape[2]
    assert B.shape == (batch, K, N)
    assert batch <= 65535 and max(M, N, K) <= 32768
    A, B = A.contiguous(), B.contiguous()
    out = torch.empty((batch, M, N), dtype=A.dtype, device=A.device)
    grid_fn = lambda meta: (
        triton.cdiv(meta["M"], meta["TILE_M"]),
        triton.cdiv(meta["N"], meta["TILE_N"]),
        batch,
    )
    bmm_kernel[grid_fn](A, B, out, M, N, K)
    return out
