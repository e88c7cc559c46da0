"""Random tensors for one problem, and the check of a kernel's result."""

from __future__ import annotations

import functools
import itertools
from typing import Any

from .._base.errors import InputError
from .._base.integers import ceil_div
from .._kernels.compiled import CompiledKernel, Geometry, LaunchError, Strides, Tensors
from .._problems.kinds import Matmul
from .._problems.signature import GATES, SCALE_BLOCK
from .events import Launcher

_NAN_BYTE = 0xFF  # all ones is a NaN in each of the types
# With fast accumulation, each FP8 instruction of 32 products cuts the sum to about 14 bits.
_FP8_DRIFT = 2**-14 / 32


class Operands:
    """A, B, C and the residual are flat. Each holds its batch's or groups' matrices, packed."""

    def __init__(self, torch: Any, problem: Matmul, device: str = "cuda") -> None:
        self.torch, self.problem, self._device = torch, problem, device
        self._signature = signature = problem._signature
        if signature.micro_block:
            raise InputError(f"Kernels with {signature.scaling} scales are built, but not timed.")
        self._sizes = [size[:3] for size in problem._gemms]
        self._batch = 1 if problem._grouped else problem._groups
        self._seeded = torch.Generator(device).manual_seed(0)
        type_a, type_b, type_c = (getattr(torch, it.torch) for it in problem._elements)
        self._wide = torch.bfloat16 if signature.is_fp8 else type_a
        a, b = (
            self._normal(sum(self._counts("a")), type_a),
            self._normal(sum(self._counts("b")), type_b),
        )
        c = torch.empty(sum(self._counts("c")), device=device, dtype=type_c)
        ends = [*itertools.accumulate(m for m, _, _ in self._sizes)]
        self.tensors = Tensors(
            *(a, b, c),
            bias=self._normal(problem.gemm_size[1], type_c) if problem.bias else None,
            residual=self._normal(len(c), type_c) if problem.residual else None,
            offsets=torch.tensor(ends, dtype=torch.int32, device=device)
            if problem._grouped
            else None,
            **self._scales(ends[-1]),
        )
        self.inputs = (a, b)  # a launcher's arguments; the timer passes copies of them

    def _normal(self, count: int, dtype: Any) -> Any:
        options = {"generator": self._seeded, "device": self._device, "dtype": self._wide}
        return self.torch.randn(count, **options).to(dtype)

    def _scales(self, rows: int) -> dict[str, Any]:
        """By batch or group, and then as their operands. The blocks of K are contiguous in both."""
        _, n, k = self.problem.gemm_size
        blocks, groups = ceil_div(k, SCALE_BLOCK), self.problem._groups
        shapes = {
            "tensor": [(1, 1, 1)] * 2,
            "row": [(self._batch, rows, 1), (groups, n, 1)],
            "block": [(self._batch, rows, blocks), (groups, ceil_div(n, SCALE_BLOCK), blocks)],
        }.get(self.problem.scaling or "", [])
        options = {"generator": self._seeded, "device": self._device}
        scales = [(0.5 + self.torch.rand(shape, **options)) / k**0.25 for shape in shapes]
        return {"scale_a": scales[0], "scale_b": scales[1].mT} if scales else {}

    def _shapes(self, name: str) -> list[tuple[int, int]]:
        parts = 1 + self._signature.gated
        return [{"a": (m, k), "b": (k, n), "c": (m, n // parts)}[name] for m, n, k in self._sizes]

    def _counts(self, name: str) -> list[int]:
        return [self._batch * rows * cols for rows, cols in self._shapes(name)]

    def matrices(self, name: str, flat: Any) -> list[Any]:
        """For each group, a view of batch x rows x cols."""
        by_rows = self._signature.operands[name].layout == "row"
        return [
            part.view(self._batch, rows, cols) if by_rows else part.view(self._batch, cols, rows).mT
            for part, (rows, cols) in zip(
                flat.split(self._counts(name)), self._shapes(name), strict=True
            )
        ]

    @functools.cached_property
    def geometry(self) -> Geometry:
        problem, tensors = self.problem, self.tensors

        def packed(name: str) -> Strides:
            rows, cols = self._shapes(name)[0]
            batch = 0 if problem._grouped and name != "b" else rows * cols
            by_rows = self._signature.operands[name].layout == "row"
            return Strides(batch, cols, 1) if by_rows else Strides(batch, 1, rows)

        def of_scales(scales: Any) -> Strides:
            pairs = () if scales is None else zip(scales.shape, scales.stride(), strict=True)
            return Strides(*(step * (extent > 1) for extent, step in pairs))

        return Geometry(
            m=problem._rows,
            n=self._shapes("c")[0][1],
            k=problem.gemm_size[2],
            batch=problem._groups,
            a=packed("a"),
            b=packed("b"),
            c=packed("c"),
            bias=Strides(row=1),
            residual=packed("c"),
            scale_a=of_scales(tensors.scale_a),
            scale_b=of_scales(tensors.scale_b.mT if problem.scaling else None),
            groups=tuple(self._sizes) if problem._grouped else (),
        )

    def launcher(self, kernel: CompiledKernel) -> Launcher:
        launch, rest = kernel._prepare(self.geometry, self.tensors), self.tensors[2:]
        return lambda a, b: launch(Tensors(a, b, *rest))

    @functools.cached_property
    def _reference(self) -> tuple[Any, float]:
        """PyTorch's result, and its largest magnitude."""
        torch, tensors, first_row = self.torch, self.tensors, 0
        result = torch.empty_like(tensors.c, dtype=self._wide)
        views = (
            self.matrices("a", tensors.a),
            self.matrices("b", tensors.b),
            self.matrices("c", result),
        )
        for group, (a, b, c) in enumerate(zip(*views, strict=True)):
            if self._signature.features:
                c.copy_(self._fused(a.float(), b.float(), group, first_row))
            else:
                c.copy_(a.to(self._wide) @ b.to(self._wide))
            first_row += a.shape[1]
        if tensors.residual is not None:
            result += tensors.residual.to(self._wide)
        peak = result.abs().max().item()
        if (largest := torch.finfo(tensors.c.dtype).max) < peak:
            result.clamp_(-largest, largest)  # kernels saturate an FP8 result
        return result, peak

    def _fused(self, a: Any, b: Any, group: int, first_row: int) -> Any:
        problem, tensors, functional = self.problem, self.tensors, self.torch.nn.functional
        if problem.scaling:
            (_, m, k), n, scale_a, scale_b = a.shape, b.shape[2], tensors.scale_a, tensors.scale_b
            if problem._grouped and problem.scaling != "tensor":
                scale_a, scale_b = scale_a[:, first_row : first_row + m], scale_b[group : group + 1]
            if problem.scaling == "block":
                scale_a = scale_a.repeat_interleave(SCALE_BLOCK, 2)[..., :k]
                scale_b = scale_b.repeat_interleave(SCALE_BLOCK, 1).repeat_interleave(
                    SCALE_BLOCK, 2
                )
            a, b = a * scale_a, b * scale_b[:, :k, :n]
        total = a @ b + (tensors.bias.float() if problem.bias else 0)
        total, *up = total.chunk(1 + self._signature.gated, -1)
        if name := GATES.get(problem.activation or "", problem.activation):
            tanh = functools.partial(functional.gelu, approximate="tanh")
            total = getattr(functional, name, tanh)(total)
        return total * up[0] if up else total

    def check(self, launch: Launcher) -> None:
        torch, c, (expected, peak) = self.torch, self.tensors.c, self._reference
        c.view(torch.uint8).fill_(_NAN_BYTE)
        own_result = launch(*self.inputs)
        found = (c if own_result is None else own_result.flatten()).to(self._wide)
        share = 2 * torch.finfo(self._wide).eps
        if self._signature.is_fp8:
            summed = self.problem.gemm_size[2] if self._signature.fast_accum else SCALE_BLOCK
            share += _FP8_DRIFT * summed
        error = found.sub(expected).abs_()
        if (step := torch.finfo(c.dtype).eps) > torch.finfo(self._wide).eps:
            error.sub_(expected.abs(), alpha=step)
        if not (worst := error.max().item()) <= share * peak:
            raise LaunchError(f"wrong product: off by {worst:.3g}, with {share * peak:.3g} allowed")
