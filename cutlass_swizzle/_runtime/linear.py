"""`patch_linear`: `nn.Linear` layers that run `matmul`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._base.errors import InputError
from .arguments import torch
from .calls import multiply
from .eager import resolved


class Linear(torch.nn.Linear):  # type: ignore[name-defined,misc]
    batch_invariant: bool = False
    sm_count: int | None = None

    def forward(self, input: Any) -> Any:
        tensors = input, self.weight.t(), None, self.bias, None, None, None, None
        return multiply(
            tensors, (None, False, None, None, None, self.batch_invariant, self.sm_count)
        )


def linear_layers(model: Any) -> Iterator[Any]:
    """A subclass, or a weight of a special type, may hold or multiply its values in another way."""
    if not isinstance(model, torch.nn.Module):
        raise InputError(f"Expected a torch.nn.Module, not {type(model).__name__}.")
    for layer in model.modules():
        if type(layer) in (torch.nn.Linear, Linear) and type(layer.weight) is torch.nn.Parameter:
            yield layer


def patch(model: Any, batch_invariant: bool, sm_count: int | None) -> Any:
    """Each layer changes its class, so that its parameters, hooks and ties stay as they are."""
    sm_count = resolved(None, None, batch_invariant, sm_count)[3]
    for layer in linear_layers(model):
        layer.__class__ = Linear
        layer.batch_invariant, layer.sm_count = bool(batch_invariant), sm_count
    return model
