"""A dense GEMM, or a batch of them."""

from __future__ import annotations

from .._base.validated import Extent
from .operands import MatmulOperands
from .signature import Signature


class GemmProblem(MatmulOperands):
    """C[m, n] = A[m, k] B[k, n], `batch` times over.

    m, n, k  the extents, in elements
    batch    how many such products
    """

    m: Extent
    n: Extent
    k: Extent
    batch: Extent = 1

    @property
    def gemm_size(self) -> tuple[int, int, int]:
        """M, N and K."""
        return self.m, self.n, self.k

    @property
    def _groups(self) -> int:
        return self.batch

    @property
    def _signature(self) -> Signature:
        return self._signature_for([self.m], [self.n], [self.k])
