"""The public functions. They load PyTorch when they are first called."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._base.errors import optional_module
from .._base.files import FilePath
from .._families.config import Config
from .._functors.registry import FunctorLike

Tensor = Any
Module = Any


def matmul(
    a: Tensor,
    b: Tensor,
    *,
    bias: Tensor | None = None,
    activation: str | None = None,
    residual: Tensor | None = None,
    scale_a: Tensor | None = None,
    scale_b: Tensor | None = None,
    fast_accum: bool = False,
    out_dtype: Any = None,
    out: Tensor | None = None,
    functor: FunctorLike | None = None,
    config: Config | None = None,
    batch_invariant: bool = False,
    sm_count: int | None = None,
) -> Tensor:
    """activation(a @ b + bias) + residual. It chooses a kernel, compiles it, and caches both.

    a, b              as `torch.matmul` takes them, so `matmul(x, w.T)` is a linear layer
    bias              one value for each of b's columns
    activation        "relu", "gelu", "gelu_tanh" or "silu"; "swiglu" and "geglu" take b as
                      [gate | up] along N, and halve N
    residual          it broadcasts to the result
    scale_a, scale_b  of FP8 operands, in f32: one number each; (M, 1) and (1, N); or (M, K/128)
                      and (K/128, N/128), with any strides
    fast_accum        lets FP8 sums stay in the tensor core's short accumulator
    out_dtype         by default `out`'s, or the operands'; bf16 for FP8
    out               where to write the result; it may not overlap an input
    functor           the tile order
    config            the whole kernel
    batch_invariant   a row's result has the same bits at every M, and at every position
    sm_count          the most SMs to use, which leaves the others free
    """
    import cutlass_swizzle._runtime.calls as calls  # a relative import takes twice as long

    tensors = a, b, out, bias, residual, scale_a, scale_b, None
    options = activation, fast_accum, out_dtype, functor, config, batch_invariant, sm_count
    return calls.multiply(tensors, options)


def grouped_matmul(
    a: Tensor,
    b: Tensor,
    offsets: Tensor,
    *,
    bias: Tensor | None = None,
    activation: str | None = None,
    residual: Tensor | None = None,
    scale_a: Tensor | None = None,
    scale_b: Tensor | None = None,
    fast_accum: bool = False,
    out_dtype: Any = None,
    out: Tensor | None = None,
    functor: FunctorLike | None = None,
    config: Config | None = None,
    batch_invariant: bool = False,
    sm_count: int | None = None,
) -> Tensor:
    """Each group of a's rows times its own matrix. The options are `matmul`'s.

    a        (M, K), with the groups' rows one after another
    b        (G, K, N); `bias` and `scale_b` may have that first axis too
    offsets  int32, on the GPU: where each group's rows end. One that falls leaves its group empty,
             and one past M is cut. Rows after the last group are not written
    """
    import cutlass_swizzle._runtime.calls as calls

    tensors = a, b, out, bias, residual, scale_a, scale_b, offsets
    options = activation, fast_accum, out_dtype, functor, config, batch_invariant, sm_count
    return calls.multiply(tensors, options, grouped=True)


def patch_linear(
    model: Module, batch_invariant: bool = False, *, sm_count: int | None = None
) -> Module:
    """Makes the model's `nn.Linear` layers run `matmul`, with the bias fused, and gives it back.

    The state dict is unchanged. Subclasses of `nn.Linear`, and layers with quantised or
    distributed weights, are left as they are.
    """
    optional_module("torch", "run")
    from .linear import patch

    return patch(model, batch_invariant, sm_count)


def warm_up(
    shapes: Iterable[Any] | Module | FilePath,
    *,
    functor: FunctorLike | None = None,
    batch_invariant: bool = False,
    sm_count: int | None = None,
    progress: bool = True,
) -> int:
    """Compiles, in parallel, all that these layers need at any M. Gives the number of kernels.

    shapes    problems, or `(n, k)` for bf16 layers; what `read_shapes` gives, or its file; or a
              model, for its `nn.Linear` layers
    progress  show a progress bar

    The other options are `matmul`'s, and must be those that it will be given.
    """
    optional_module("torch", "run")
    from .warming import warm

    return warm(shapes, functor, batch_invariant, sm_count, progress)
