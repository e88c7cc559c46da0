"""The GEMM that one call of a kernel computes, read from its arguments."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import cutlass_swizzle as cs

Arguments = Mapping[str, Any]
Size = str | int | Callable[[Arguments], int]
_VECTOR_BYTES = 16
_SCALE_BLOCK = 128


def find_name(option: str, usual: Sequence[str], names: Iterable[str]) -> str | None:
    """The one of `names` that is among `usual`, in any letter case."""
    found = [name for name in names if name.upper() in usual]
    if len(found) > 1:
        raise cs.InputError(f"Both {found[0]} and {found[1]} could be meant. Give {option}=.")
    return found[0] if found else None


def size_of(option: str, given: Size | None, arguments: Arguments) -> int:
    if given is None:
        side = option.upper()
        given = find_name(option, (side, f"SIZE_{side}", f"{side}_SIZE"), arguments)
        if given is None:
            raise cs.InputError(f"The kernel has no argument {side}. Give its name as {option}=.")
    if isinstance(given, str):
        return int(_argument(given, arguments))
    return int(given(arguments) if callable(given) else given)


def operands_of(names: Sequence[str] | None, arguments: Arguments) -> list[Any]:
    """The tensors A, B and C."""
    if names is None:
        tensors = _tensors(arguments)
        names = [name for name in tensors if not (_is_scale(name) or "bias" in name.lower())]
    found = _tensors({name: _argument(name, arguments) for name in names[:3]})
    if len(found) < 3:
        raise cs.InputError("The tensors A, B and C were not found. Name them in operands=.")
    return list(found.values())


def operand_fields(m: int, n: int, k: int, tensors: Sequence[Any]) -> dict[str, Any]:
    """The types, layouts and alignments of a `GemmProblem`."""
    fields: dict[str, Any] = {}
    for name, tensor, shape in zip("abc", tensors, ((m, k), (k, n), (m, n)), strict=True):
        fields |= {f"dtype_{name}": tensor.dtype, f"alignment_{name}": _alignment(tensor)}
        if layout := _layout(tensor, shape):
            fields[f"layout_{name}"] = layout
    return fields


def scaling_of(m: int, n: int, k: int, batch: int, arguments: Arguments) -> str | None:
    """From the sizes of the tensors that have "scale" in their names."""
    counts = {name: it.numel() for name, it in _tensors(arguments).items() if _is_scale(name)}
    if not counts:
        return None
    depth, width = (math.ceil(side / _SCALE_BLOCK) for side in (k, n))
    patterns = {"tensor": {1}, "row": {1, m, n}, "block": {m * depth, width * depth}}
    for scaling, sizes in patterns.items():
        if {*counts.values()} <= sizes | {batch * size for size in sizes}:
            return scaling
    found = " and ".join(f"{count:,} in {name}" for name, count in counts.items())
    raise cs.InputError(
        f"The scales, {found}, are not for tensors, rows or blocks of 128. Give scaling=."
    )


def card_of(tensor: Any) -> str:
    if tensor.device.type != "cuda":
        raise cs.InputError(f"The tensors are on {tensor.device.type}. Name a card as device=.")
    import torch

    return str(torch.cuda.get_device_name(tensor.device))


def _tensors(arguments: Arguments) -> dict[str, Any]:
    """A tensor descriptor keeps its tensor in `base`."""
    bare = {name: it.base if hasattr(it, "block_shape") else it for name, it in arguments.items()}
    return {name: it for name, it in bare.items() if hasattr(it, "data_ptr")}


def _is_scale(name: str) -> bool:
    return "scale" in name.lower()


def _alignment(tensor: Any) -> int | None:
    """In elements; None if it can be loaded 16 bytes at a time."""
    size = tensor.element_size()
    strides = [step for step, side in zip(tensor.stride(), tensor.shape, strict=True) if side > 1]
    if strides and 1 not in strides:
        return 1
    leading = (stride for stride in strides if stride != 1)
    elements = math.gcd(_VECTOR_BYTES // size, tensor.data_ptr() // size, *leading)
    return elements if elements * size < _VECTOR_BYTES else None


def _layout(tensor: Any, shape: tuple[int, int]) -> str | None:
    """A tensor may be passed as its transpose, as a linear layer's weights are."""
    last_two = tuple(tensor.shape[-2:])
    if last_two not in (shape, shape[::-1]) or 1 in shape:
        return None
    return "row" if (tensor.stride(-1) == 1) == (last_two == shape) else "column"


def _argument(name: str, arguments: Arguments) -> Any:
    if name not in arguments:
        raise cs.InputError(f"The kernel has no argument {name}.")
    return arguments[name]
