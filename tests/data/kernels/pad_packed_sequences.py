import itertools

import torch
import triton
import triton.language as tl


@triton.jit
def _pad_input_kernel(
    packed,
    cu_seqlens,
    padded,
    max_seqlen,
    D,
    pad_value,
    BLOCK_T: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    t = tl.program_id(0) * BLOCK_T + tl.arange(0, BLOCK_T)
    seq = tl.program_id(1).to(tl.int64)
    d = tl.program_id(2) * BLOCK_D + tl.arange(0, BLOCK_D)

    begin = tl.load(cu_seqlens + seq).to(tl.int64)
    length = tl.load(cu_seqlens + seq + 1) - begin
    values = tl.load(
        packed + (begin + t[:, None]) * D + d[None, :],
        mask=(t[:, None] < length) & (d[None, :] < D),
        other=pad_value,
    )
    tl.store(
        padded + (seq * max_seqlen + t[:, None]) * D + d[None, :],
        values,
        mask=(t[:, None] < max_seqlen) & (d[None, :] < D),
    )


def pad_input(packed, seqlens, pad_value=0.0):
    total, D = packed.shape
    batch, max_seqlen = len(seqlens), max(seqlens)
    assert packed.is_contiguous() and sum(seqlens) == total and min(seqlens) >= 0
    assert batch <= 65535 and D <= 65536
    cu_seqlens = torch.tensor(
        [0, *itertools.accumulate(seqlens)], dtype=torch.int32, device=packed.device
    )
    padded = packed.new_empty((batch, max_seqlen, D))
    grid = (triton.cdiv(max_seqlen, 16), batch, triton.cdiv(D, 64))
    _pad_input_kernel[grid](
        packed, cu_seqlens, padded, max_seqlen, D, pad_value, BLOCK_T=16, BLOCK_D=64
    )
    return padded
