"""`emit()`: a functor as source text."""

from __future__ import annotations

from .._base.errors import choose
from .._functors.registry import FunctorLike, get_functor
from .._functors.stock import RasterOrder
from .._functors.tile_order import TileOrder
from .names import declarations, symbol
from .paste import line_to_paste, usage
from .targets import require_target, target_of, targets

__all__ = ["declarations", "emit", "line_to_paste", "symbol", "target_of", "usage"]


def emit(functor: FunctorLike, target: str = "cutlass2") -> str:
    """A self-contained header or Python module for a tile order; else the lines to paste.

    cutlass2           CUTLASS 2.x GEMMs and convolutions
    cutlass3           Hopper's cooperative and ping-pong kernels
    cutlass3_stream_k  Hopper's cooperative kernel, with work shared out by Stream-K
    cutlass3_grouped   Hopper's grouped kernels; a tile order needs CUTLASS 4.6
    sm100              Blackwell's dense kernels, on sm100 and sm120
    cpp                a plain C++ function, for a hand-written CUDA kernel
    cute_dsl           a persistent scheduler for the CuTe DSL, and the order as a function
    triton             a Triton matmul
    triton_moe         vLLM's fused-MoE launch, with the order within each expert
    """
    functor, target = get_functor(functor), choose("target", target, targets())
    require_target(functor, target)
    if isinstance(functor, TileOrder):
        return declarations(functor, target)
    if isinstance(functor, RasterOrder):
        return f"{usage(functor, target)}\n"
    return f"{declarations(functor, target)}{usage(functor, target)}\n"
