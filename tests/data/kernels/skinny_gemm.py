"""x @ w.T for the few rows of a decode step."""

import torch
import triton
import triton.language as tl


def _candidates():
    configs = []
    for block_n, block_k in ((32, 64), (64, 32)):
        for split in (1, 2, 4):
            configs.append(
                triton.Config(dict(BLOCK_M=16, BLOCK_N=block_n, BLOCK_K=block_k, SPLIT_K=split))
            )
    return configs


@triton.autotune(configs=_candidates(), key=["M", "N", "K"], reset_to_zero=["C"])
@triton.heuristics({"EVEN_K": lambda args: args["K"] % (args["BLOCK_K"] * args["SPLIT_K"]) == 0})
@triton.jit
def _skinny(
    A,
    B,
    C,
    M,
    N,
    K,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    SPLIT_K: tl.constexpr,
    EVEN_K: tl.constexpr,
):
    pid_n = tl.program_id(0)
    pid_m = tl.program_id(1)
    pid_z = tl.program_id(2)
    ms = (pid_m * BLOCK_M + tl.arange(0, BLOCK_M)).to(tl.int64)
    ns = (pid_n * BLOCK_N + tl.arange(0, BLOCK_N)).to(tl.int64)
    ks = (pid_z * BLOCK_K + tl.arange(0, BLOCK_K)).to(tl.int64)
    STEP: tl.constexpr = BLOCK_K * SPLIT_K
    A = A + ((ms % M)[:, None] * K + ks[None, :])
    B = B + (ks[:, None] + (ns % N)[None, :] * K)
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for it in range(tl.cdiv(K, STEP)):
        if EVEN_K:
            a = tl.load(A)
            b = tl.load(B)
        else:
            todo = K - it * STEP
            a = tl.load(A, mask=ks[None, :] < todo, other=0.0)
            b = tl.load(B, mask=ks[:, None] < todo, other=0.0)
        acc += tl.dot(a, b)
        A += STEP
        B += STEP
    C = C + (ms[:, None] * N + ns[None, :])
    keep = (ms < M)[:, None] & (ns < N)[None, :]
    if SPLIT_K == 1:
        tl.store(C, acc, mask=keep)
    else:
        tl.atomic_add(C, acc, mask=keep)


def decode_linear(x, w):
    assert x.dim() == 2 and w.dim() == 2 and x.size(1) == w.size(1)
    assert x.dtype == w.dtype == torch.float16
    x, w = x.contiguous(), w.contiguous()
    M, K = x.shape
    N = w.size(0)
    assert M <= 256, "use the dense path for prefill"
    y = torch.zeros(M, N, device=x.device, dtype=torch.float32)

    def grid(cfg):
        return triton.cdiv(N, cfg["BLOCK_N"]), triton.cdiv(M, cfg["BLOCK_M"]), cfg["SPLIT_K"]

    _skinny[grid](x, w, y, M, N, K)
    return y.to(x.dtype)
