"""Element types: the width of each, and its name in CUTLASS, PyTorch and Triton."""

from __future__ import annotations

from typing import Annotated, NamedTuple

from pydantic import BeforeValidator

from .._base.errors import choose
from .type_names import cutlass_name

VECTOR_BITS = 128  # the widest load or store, and the alignment that TMA needs


class Element(NamedTuple):
    """Only the types that kernels are written for have the last three names."""

    name: str  # as in cutlass_library.DataType
    bits: int
    cpp: str = ""
    torch: str = ""
    triton: str = ""

    @property
    def bytes(self) -> float:
        return self.bits / 8

    @property
    def is_fp8(self) -> bool:
        return self.name in FP8

    @property
    def per_vector(self) -> int:
        """The elements in 16 bytes."""
        return VECTOR_BITS // self.bits


FP8 = ("e4m3", "e5m2")
_IN_KERNELS = (
    Element("f16", 16, "cutlass::half_t", "float16", "fp16"),
    Element("bf16", 16, "cutlass::bfloat16_t", "bfloat16", "bf16"),
    Element("e4m3", 8, "cutlass::float_e4m3_t", "float8_e4m3fn", "fp8e4nv"),
    Element("e5m2", 8, "cutlass::float_e5m2_t", "float8_e5m2", "fp8e5"),
    Element("f32", 32, "float", "float32", "fp32"),
    Element("e2m1", 4, "cutlass::float_e2m1_t"),  # as an operand with scales, on Blackwell
)
_OTHERS = {
    1: "b1",
    2: "s2 u2",
    4: "s4 u4",
    6: "e2m3 e3m2",
    8: "s8 u8",
    16: "s16 u16",
    32: "tf32 s32 u32 cf16 cbf16",
    64: "f64 s64 u64 cf32 ctf32",
    128: "cf64",
}
ELEMENTS = {element.name: element for element in _IN_KERNELS} | {
    name: Element(name, bits) for bits, names in _OTHERS.items() for name in names.split()
}


def _element_type(given: object) -> str:
    name = cutlass_name(given)
    return name if name in ELEMENTS else choose("element type", name, ELEMENTS)


ElementType = Annotated[str, BeforeValidator(_element_type)]
