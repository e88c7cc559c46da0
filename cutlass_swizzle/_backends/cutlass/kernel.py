"""A kernel that is a CUTLASS `Gemm` type: pasted as text, and built by nvcc inside a harness."""

from __future__ import annotations

from typing import Any, ClassVar

from ..._base.errors import InputError
from ..._base.files import FilePath
from ..._base.templates import render
from ..._build.nvcc import build_library
from ..._build.tools import thread_usage
from ..._families.records import KernelFamily
from ..._hardware.devices import Device
from ..._kernels.compiled import CompiledKernel
from ..._kernels.kernel import Kernel
from ..._kernels.resources import ctas_per_sm, require_shared_memory
from ..._kernels.source import SETTINGS_MARK
from ..._problems.signature import Signature
from ..._schedule.functor import Functor
from .library import Library, describe

LAYOUTS = {"row": "cutlass::layout::RowMajor", "column": "cutlass::layout::ColumnMajor"}


class CutlassKernel(Kernel):
    goes_in_headers = True
    grouped_features: ClassVar[tuple[str, ...]] = ()  # those of its `features` that groups take
    stages_constant: ClassVar[str]  # where its GemmKernel says how many stages it has

    @classmethod
    def check_signature(cls, family: KernelFamily, signature: Signature, device: Device) -> None:
        super().check_signature(family, signature, device)
        lacking = [each for each in signature.features if each not in cls.grouped_features]
        if signature.grouped and lacking:
            raise InputError(f"No grouped {family.name} kernel is written for {lacking[0]}.")
        is_along_k = (signature.a.layout, signature.b.layout) == ("row", "column")
        if signature.a.element.bits <= 8 and not is_along_k:
            raise InputError(
                "FP4 and FP8 kernels read both operands along K. Make A row-major and B "
                "column-major."
            )

    def _check_pipeline(self) -> None:
        if self.resources.stages < 2:
            raise InputError("It has 1 stage, and CUTLASS's pipeline needs at least 2.")
        require_shared_memory(self.resources, self.device)

    def _render(self, template: str, **fields: Any) -> str:
        signature = self.signature
        sides = zip("abc", signature.operands.values(), ("mk", "kn", "mn"), strict=True)
        # For each matrix, the side along which it is not contiguous, and then the other.
        axes = {x: both[:: 1 if it.layout == "row" else -1] for x, it, both in sides}
        shared = {"s": signature, "axes": axes, "layouts": LAYOUTS, "settings": SETTINGS_MARK}
        return render(f"_backends/{template}", config=self.config, **shared, **fields)

    def compile(
        self, functor: Functor, inputs: dict[str, int], cache: FilePath | None
    ) -> CompiledKernel:
        source = self.source(functor, inputs)
        text = self._render("cutlass/harness.cu.j2", source=source, stages=self.stages_constant)
        arch = self.device.compute_capability or max(90, self.family.capabilities.start)
        entry = build_library(text, arch, cache)
        registers, local_bytes = thread_usage(entry.metadata["log"])
        stages, shared_bytes = describe(entry.path)
        occupancy = ctas_per_sm(self.resources.warps, registers, shared_bytes, self.device)
        return Library(
            *(self.config, text, stages, shared_bytes, registers, local_bytes),
            _occupancy=self.family.occupancy or occupancy,
            _build=entry.path.stem,
            _path=entry.path,
            _settings=tuple(setting.number for setting in source.settings),
            _layouts=(self.signature.a.layout, self.signature.b.layout, self.signature.c.layout),
        )
