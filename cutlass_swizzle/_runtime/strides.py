"""What a kernel must know of tensors in memory: their signature, their geometry and overlaps."""

from __future__ import annotations

import math
from typing import Any

from .._base.errors import InputError
from .._kernels.compiled import Geometry, Strides, Tensors
from .._problems.elements import ELEMENTS, Element
from .._problems.signature import Operand, Signature
from .arguments import Options, is_block_scaled, torch

KERNEL_TYPES: dict[Any, Element] = {
    getattr(torch, it.torch): it for it in ELEMENTS.values() if it.torch
}


def layout_of(matrix: Any, usual: str) -> str | None:
    """None if neither axis is contiguous, or if its lines overlap."""
    (rows, cols), (down, across) = matrix.shape[-2:], matrix.stride()[-2:]
    fits = {
        "row": (across == 1 or cols == 1) and (down >= cols or rows == 1),
        "column": (down == 1 or rows == 1) and (across >= rows or cols == 1),
    }
    return usual if fits[usual] else next((name for name in fits if fits[name]), None)


def as_operand(matrix: Any, usual: str, halves: int = 1) -> tuple[Operand, Strides]:
    """An axis of one element gets the stride that it would have if packed."""
    element, layout = KERNEL_TYPES[matrix.dtype], layout_of(matrix, usual) or usual
    (rows, cols), (down, across) = matrix.shape[-2:], matrix.stride()[-2:]
    batch = strides_of(matrix).batch
    if layout == "row":
        strides, inner = Strides(batch, down if rows > 1 else cols, 1), cols // halves
    else:
        strides, inner = Strides(batch, 1, across if cols > 1 else rows), rows
    start = matrix.data_ptr() // matrix.element_size()
    alignment = math.gcd(element.per_vector, start, inner, batch, max(strides.row, strides.col))
    return Operand(element, layout, alignment), strides


def strides_of(tensor: Any) -> Strides:
    if tensor is None:
        return Strides()
    steps = [
        step * (extent > 1) for extent, step in zip(tensor.shape, tensor.stride(), strict=True)
    ]
    return Strides(*[0] * (3 - len(steps)), *steps)


def described(tensors: Tensors, options: Options) -> tuple[Signature, Geometry]:
    """For the tensors of a `Call`, with a C."""
    a, b, c, bias, residual, scale_a, scale_b, offsets = tensors
    halves = b.shape[-1] // c.shape[-1]
    left, a_strides = as_operand(a, "row")
    right, b_strides = as_operand(b, "column", halves)
    result, c_strides = as_operand(c, "row")
    batch, is_block = b.shape[0] if b.dim() == 3 else 1, is_block_scaled(tensors)
    signature = Signature(
        a=left,
        b=right,
        c=result,
        groups=0 if offsets is None else batch,
        batched=offsets is None and batch > 1,
        experts=offsets is not None,
        scaling=None if scale_a is None else "block" if is_block else "row",
        fast_accum=bool(options.fast_accum) and left.element.is_fp8 and not is_block,
        bias=None if bias is None else KERNEL_TYPES[bias.dtype],
        activation=options.activation,
        residual=None if residual is None else KERNEL_TYPES[residual.dtype],
    )
    return signature, Geometry(
        m=c.shape[-2],
        n=c.shape[-1],
        k=a.shape[-1],
        batch=batch,
        a=a_strides,
        b=b_strides,
        c=c_strides,
        bias=strides_of(None if bias is None else bias[..., None]),
        residual=strides_of(residual),
        scale_a=strides_of(scale_a),
        scale_b=strides_of(None if scale_b is None else scale_b.mT),
        sm_count=options.sm_count,
    )


def overlaps_itself(tensor: Any) -> bool:
    reach = 1
    for step, extent in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if extent > 1 and step < reach:
            return tensor.numel() > 0  # type: ignore[no-any-return]
        reach += step * (extent - 1)
    return False


def refuse_overlap(given: Tensors) -> None:
    """`given.c` is the caller's `out`."""
    out = given.c
    for name, other in zip(Tensors._fields, given, strict=True):
        shares = isinstance(other, torch.Tensor) and name != "c" and out.numel() and other.numel()
        if shares and _overlap(out, other):
            raise InputError(f"out overlaps {name}, which is still being read. Use another tensor.")


def _overlap(one: Any, other: Any) -> bool:
    if one.data_ptr() > other.data_ptr():
        one, other = other, one
    gap = other.data_ptr() - one.data_ptr()
    if gap >= _span(one):
        return False
    # Blocks of columns of one matrix interleave without touching.
    pitch = max(one.stride(), default=0) * one.element_size()
    lines = _span(one, pitch), _span(other, pitch)
    return not (pitch and lines[0] <= gap % pitch <= pitch - lines[1])


def _span(tensor: Any, pitch: int = 0) -> int:
    """The bytes from its first to its last, but for axes that step by multiples of `pitch`."""
    size = tensor.element_size()
    pairs = zip(tensor.shape, tensor.stride(), strict=True)
    reach = ((extent - 1) * step for extent, step in pairs if not pitch or step * size % pitch)
    return int(size * (1 + sum(reach)))
