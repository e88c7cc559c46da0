"""`Signature`: all that a compiled kernel takes from its problem. The sizes come at launch."""

from __future__ import annotations

from typing import NamedTuple

from .elements import Element

ACTIVATIONS = ("relu", "gelu", "gelu_tanh", "silu")
GATES = {"swiglu": "silu", "geglu": "gelu_tanh"}  # and the activation that each puts on its gate
SCALE_BLOCK = 128  # elements of K, and columns of B, that share one scale under "block" scaling
MICRO_BLOCKS = {"mxfp8": 32, "mxfp4": 32, "nvfp4": 16}  # elements of K that share a one-byte scale


class Operand(NamedTuple):
    element: Element
    layout: str
    alignment: int  # in elements, of its address and its stride

    @property
    def is_vector_aligned(self) -> bool:
        return self.alignment == self.element.per_vector


class Signature(NamedTuple):
    a: Operand
    b: Operand
    c: Operand
    groups: int = 0  # of a grouped GEMM
    batched: bool = False
    experts: bool = False  # groups that differ only in their rows
    scaling: str | None = None
    fast_accum: bool = False  # only ever with FP8
    bias: Element | None = None
    activation: str | None = None
    residual: Element | None = None

    @property
    def operands(self) -> dict[str, Operand]:
        return {"a": self.a, "b": self.b, "c": self.c}

    @property
    def grouped(self) -> bool:
        return self.groups > 0

    @property
    def is_fp8(self) -> bool:
        return self.a.element.is_fp8

    @property
    def micro_block(self) -> int | None:
        return MICRO_BLOCKS.get(self.scaling or "")

    @property
    def accurate_fp8(self) -> bool:
        """Whether FP8 sums must leave the tensor core's short accumulator as they grow."""
        return self.is_fp8 and not self.fast_accum

    @property
    def gated(self) -> bool:
        return self.activation in GATES

    @property
    def features(self) -> list[str]:
        """What a kernel must do beside multiplying. A backend refuses any that it does not list."""
        wanted = {
            f"{self.scaling} scales": self.scaling,
            "a bias": self.bias,
            "a gated activation" if self.gated else "an activation": self.activation,
            "a residual": self.residual,
        }
        return [feature for feature, is_wanted in wanted.items() if is_wanted]
