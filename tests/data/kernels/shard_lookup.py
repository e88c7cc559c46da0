import torch
import triton
import triton.language as tl


@triton.jit
def lookup(ids_ptr, table_ptr, emb_ptr, vocab_start, vocab_rows, hidden, PIECE: tl.constexpr):
    position = tl.program_id(0)
    h = tl.program_id(1) * PIECE + tl.arange(0, PIECE)
    token = tl.load(ids_ptr + position)
    owned = (token >= vocab_start) & (token < vocab_start + vocab_rows)
    local = tl.where(owned, token, vocab_start) - vocab_start
    vector = tl.load(
        table_ptr + local.to(tl.int64) * hidden + h, mask=owned & (h < hidden), other=0.0
    )
    tl.store(emb_ptr + position.to(tl.int64) * hidden + h, vector, mask=h < hidden)


def sharded_embedding(ids, table, vocab_start=0):
    """Tokens that belong to another rank's shard give zeros."""
    assert ids.dim() == 1 and ids.dtype == torch.int32 and ids.is_contiguous()
    assert table.dim() == 2 and table.is_contiguous()
    vocab_rows, hidden = table.shape
    assert 0 <= vocab_start < 2**30
    assert hidden <= 65535 * 128
    emb = table.new_empty((ids.numel(), hidden))
    grid = (ids.numel(), triton.cdiv(hidden, 128))
    lookup[grid](ids, table, emb, vocab_start, vocab_rows, hidden, PIECE=128)
    return emb
