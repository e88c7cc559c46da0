import torch
import triton
import triton.language as tl


@triton.jit
def masked_mean_kernel(
    hidden, lengths, pooled, seq_len, dim, BLOCK_S: tl.constexpr, BLOCK_D: tl.constexpr
):
    b = tl.program_id(0).to(tl.int64)
    d = tl.program_id(1) * BLOCK_D + tl.arange(0, BLOCK_D)
    length = tl.minimum(tl.maximum(tl.load(lengths + b), 1), seq_len)
    partial = tl.zeros((BLOCK_S, BLOCK_D), tl.float32)
    for s0 in range(0, length, BLOCK_S):
        s = s0 + tl.arange(0, BLOCK_S)
        offs = (b * seq_len + s[:, None]) * dim + d[None, :]
        partial += tl.load(
            hidden + offs, mask=(s[:, None] < length) & (d[None, :] < dim), other=0.0
        )
    tl.store(pooled + b * dim + d, tl.sum(partial, 0) / length, mask=d < dim)


def mean_pool(hidden_states, prompt_lens):
    batch, seq_len, dim = hidden_states.size()
    assert prompt_lens.size() == (batch,) and dim <= 65536
    pooled = hidden_states.new_empty((batch, dim))
    masked_mean_kernel[batch, triton.cdiv(dim, 64)](
        hidden_states.contiguous(),
        prompt_lens.contiguous(),
        pooled,
        seq_len,
        dim,
        BLOCK_S=16,
        BLOCK_D=64,
    )
    return pooled
