"""Random matrices for one problem, and the check of a kernel's product."""

from __future__ import annotations

import functools
from typing import Any

from .._problems.grouped import GroupedProblem
from .._problems.kinds import Matmul
from .events import Launcher
from .gpu import Gpu, LaunchError

_TORCH_TYPES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "f32": "float32",
}
_NAN_BYTE = 0xFF  # all ones is a NaN in each of these types
# With fast accumulation, each FP8 instruction of 32 products cuts the sum to about 14 bits.
_FP8_DRIFT = 2**-14 / 32


class Operands:
    """`a`, `b` and `c` are flat. Each holds its batch's or its groups' matrices, packed."""

    def __init__(self, gpu: Gpu, problem: Matmul) -> None:
        self.gpu, self.problem, torch = gpu, problem, gpu.torch
        if isinstance(problem, GroupedProblem):
            self.batch, self.sizes = 1, list(zip(problem.m, problem.n, problem.k, strict=True))
        else:
            self.batch, self.sizes = problem.batch, [problem.gemm_size]
        type_a, type_b, type_c = (getattr(torch, _TORCH_TYPES[name]) for name in problem.dtypes)
        self.is_fp8: bool = type_a.itemsize == 1
        self._wide = torch.bfloat16 if self.is_fp8 else type_a
        seeded = torch.Generator(gpu.device).manual_seed(0)
        self.a, self.b = (
            torch.randn(
                sum(self._counts(name)), generator=seeded, device=gpu.device, dtype=self._wide
            ).to(dtype)
            for name, dtype in (("a", type_a), ("b", type_b))
        )
        self.c = torch.empty(sum(self._counts("c")), device=gpu.device, dtype=type_c)
        self.inputs = (self.a, self.b)  # a launcher's arguments; the timer passes copies of them

    def _shapes(self, name: str) -> list[tuple[int, int]]:
        return [{"a": (m, k), "b": (k, n), "c": (m, n)}[name] for m, n, k in self.sizes]

    def _counts(self, name: str) -> list[int]:
        return [self.batch * rows * cols for rows, cols in self._shapes(name)]

    def matrices(self, name: str, flat: Any = None) -> list[Any]:
        """For each group, a view of batch x rows x cols."""
        parts = (getattr(self, name) if flat is None else flat).split(self._counts(name))
        by_rows = getattr(self.problem, f"layout_{name}") == "row"
        return [
            part.view(self.batch, rows, cols) if by_rows else part.view(self.batch, cols, rows).mT
            for part, (rows, cols) in zip(parts, self._shapes(name), strict=True)
        ]

    @functools.cached_property
    def _reference(self) -> tuple[Any, float]:
        """PyTorch's product, and its largest magnitude."""
        torch = self.gpu.torch
        product = torch.empty_like(self.c, dtype=self._wide)
        views = self.matrices("a"), self.matrices("b"), self.matrices("c", product)
        for a, b, c in zip(*views, strict=True):
            c.copy_(a.to(self._wide) @ b.to(self._wide))
        peak = product.abs().max().item()
        if (largest := torch.finfo(self.c.dtype).max) < peak:
            product.clamp_(-largest, largest)  # kernels saturate an FP8 result
        return product, peak

    def check(self, launch: Launcher, roundings: int = 1) -> None:
        """`roundings` counts how often the kernel rounds a sum to the result's type."""
        torch = self.gpu.torch
        expected, peak = self._reference
        self.c.view(torch.uint8).fill_(_NAN_BYTE)
        own_result = launch(*self.inputs)
        found = (self.c if own_result is None else own_result.flatten()).to(self._wide)
        share = (1 + roundings) * torch.finfo(self._wide).eps
        if self.is_fp8:
            share += _FP8_DRIFT * self.problem.gemm_size[2]
        error = found.sub_(expected).abs_()
        if (step := torch.finfo(self.c.dtype).eps) > torch.finfo(self._wide).eps:
            error.sub_(expected.abs(), alpha=roundings * step)
        if not (worst := error.max().item()) <= share * peak:
            raise LaunchError(f"wrong product: off by {worst:.3g}, with {share * peak:.3g} allowed")
