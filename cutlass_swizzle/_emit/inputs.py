"""How an order's inputs and parameters reach its source: each kind of target has its own way.

`inputs` are the values of `Functor._fixed_inputs_in`. One that is missing keeps its default.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar, cast

from .._expr.inputs import LAUNCH_INPUTS
from .._functors.tile_order import TileOrder
from .._schedule.functor import Functor
from .names import symbol
from .targets import targets

_F = TypeVar("_F", bound=Functor)


def as_compiled(functor: _F, target: str) -> _F:
    """Where parameters are set at run time, one source serves all of their values."""
    if isinstance(functor, TileOrder) and targets()[target].takes_inputs != "template":
        return cast(_F, functor._compiled)
    return functor


def symbol_given(functor: Functor, target: str, inputs: Mapping[str, int]) -> str:
    name = symbol(as_compiled(functor, target), target)
    if inputs and targets()[target].takes_inputs == "template":
        return f"{name}For<{', '.join(map(str, inputs.values()))}>"
    return name


def call_arguments(functor: Functor, inputs: Mapping[str, int], block_k: str = "BLOCK_K") -> str:
    """What follows (i, rows, cols) in a Triton kernel that has a K, and this name for a tile's."""
    if not isinstance(functor, TileOrder):
        return ""
    known: dict[str, object] = {name: LAUNCH_INPUTS[name].usual for name in LAUNCH_INPUTS}
    known |= {"depth": f"tl.cdiv(K, {block_k})", **inputs, **functor._values}
    return "".join(f", {name}={known[name]}" for name in (*functor._inputs, *functor.parameters))
