import torch
import triton
import triton.language as tl


@triton.jit
def _grouped_dw_kernel(
    grad_ptr,
    x_ptr,
    dw_ptr,
    ends_ptr,
    N,
    K,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    BLOCK_M: tl.constexpr,
):
    g = tl.program_id(1)
    m_start = 0
    if g > 0:
        m_start = tl.load(ends_ptr + g - 1)
    m_end = tl.load(ends_ptr + g)
    tiles_k = tl.cdiv(K, BLOCK_K)
    ns = (tl.program_id(0) // tiles_k).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    ks = (tl.program_id(0) % tiles_k) * BLOCK_K + tl.arange(0, BLOCK_K)
    dw = tl.zeros((BLOCK_N, BLOCK_K), dtype=tl.float32)
    for m0 in range(m_start, m_end, BLOCK_M):
        ms = (m0 + tl.arange(0, BLOCK_M)).to(tl.int64)
        in_group = ms < m_end
        grad_t = tl.load(
            grad_ptr + ms[None, :] * N + ns[:, None],
            mask=in_group[None, :] & (ns[:, None] < N),
            other=0.0,
        )
        x = tl.load(
            x_ptr + ms[:, None] * K + ks[None, :],
            mask=in_group[:, None] & (ks[None, :] < K),
            other=0.0,
        )
        dw += tl.dot(grad_t, x)
    tl.store(
        dw_ptr + (g.to(tl.int64) * N + ns[:, None]) * K + ks[None, :],
        dw,
        mask=(ns[:, None] < N) & (ks[None, :] < K),
    )


def grouped_weight_grad(grad_output, x, tokens_per_expert):
    total, N = grad_output.shape
    K = x.shape[1]
    num_experts = len(tokens_per_expert)
    assert (
        x.shape[0] == total == sum(tokens_per_expert)
        and min(tokens_per_expert) >= 0
        and num_experts <= 4096
    )
    ends = torch.tensor(
        [sum(tokens_per_expert[: e + 1]) for e in range(num_experts)],
        dtype=torch.int32,
        device=x.device,
    )
    dw = torch.empty(num_experts, N, K, dtype=x.dtype, device=x.device)
    grid = (triton.cdiv(N, 64) * triton.cdiv(K, 64), num_experts)
    _grouped_dw_kernel[grid](grad_output.contiguous(), x.contiguous(), dw, ends, N, K, 64, 64, 32)
    return dw
