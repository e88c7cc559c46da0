import torch
import triton
import triton.language as tl

MAX_TOKENS = 131072
MAX_VOCAB = 262144
MAX_HIDDEN = 4096


@triton.jit
def logits_kernel(
    hidden_ptr,
    embed_ptr,
    logits_ptr,
    inv_temperature,
    num_tokens,
    vocab_size,
    HIDDEN: tl.constexpr,
    BLOCK_T: tl.constexpr,
    BLOCK_V: tl.constexpr,
    BLOCK_H: tl.constexpr,
):
    token_ids = tl.program_id(0) * BLOCK_T + tl.arange(0, BLOCK_T)
    vocab_ids = tl.program_id(1) * BLOCK_V + tl.arange(0, BLOCK_V)
    token_mask = token_ids < num_tokens
    vocab_mask = vocab_ids < vocab_size
    lanes = tl.arange(0, BLOCK_H)

    hidden_ptrs = hidden_ptr + token_ids[:, None] * HIDDEN + lanes[None, :]
    embed_ptrs = embed_ptr + vocab_ids[:, None] * HIDDEN + lanes[None, :]
    logits = tl.zeros((BLOCK_T, BLOCK_V), dtype=tl.float32)
    for h in range(0, HIDDEN, BLOCK_H):
        states = tl.load(hidden_ptrs + h, mask=token_mask[:, None], other=0.0)
        embeds = tl.load(embed_ptrs + h, mask=vocab_mask[:, None], other=0.0)
        logits = tl.dot(states, embeds.trans(), logits)

    row_start = token_ids.to(tl.int64) * vocab_size
    tl.store(
        logits_ptr + row_start[:, None] + vocab_ids[None, :],
        logits * inv_temperature,
        mask=token_mask[:, None] & vocab_mask[None, :],
    )


def compute_logits(hidden_states, embedding, temperature=1.0):
    assert hidden_states.ndim == 2 and embedding.ndim == 2
    assert hidden_states.is_contiguous() and embedding.is_contiguous()
    assert hidden_states.dtype == embedding.dtype == torch.float16
    assert temperature > 0
    num_tokens, hidden = hidden_states.shape
    vocab_size = embedding.shape[0]
    assert embedding.shape[1] == hidden and hidden % 64 == 0
    assert num_tokens <= MAX_TOKENS and vocab_size <= MAX_VOCAB and hidden <= MAX_HIDDEN
    logits = torch.empty((num_tokens, vocab_size), dtype=torch.float32, device=hidden_states.device)
    logits_kernel[(triton.cdiv(num_tokens, 64), triton.cdiv(vocab_size, 128))](
        hidden_states,
        embedding,
        logits,
        1.0 / temperature,
        num_tokens,
        vocab_size,
        HIDDEN=hidden,
        BLOCK_T=64,
        BLOCK_V=128,
        BLOCK_H=64,
    )
    return logits
