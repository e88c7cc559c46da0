import torch
import triton
import triton.language as tl

BLOCK_M = 16


@triton.jit
def fused_moe_kernel(
    a_ptr,
    b_ptr,
    c_ptr,
    sorted_token_ids_ptr,
    expert_ids_ptr,
    N,
    K,
    num_valid_tokens,
    stride_am,
    stride_be,
    stride_bn,
    stride_cm,
    top_k: tl.constexpr,
    BLOCK_SIZE_M: tl.constexpr,
    BLOCK_SIZE_N: tl.constexpr,
    BLOCK_SIZE_K: tl.constexpr,
):
    pid_m = tl.program_id(0)
    pid_n = tl.program_id(1)
    slots = pid_m.to(tl.int64) * BLOCK_SIZE_M + tl.arange(0, BLOCK_SIZE_M)
    offs_token = tl.load(sorted_token_ids_ptr + slots).to(tl.int64)
    token_mask = offs_token < num_valid_tokens
    off_expert = tl.load(expert_ids_ptr + pid_m).to(tl.int64)

    offs_n = pid_n * BLOCK_SIZE_N + tl.arange(0, BLOCK_SIZE_N).to(tl.int64)
    offs_k = tl.arange(0, BLOCK_SIZE_K)
    a_ptrs = a_ptr + offs_token[:, None] // top_k * stride_am + offs_k[None, :]
    b_ptrs = b_ptr + off_expert * stride_be + (offs_n % N)[None, :] * stride_bn + offs_k[:, None]
    accumulator = tl.zeros((BLOCK_SIZE_M, BLOCK_SIZE_N), dtype=tl.float32)
    for k in range(0, K, BLOCK_SIZE_K):
        a = tl.load(a_ptrs, mask=token_mask[:, None] & (offs_k[None, :] < K - k), other=0.0)
        b = tl.load(b_ptrs, mask=offs_k[:, None] < K - k, other=0.0)
        accumulator += tl.dot(a, b)
        a_ptrs += BLOCK_SIZE_K
        b_ptrs += BLOCK_SIZE_K
    c_ptrs = c_ptr + stride_cm * offs_token[:, None] + offs_n[None, :]
    tl.store(c_ptrs, accumulator, mask=token_mask[:, None] & (offs_n[None, :] < N))


def align_block_size(topk_ids, block, num_experts):
    """Token slots sorted by expert and padded to whole blocks, and each block's expert."""
    flat = topk_ids.flatten()
    assert 0 <= flat.min() and flat.max() < num_experts
    tokens, experts = [], []
    for e in range(num_experts):
        mine = (flat == e).nonzero().flatten()
        padded = torch.nn.functional.pad(mine, (0, -len(mine) % block), value=flat.numel())
        tokens.append(padded)
        experts += [e] * (len(padded) // block)
    return torch.cat(tokens).int(), torch.tensor(experts, dtype=torch.int32, device=flat.device)


def invoke_fused_moe(hidden, w, topk_ids):
    hidden, w = hidden.contiguous(), w.contiguous()
    E, N, K = w.shape
    M, top_k = topk_ids.shape
    assert hidden.shape == (M, K) and M * top_k <= 2**30 and N <= 2**20
    sorted_token_ids, expert_ids = align_block_size(topk_ids, BLOCK_M, E)
    out = torch.empty((M * top_k, N), device=hidden.device, dtype=hidden.dtype)
    grid = (expert_ids.numel(), triton.cdiv(N, 64))
    fused_moe_kernel[grid](
        hidden,
        w,
        out,
        sorted_token_ids,
        expert_ids,
        N,
        K,
        M * top_k,
        hidden.stride(0),
        w.stride(0),
        w.stride(1),
        out.stride(0),
        top_k=top_k,
        BLOCK_SIZE_M=BLOCK_M,
        BLOCK_SIZE_N=64,
        BLOCK_SIZE_K=32,
    )
    return out.view(M, top_k, N)
