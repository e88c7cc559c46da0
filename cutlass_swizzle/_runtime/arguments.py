"""Checking `matmul`'s arguments, and bringing them to the ranks that a kernel takes.

`torch.compile` traces this, so it reads only shapes, types and devices.
"""

from __future__ import annotations

from itertools import zip_longest
from typing import Any, NamedTuple

from .._base.errors import InputError, optional_module
from .._kernels.compiled import Tensors
from .._problems.signature import ACTIVATIONS, GATES, SCALE_BLOCK

torch = optional_module("torch", "run")
FP8 = (torch.float8_e4m3fn, torch.float8_e5m2)
_NAMES = ("a", "b", "out", "bias", "residual", "scale_a", "scale_b", "offsets")


class Options(NamedTuple):
    activation: str | None = None
    fast_accum: bool = False
    out_dtype: Any = None
    functor: Any = None
    config: Any = None
    batch_invariant: bool = False
    sm_count: int | None = None


class Call(NamedTuple):
    """a and b are both 2D or both 3D; or, with offsets, 2D and 3D. Each scale has its operand's
    rank, and the residual has a's. `tensors.c` is None.
    """

    tensors: Tensors
    shape: tuple[int, ...]  # of the result, as the caller sees it
    dtype: Any


def checked(given: Tensors, options: Options, grouped: bool) -> Call:
    a, b, out, bias, residual, scale_a, scale_b, offsets = _on_one_device(given, grouped)
    dtype = _result_type(a, b, out, options.out_dtype)
    leading, rows, columns, flat_a, flat_b = _grouped(a, b, offsets) if grouped else _dense(a, b)
    n = flat_b.shape[-1]
    if options.activation not in (None, *ACTIVATIONS, *GATES):
        known = ", ".join([*ACTIVATIONS, *GATES])
        raise InputError(f"activation = {options.activation!r} must be one of {known}.")
    width = n // 2 if options.activation in GATES else n
    if options.activation in GATES and (n % 2 or not columns):
        raise InputError(f"{options.activation} takes b as [gate | up], and b has {n} columns.")
    shape = (*leading, *rows, *([width] if columns else []))
    if out is not None and tuple(out.shape) != shape:
        raise InputError(f"out has the shape {tuple(out.shape)}, and the result has {shape}.")
    if bias is not None:
        bias = _spread("bias", bias, (b.shape[0], n) if grouped and bias.dim() > 1 else (n,))
    if residual is not None:
        residual = _spread("residual", residual, shape).reshape(*flat_a.shape[:-1], width)
    if scale_a is not None or scale_b is not None:
        scale_a, scale_b = _scales(scale_a, scale_b, (*leading, *rows), flat_a, flat_b)
    return Call(
        Tensors(flat_a, flat_b, None, bias, residual, scale_a, scale_b, offsets), shape, dtype
    )


def _on_one_device(given: Tensors, grouped: bool) -> list[Any]:
    tensors = []
    for name, tensor in zip(_NAMES, given, strict=True):
        if isinstance(tensor, float | int) and name in ("scale_a", "scale_b"):
            tensor = torch.full((), tensor, dtype=torch.float32, device=given.a.device)
        if tensor is not None or name in ("a", "b") or (grouped and name == "offsets"):
            if not isinstance(tensor, torch.Tensor):
                raise InputError(f"{name} must be a PyTorch tensor, not {type(tensor).__name__}.")
            if tensor.device != given.a.device:
                raise InputError(f"a is on {given.a.device}, and {name} is on {tensor.device}.")
            if tensor.layout != torch.strided:
                raise InputError(f"{name} must be a dense tensor, and is {tensor.layout}.")
        tensors.append(tensor)
    return tensors


def _result_type(a: Any, b: Any, out: Any, asked: Any) -> Any:
    is_fp8 = a.dtype in FP8 and b.dtype in FP8
    if a.dtype != b.dtype and not is_fp8:
        raise InputError(f"a is {a.dtype} and b is {b.dtype}. Convert one of them.")
    if asked is not None and not isinstance(asked, torch.dtype):
        raise InputError(f"out_dtype = {asked!r} must be a torch.dtype.")
    dtype = asked or (out.dtype if out is not None else torch.bfloat16 if is_fp8 else a.dtype)
    if out is not None and out.dtype != dtype:
        raise InputError(f"out is {out.dtype}, and out_dtype is {dtype}.")
    if a.dtype.is_floating_point and not dtype.is_floating_point:
        raise InputError(f"A product of {a.dtype} cannot be written as {dtype}.")
    return dtype


