from typing import NamedTuple

import torch
import triton
import triton.language as tl


class Block(NamedTuple):
    rows: int = 8
    cols: int = 64


@triton.jit
def scatter_rows(packed, order, restored, count, feat, R: tl.constexpr, C: tl.constexpr):
    src = tl.program_id(0).to(tl.int64) * R + tl.arange(0, R)
    src_ok = src < count
    dst = tl.load(order + src, mask=src_ok, other=0)
    for c0 in tl.range(0, feat, C):
        c = c0 + tl.arange(0, C)
        c_ok = (c < feat)[None, :]
        data = tl.load(
            packed + src[:, None] * feat + c[None, :], mask=src_ok[:, None] & c_ok, other=0.0
        )
        tl.store(restored + dst[:, None] * feat + c[None, :], data, mask=src_ok[:, None] & c_ok)


def unsort(packed, expert_of_token):
    """packed holds the tokens in the order of their experts; this puts them back in token order."""
    count, feat = packed.shape
    assert expert_of_token.shape == (count,)
    assert packed.is_contiguous()
    order = torch.argsort(expert_of_token, stable=True).contiguous()
    restored = torch.empty_like(packed)
    block = Block()
    scatter_rows[((count + block.rows - 1) // block.rows,)](
        packed, order, restored, count, feat, *block
    )
    return restored
