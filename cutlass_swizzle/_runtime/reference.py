"""The same result from PyTorch's own operations, for what no kernel of ours takes."""

from __future__ import annotations

import functools
from typing import Any

from .._kernels.compiled import Tensors
from .._problems.signature import GATES, SCALE_BLOCK
from .arguments import FP8, is_block_scaled, torch

_functional = torch.nn.functional
_ACTIVATIONS = {
    "relu": _functional.relu,
    "gelu": _functional.gelu,
    "gelu_tanh": functools.partial(_functional.gelu, approximate="tanh"),
    "silu": _functional.silu,
}


def activated(total: Any, activation: str | None) -> Any:
    if activation in GATES:
        half = total.shape[-1] // 2
        return _ACTIVATIONS[GATES[activation or ""]](total[..., :half]) * total[..., half:]
    return _ACTIVATIONS[activation](total) if activation else total


def group_of_each_row(offsets: Any, rows: int) -> Any:
    """The number of groups, for a row after the last."""
    row = torch.arange(rows, device=offsets.device, dtype=offsets.dtype)
    return torch.searchsorted(offsets.cummax(0).values, row, right=True)


def reference(tensors: Tensors, activation: str | None, dtype: Any) -> Any:
    """For the tensors of a `Call`."""
    a, b, _, bias, residual, scale_a, scale_b, offsets = tensors
    if a.dtype in FP8 or dtype.itemsize > a.dtype.itemsize:
        wide = torch.float32 if a.dtype in FP8 else dtype
        a, b = a.to(wide), b.to(wide)
    if is_block_scaled(tensors):
        scale_a = scale_a.repeat_interleave(SCALE_BLOCK, -1)[..., : a.shape[-1]]
        scale_b = scale_b.repeat_interleave(SCALE_BLOCK, -2).repeat_interleave(SCALE_BLOCK, -1)
    if scale_a is not None:
        a, b = a * scale_a, b * scale_b[..., : max(1, b.shape[-2]), : b.shape[-1]]
    if offsets is None:
        total = torch.matmul(a, b)
    else:
        group = group_of_each_row(offsets, a.shape[0])
        counts = torch.bincount(group, minlength=len(b) + 1).tolist()
        *parts, rest = a.split(counts)
        total = torch.cat([*map(torch.matmul, parts, b), rest.new_zeros(len(rest), b.shape[-1])])
        if bias is not None and bias.dim() > 1:
            bias = bias[group.clamp(max=len(b) - 1)]
    total = activated(total if bias is None else total + bias, activation)
    return (total if residual is None else total + residual).to(dtype)