def _dense(a: Any, b: Any) -> tuple[tuple[int, ...], tuple[int, ...], bool, Any, Any]:
    """The result's batch axes, its M if it has one, whether it has an N; and flat operands."""
    if a.dim() == 0 or b.dim() == 0 or a.shape[-1] != b.shape[max(0, b.dim() - 2)]:
        raise InputError(f"a, {tuple(a.shape)}, cannot be multiplied by b, {tuple(b.shape)}.")
    rows, columns, k = tuple(a.shape[-2:-1]), b.dim() > 1, a.shape[-1]
    a, b = a if rows else a[None], b if columns else b[:, None]
    # `torch.broadcast_shapes` would import SymPy, which takes longer than a first call's compiling.
    pairs = [*zip_longest(a.shape[:-2][::-1], b.shape[:-2][::-1], fillvalue=1)][::-1]
    if any(x != y and x != 1 and y != 1 for x, y in pairs):
        raise InputError(
            f"The batches of a, {tuple(a.shape)}, and of b, {tuple(b.shape)}, do not broadcast."
        )
    leading = tuple(y if x == 1 else x for x, y in pairs)
    if all(extent == 1 for extent in b.shape[:-2]):  # one b for all makes one tall GEMM
        return leading, rows, columns, a.flatten(0, -2), b.reshape(k, b.shape[-1])
    a, b = (it.expand(*leading, *it.shape[-2:]).flatten(0, -3) for it in (a, b))
    return leading, rows, columns, a, b


def _grouped(
    a: Any, b: Any, offsets: Any
) -> tuple[tuple[int, ...], tuple[int, ...], bool, Any, Any]:
    if a.dim() != 2 or b.dim() != 3 or a.shape[1] != b.shape[1] or b.shape[0] == 0:
        raise InputError(
            f"a must be (M, K) and b (G, K, N), and they are {tuple(a.shape)} and {tuple(b.shape)}."
        )
    if offsets.dtype != torch.int32 or tuple(offsets.shape) != (b.shape[0],):
        raise InputError(
            f"offsets must be int32 of the shape ({b.shape[0]},), and is {offsets.dtype} of "
            f"{tuple(offsets.shape)}."
        )
    return (), (a.shape[0],), True, a, b


def _spread(name: str, tensor: Any, shape: tuple[int, ...]) -> Any:
    if tensor.dim() > len(shape) or any(
        own != 1 and own != wanted
        for own, wanted in zip(tensor.shape[::-1], shape[::-1], strict=False)
    ):
        raise InputError(f"{name}, {tuple(tensor.shape)}, does not broadcast to {shape}.")
    return tensor.expand(shape)


def _scales(scale_a: Any, scale_b: Any, rows: tuple[int, ...], a: Any, b: Any) -> tuple[Any, Any]:
    if scale_a is None or scale_b is None or a.dtype not in FP8:
        raise InputError("scale_a and scale_b go together, and with FP8 operands.")
    if scale_a.dtype != torch.float32 or scale_b.dtype != torch.float32:
        raise InputError(f"Scales must be float32, not {scale_a.dtype} and {scale_b.dtype}.")
    if a.dim() < b.dim():  # the shorter forms that PyTorch and vLLM hold experts' scales in
        scale_a = scale_a[:, None] if scale_a.dim() == 1 else scale_a
        if scale_b.dim() in (1, 2):
            scale_b = scale_b.reshape(scale_b.shape[0], 1, -1)
    scale_a, scale_b = torch.atleast_2d(scale_a), torch.atleast_2d(scale_b)
    (k, n), found = b.shape[-2:], (scale_a.shape[-1], *scale_b.shape[-2:])
    deep, wide = (k + SCALE_BLOCK - 1) // SCALE_BLOCK, (n + SCALE_BLOCK - 1) // SCALE_BLOCK
    if found in ((1, 1, 1), (1, 1, n)):
        deep, wide = 1, n
    elif found not in ((deep, deep, wide), (deep, (deep + 3) // 4 * 4, wide)):  # PyTorch pads to 4
        raise InputError(
            f"The scales are {tuple(scale_a.shape)} and {tuple(scale_b.shape)}. Give one number "
            f"each; (M, 1) and (1, {n}); or (M, {deep}) and ({deep}, {wide})."
        )
    scale_a = _spread("scale_a", scale_a, (*(rows or (1,)), deep)).reshape(*a.shape[:-1], deep)
    batches = rows[:-1] if a.dim() == 3 else tuple(b.shape[:-2])
    scale_b = _spread("scale_b", scale_b[..., :deep, :], (*batches, deep, wide))
    return scale_a, scale_b.reshape(*b.shape[:-2], deep, wide)


def is_block_scaled(tensors: Tensors) -> bool:
    """For the tensors of a `Call`."""
    scale_b = tensors.scale_b
    return scale_b is not None and tuple(scale_b.shape[-2:]) != (1, tensors.b.shape[-1])
