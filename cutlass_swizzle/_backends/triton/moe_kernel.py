"""The servers' `fused_moe_kernel`, which gathers the rows of A and scatters those of C."""

from __future__ import annotations

from typing import ClassVar

from ..._base.errors import InputError
from ..._base.templates import render
from ..._families.records import KernelFamily
from ..._hardware.devices import Device
from ..._kernels.kernel import Fields, Kernel
from ..._kernels.resources import require_shared_memory
from ..._kernels.source import KernelSource
from ..._problems.signature import Signature
from ..._schedule.functor import Functor
from .kernel import TritonKernel

_ROW_SCALE_REGISTERS = 20  # they are loaded before the main loop
_SPARE_BYTES = 2048  # of shared memory, for scales and barriers


class SglangKernel(TritonKernel):
    pipeline = "fused_moe"
    features = ("tensor scales", "row scales", "block scales")
    has_grouped_closed_form = True
    sweep: ClassVar[dict[int, list[Fields]]] = {}
    loose_registers, registers_per_load = 20, 3.3
    compile = Kernel.compile  # the source is the server's

    @classmethod
    def check_signature(cls, family: KernelFamily, signature: Signature, device: Device) -> None:
        super().check_signature(family, signature, device)
        if signature.accurate_fp8 and signature.scaling != "block":
            raise InputError(
                f"Without block scales, {family.title} leaves FP8 sums in the tensor core's "
                "short accumulator. Give fast_accum=True, or use the kernel triton."
            )

    @property
    def _mma_tile(self) -> tuple[int, int]:
        """On Hopper it multiplies a low FP8 tile as its transpose, to reach wgmma's 64 rows."""
        tile_m, tile_n, _ = self.tile
        is_hopper = (self.device.compute_capability or 90) == 90
        swaps = is_hopper and self.signature.is_fp8 and tile_m < 64 <= tile_n
        return (tile_n, tile_m) if swaps else (tile_m, tile_n)

    def _registers(self, accumulators: float) -> float:
        of_scales = _ROW_SCALE_REGISTERS * (self.signature.scaling == "row")
        return super()._registers(accumulators) + of_scales

    def check_config(self) -> None:
        super().check_config()
        needed = self.resources.shared_bytes + _SPARE_BYTES
        require_shared_memory(self.resources._replace(shared_bytes=needed), self.device)

    def source(self, functor: Functor, inputs: dict[str, int]) -> KernelSource:
        fields = self._fields(functor, inputs)
        return KernelSource(render("_backends/triton/moe_config.py.j2", **fields))


class VllmKernel(SglangKernel):
    @property
    def _copied_bytes(self) -> int:
        """Weights with block scales come by TMA, where the card has it."""
        has_tma = 90 <= (self.device.compute_capability or 90) < 120
        if has_tma and self.signature.scaling == "block":
            return self.tile[0] * self.tile[2]
        return self.stage_bytes
