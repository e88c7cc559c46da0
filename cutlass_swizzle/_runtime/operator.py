"""`matmul` as a PyTorch operator, for autograd and `torch.compile`. It takes a `Call`'s tensors."""

from __future__ import annotations

import itertools
from typing import Any

from torch.fx.experimental.symbolic_shapes import guard_scalar

from .._base.errors import InputError
from .._families.config import Config
from .._functors.tile_order import TileOrder
from .._problems.signature import GATES
from . import eager
from .arguments import torch
from .reference import group_of_each_row

# `torch.library.custom_op` would cost the host several microseconds more for each call.
_library = torch.library.Library("cutlass_swizzle", "DEF")
_library.define(
    "matmul(Tensor a, Tensor b, Tensor? bias, Tensor? residual, Tensor? scale_a, Tensor? scale_b, "
    "Tensor? offsets, str? activation, bool fast_accum, ScalarType dtype, str kernel, "
    "bool batch_invariant, int? sm_count) -> Tensor",
    tags=[torch.Tag.pt2_compliant_tag],
)
_library.define(
    "weight_gradient(Tensor grad, Tensor a, Tensor offsets) -> Tensor",
    tags=[torch.Tag.pt2_compliant_tag],
)
matmul = torch.ops.cutlass_swizzle.matmul.default
weight_gradient = torch.ops.cutlass_swizzle.weight_gradient.default

_CONFIG_FIELDS = tuple(Config.model_fields)
# An operator takes only plain values, so it is given a name for the functor and the config.
_named: dict[str, tuple[Any, Any]] = {"": (None, None)}


def as_constant(config: Any) -> Any:
    """Before PyTorch 2.13, Dynamo cannot pass a `Config` on, and takes its numbers for sizes."""
    if not isinstance(config, Config) or not torch.compiler.is_compiling():
        return config
    return {name: _specialised(getattr(config, name)) for name in _CONFIG_FIELDS}


def _specialised(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_specialised, value))
    return guard_scalar(value) if isinstance(value, int) else value


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def name_of(functor: Any, config: Any) -> str:
    pair = eager.resolved(functor, config, False, None)[:2]
    stem = " ".join(
        [pair[0].name if pair[0] else "", pair[1].model_dump_json() if pair[1] else ""]
    ).strip()
    names = itertools.chain([stem], (f"{stem} {number}" for number in itertools.count(2)))
    return next(name for name in names if _named.setdefault(name, pair) == pair)


def _kernel(a: Any, b: Any, *rest: Any) -> Any:
    *others, activation, fast_accum, dtype, name, batch_invariant, sm_count = rest
    options = activation, fast_accum, dtype, *_named[name], batch_invariant, sm_count
    return eager.run((a, b, None, *others), options)


def _fake(a: Any, b: Any, *rest: Any) -> Any:
    activation, _, dtype = rest[5:8]
    return a.new_empty(
        (*a.shape[:-1], b.shape[-1] // (2 if activation in GATES else 1)), dtype=dtype
    )


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    a, b, bias, residual, _, _, offsets, activation, _, _, name, batch_invariant, sm_count = inputs
    if activation:
        raise InputError("The operator has no gradient with an activation. Call cs.matmul.")
    ctx.save_for_backward(a, b, bias, residual, offsets)
    # A config suits one layout and shape, and an order suits all.
    order = _named[name][0]
    ctx.options = (
        name_of(order if isinstance(order, TileOrder) else None, None),
        batch_invariant,
        sm_count,
    )


def _gradients(ctx: Any, wide: Any) -> tuple[Any, ...]:
    a, b, bias, residual, offsets = ctx.saved_tensors
    wanted, grad, found = ctx.needs_input_grad, wide.to(a.dtype), [None] * 13

    def product(left: Any, right: Any, ends: Any = None) -> Any:
        return matmul(left, right, None, None, None, None, ends, None, False, a.dtype, *ctx.options)

    if offsets is not None:
        group = group_of_each_row(offsets, a.shape[0])
        is_used = (group < b.shape[0])[:, None]
        wide = torch.where(is_used, wide, 0)
    if wanted[0]:
        found[0] = product(grad, b.mT, offsets)
        found[0] = found[0] if offsets is None else torch.where(is_used, found[0], 0)
    if wanted[1] and offsets is not None:
        found[1] = weight_gradient(grad, a, offsets).mT
    elif wanted[1]:  # in b's own layout, which spares the optimiser's tensor a copy
        found[1] = product(grad.mT, a).mT if b.stride(-2) == 1 else product(a.mT, grad)
    if wanted[2] and bias.dim() > 1:
        sums = wide.new_zeros(bias.shape, dtype=torch.float32)
        found[2] = sums.index_add(0, group.clamp(max=b.shape[0] - 1), wide.float()).to(bias.dtype)
    elif wanted[2]:
        found[2] = wide.flatten(0, -2).sum(0, dtype=torch.float32).to(bias.dtype)
    if wanted[3]:
        found[3] = wide.to(residual.dtype)
    return tuple(found)


def _weight_gradient(grad: Any, a: Any, offsets: Any) -> Any:
    from .weight_gradient import summed_by_group  # needs Triton

    return summed_by_group(grad, a, offsets)


def _fake_weight_gradient(grad: Any, a: Any, offsets: Any) -> Any:
    return a.new_empty(offsets.shape[0], grad.shape[1], a.shape[1])


_library.impl("matmul", _kernel, "CompositeExplicitAutograd")
_library.impl("weight_gradient", _weight_gradient, "CompositeExplicitAutograd")
torch.library.register_fake(matmul, _fake, lib=_library)
torch.library.register_fake(weight_gradient, _fake_weight_gradient, lib=_library)
torch.library.register_autograd(matmul, _gradients, setup_context=_keep, lib=_library)
