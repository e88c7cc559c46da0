"""The two ways from a call to a kernel: straight to it, or through PyTorch's dispatcher."""

from __future__ import annotations

from typing import Any

from .._base.errors import InputError
from .._kernels.compiled import Tensors
from . import eager
from .arguments import FP8, Options, checked, torch
from .reference import activated, reference

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_C = torch._C


def multiply(given: tuple[Any, ...], options: tuple[Any, ...], grouped: bool = False) -> Any:
    """`given` is as `Tensors`, and `options` as `Options`; plain tuples are quicker to make."""
    if torch.compiler.is_compiling() or _is_intercepted() or (grouped and given[7] is None):
        return _dispatched(Tensors(*given), Options(*options), grouped)
    for tensor in given:
        if tensor is not None and (
            type(tensor) not in _PLAIN_TYPES
            or (tensor.requires_grad and torch.is_grad_enabled())
            or tensor.layout is not torch.strided
        ):
            return _dispatched(Tensors(*given), Options(*options), grouped)
    return eager.run(given, options)


def _is_intercepted() -> bool:
    """By autocast, a dispatch mode such as fake tensors', `torch.func` or the JIT's tracer."""
    return bool(
        _C._is_any_autocast_enabled()
        or _C._len_torch_dispatch_stack()
        or _C._are_functorch_transforms_active()
        or _C._is_tracing()
    )


def _dispatched(given: Tensors, options: Options, grouped: bool) -> Any:
    a, b, out, bias, residual, scale_a, scale_b, offsets = given
    if isinstance(a, torch.Tensor) and torch.is_autocast_enabled(a.device.type):
        a, b, bias = _autocast(a), _autocast(b), _autocast(bias)
    call = checked(Tensors(a, b, out, bias, residual, scale_a, scale_b, offsets), options, grouped)
    a, b, _, bias, residual, scale_a, scale_b, offsets = call.tensors
    needs_grad = torch.is_grad_enabled() and any(
        it is not None and it.requires_grad for it in (*call.tensors, out)
    )
    if needs_grad and (out is not None or a.dtype in FP8):
        raise InputError("There is no gradient with out=, or of FP8 operands. Use torch.no_grad().")
    if eager.has_kernel(call, options):
        from . import operator  # which loads Dynamo, and that takes seconds

        # The gradient needs the sums from before the activation, so those are written out.
        fuses = not (needs_grad and options.activation)
        result = operator.matmul(
            *(a, b, bias, residual if fuses else None, scale_a, scale_b, offsets),
            *(options.activation if fuses else None, bool(options.fast_accum), call.dtype),
            *(
                operator.name_of(options.functor, operator.as_constant(options.config)),
                bool(options.batch_invariant),
                options.sm_count,
            ),
        )
        if not fuses:
            result = activated(result, options.activation)
            result = result if residual is None else (result + residual).to(call.dtype)
    else:
        result = reference(call.tensors, options.activation, call.dtype)
    result = result.view(call.shape)
    return result if out is None else out.copy_(result)


def _autocast(tensor: Any) -> Any:
    if isinstance(tensor, torch.Tensor) and tensor.dtype in (
        torch.float32,
        torch.float16,
        torch.bfloat16,
    ):
        return tensor.to(torch.get_autocast_dtype(tensor.device.type))
    return tensor
