"""Running a call on real tensors. A call like an earlier one is a lookup and a launch."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._base.errors import InputError
from .._base.validated import Extent, Validated, validated
from .._families.config import Config
from .._functors.registry import get_functor
from .._kernels.compiled import Launch, Tensors
from .arguments import FP8, Call, Options, checked, torch
from .reference import reference
from .selection import Layer, compiled_for, family_for
from .strides import KERNEL_TYPES, as_operand, described, layout_of, overlaps_itself, refuse_overlap

# What Inductor's code allocates with. It passes the dispatcher by, and takes half the time.
_empty_on_current_gpu = torch._C._dynamo.guards._empty_strided_cuda
_MOST_PLANS = 8192
_OPERAND_TYPES = (torch.bfloat16, torch.float16, *FP8)
_ADDEND_TYPES = (torch.bfloat16, torch.float16, torch.float32)


class _Budget(Validated):
    sm_count: Extent


class _Plan(NamedTuple):
    launch: Launch
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any
    gpu: int | None


_plans: dict[tuple[Any, ...], _Plan] = {}


def run(given: tuple[Any, ...], options: tuple[Any, ...]) -> Any:
    """`given` is as `Tensors`, and `options` as `Options`."""
    _, _, _, functor, config, _, sm_count = options
    if functor is not None or config is not None or sm_count is not None:
        options = (*options[:3], *resolved(*options[3:]))
    parts: list[Any] = [options]
    for tensor in given:
        if tensor is None:
            parts.append(None)
        else:
            parts += (
                tensor.shape,
                tensor.stride(),
                tensor.dtype,
                tensor.device,
                tensor.data_ptr() % 16,
            )
    out, key = given[2], tuple(parts)
    if (plan := _plans.get(key)) is None:
        return _first_run(Tensors(*given), Options(*options), key)
    if out is not None:
        _claim(Tensors(*given))
    elif plan.gpu is not None and plan.gpu == torch._C._cuda_getDevice():
        out = _empty_on_current_gpu(plan.shape, plan.strides, plan.dtype)
    else:
        out = given[0].new_empty(plan.shape, dtype=plan.dtype)
    plan.launch(tuple.__new__(Tensors, (given[0], given[1], out, *given[3:])))
    return out


def resolved(functor: Any, config: Any, batch_invariant: Any, sm_count: Any) -> tuple[Any, ...]:
    """A name is looked up at every call, since its order may have been registered anew."""
    if config is not None:
        config = validated(Config, config)
        if functor is not None and config.functor not in (None, get_functor(functor).name):
            raise InputError(f"config names the order {config.functor}. Leave that or functor out.")
        functor = config.functor if functor is None else functor
    if sm_count is not None:
        sm_count = _Budget(sm_count=sm_count).sm_count
    return None if functor is None else get_functor(functor), config, batch_invariant, sm_count


def _claim(given: Tensors) -> None:
    refuse_overlap(given)
    torch.autograd.graph.increment_version(given.c)


def has_kernel(call: Call, options: Options) -> bool:
    """Whether its device and types are a kernel's. If not, nothing may be asked of the kernel."""
    a = call.tensors.a
    if _gpu_of(a) is not None and a.dtype in _OPERAND_TYPES and call.dtype in KERNEL_TYPES:
        return True
    _refuse_wishes(
        options, f"None is written for {a.dtype} on {a.device}, with {call.dtype} results."
    )
    return False


def _gpu_of(tensor: Any) -> int | None:
    return tensor.device.index if tensor.is_cuda else None


def _refuse_wishes(options: Options, why: str) -> None:
    for name in ("functor", "config", "batch_invariant", "sm_count"):
        if getattr(options, name):
            raise InputError(f"{name} needs one of this package's kernels. {why}")


def _first_run(given: Tensors, options: Options, key: tuple[Any, ...]) -> Any:
    call = checked(given, options, grouped=given.offsets is not None)
    a, out = call.tensors.a, given.c
    if out is None:
        out = torch.empty(call.shape, dtype=call.dtype, device=a.device)
    elif overlaps_itself(out):
        raise InputError("Several of out's elements share their memory. Use another tensor.")
    else:
        _claim(given)
    if has_kernel(call, options) and a.numel() and out.numel():
        tensors = _loadable(call.tensors, out, options)
        if launch := _launch_for(tensors, options):
            launch(tensors)
            sources = (*given[:2], out, *given[3:])
            if tensors.c.data_ptr() != out.data_ptr():
                out.copy_(tensors.c.view(call.shape))
            elif all(
                it is None or it.data_ptr() == source.data_ptr()
                for it, source in zip(tensors, sources, strict=True)
            ):
                if len(_plans) >= _MOST_PLANS:
                    _plans.clear()
                _plans[key] = _Plan(launch, call.shape, out.stride(), call.dtype, a.device.index)
            return out
    return out.copy_(reference(call.tensors, options.activation, call.dtype).view(call.shape))


def _loadable(tensors: Tensors, out: Any, options: Options) -> Tensors:
    """With a copy in place of each tensor that no kernel can address."""
    a, b, _, bias, residual, scale_a, scale_b, offsets = tensors
    # Batch invariance must not depend on how the tokens lie, which could change the family.
    needs_rows = options.batch_invariant or offsets is not None
    if not layout_of(a, "row") or (needs_rows and not _is_aligned_by_rows(a)):
        a = a.clone(memory_format=torch.contiguous_format)
    if not layout_of(b, "column"):
        b = b.mT.clone(memory_format=torch.contiguous_format).mT
    c = out.reshape(*a.shape[:-1], -1)
    if not layout_of(c, "row") or (offsets is not None and layout_of(c, "row") != "row"):
        c = c.clone(memory_format=torch.contiguous_format)
    bias, residual = (
        it if it is None or it.dtype in _ADDEND_TYPES else it.float() for it in (bias, residual)
    )
    return Tensors(
        a, b, c, bias, residual, scale_a, scale_b, None if offsets is None else offsets.contiguous()
    )


def _is_aligned_by_rows(a: Any) -> bool:
    """As well as a packed copy would be."""
    operand, _ = as_operand(a, "row")
    return operand.layout == "row" and (
        operand.is_vector_aligned or a.shape[-1] % operand.element.per_vector != 0
    )


def _launch_for(tensors: Tensors, options: Options) -> Launch | None:
    signature, geometry = described(tensors, options)
    gpu = _gpu_of(tensors.a) or 0
    if isinstance(refusal := family_for(signature, gpu), InputError):
        _refuse_wishes(options, str(refusal))
        return None
    batch = 1 if signature.grouped else geometry.batch
    layer = Layer(
        signature,
        tensors.b.shape[-1],
        geometry.k,
        batch,
        gpu,
        bool(options.batch_invariant),
        options.sm_count,
    )
    return compiled_for(layer, geometry.m, options.config, options.functor)._prepare(
        geometry, tensors
    )
