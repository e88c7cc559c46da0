"""What every kind of problem answers. A new kind is a subclass, in a file of its own."""

from __future__ import annotations

from abc import abstractmethod

from pydantic import model_validator

from .._base.integers import ceil_div
from .._base.validated import Validated
from .elements import ELEMENTS, Element, ElementType
from .signature import Operand, Signature
from .tile_space import TileSpace

_NARROW_BITS = 8  # a sum of products of such types does not fit them


class Problem(Validated):
    """The element types that every problem has.

    dtype                      the element type of the matrices, under any usual name; if it has
                               8 bits or fewer, C is bf16
    dtype_a, dtype_b, dtype_c  the type of one matrix, if it differs
    """

    dtype: ElementType = "f16"
    dtype_a: ElementType | None = None
    dtype_b: ElementType | None = None
    dtype_c: ElementType | None = None

    @model_validator(mode="after")
    def _follow_narrow_operands(self) -> Problem:
        """Else C would be f16 or bf16 according to how the same operands were spelt."""
        if self.dtype_a and self.dtype_b and "dtype" not in self.model_fields_set:
            bits = max(ELEMENTS[self.dtype_a].bits, ELEMENTS[self.dtype_b].bits)
            if bits <= _NARROW_BITS:
                object.__setattr__(self, "dtype", self.dtype_a)
        return self

    @property
    def dtypes(self) -> tuple[str, str, str]:
        """The element types of A, B and C."""
        a, b = self.dtype_a or self.dtype, self.dtype_b or self.dtype
        wide = (name for name in (self.dtype, a, b) if ELEMENTS[name].bits > _NARROW_BITS)
        return a, b, self.dtype_c or next(wide, "bf16")

    @property
    @abstractmethod
    def gemm_size(self) -> tuple[int, int, int]:
        """M, N and K."""

    @property
    def flops(self) -> int:
        """Two for each multiply-add."""
        return 2 * sum(m * n * k * count for m, n, k, count in self._gemms)

    @property
    def operand_bytes(self) -> tuple[float, float, float]:
        """The bytes of A, B and C in memory, without scales."""
        gemms, (a, b, c) = self._gemms, self._elements
        return (
            a.bytes * sum(m * k * count for m, _, k, count in gemms),
            b.bytes * sum(n * k * count for m, n, k, count in gemms if m),
            c.bytes * sum(m * n * count for m, n, _, count in gemms),
        )

    def tile_space(self, tile: tuple[int, int, int], transposed: bool = False) -> TileSpace:
        """The tiles of C; with `transposed`, as a kernel that computes C's transpose sees them."""
        m, n, k = self.gemm_size
        m, n = (n, m) if transposed else (m, n)
        return TileSpace(self._groups, ceil_div(m, tile[0]), ceil_div(n, tile[1]), k)

    @property
    def _kind(self) -> str:
        """What a kernel family's `problem` must be."""
        return "gemm"

    @property
    def _grouped(self) -> bool:
        return False

    @property
    def _groups(self) -> int:
        """Batches, or groups."""
        return 1

    @property
    def _gemms(self) -> list[tuple[int, int, int, int]]:
        """M, N, K and a count, for each group or for all batches together."""
        return [(*self.gemm_size, self._groups)]

    @property
    def _rows(self) -> int:
        """M, or that of all groups together."""
        return sum(m for m, *_ in self._gemms)

    @property
    def _mean_gemm(self) -> tuple[float, float, float, int]:
        """M, N, K and a count of equal GEMMs that make as much work."""
        return *self.gemm_size, self._groups

    @property
    def _elements(self) -> tuple[Element, Element, Element]:
        a, b, c = self.dtypes
        return ELEMENTS[a], ELEMENTS[b], ELEMENTS[c]

    @property
    def _signature(self) -> Signature:
        a, b, c = self._elements
        return Signature(
            Operand(a, "row", a.per_vector),
            Operand(b, "column", b.per_vector),
            Operand(c, "row", c.per_vector),
        )
