"""GeForce Blackwell's kernels: warps two abreast that multiply from registers."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ..._base.errors import InputError
from ..._families.records import KernelFamily
from ..._hardware.devices import Device
from ..._kernels.kernel import Fields
from ..._kernels.resources import Resources, require_multiple, require_registers
from ..._problems.signature import Signature
from ..cutlass.collective import CollectiveKernel, Schedules
from ..sm100.kernel import MMA_KINDS, NEVER_RUN, Sm100Kernel

_SWEEP: dict[int, list[Fields]] = {
    8: [
        dict(tile=(128, 128, 128)),
        dict(tile=(128, 64, 128)),
        dict(tile=(64, 128, 128), mainloop="pingpong"),
        dict(tile=(64, 64, 128), mainloop="pingpong"),
    ]
}


class Sm120Kernel(CollectiveKernel):
    default_functor, caveat = Sm100Kernel.default_functor, NEVER_RUN
    features = Sm100Kernel.features
    sweep, sweep_orders = _SWEEP, Sm100Kernel.sweep_orders

    @classmethod
    def check_signature(cls, family: KernelFamily, signature: Signature, device: Device) -> None:
        if (bits := signature.a.element.bits) > 8:
            raise InputError(
                f"CUTLASS's {family.name} kernels take no {bits}-bit operands, only FP8 and FP4."
            )
        super().check_signature(family, signature, device)

    @classmethod
    def candidates(cls, signature: Signature) -> Iterator[Fields]:
        depths = (128, 256) if signature.micro_block else (64, 128)
        for (tile_m, mainloop), tile_n, tile_k, swap_ab in itertools.product(
            ((64, "pingpong"), (128, "cooperative")), (32, 64, 128), depths, (False, True)
        ):
            fields = {"tile": (tile_m, tile_n, tile_k), "mainloop": mainloop, "swap_ab": swap_ab}
            # MXFP8's smallest tile leaves room for no more.
            yield fields | {"stages": 2} if signature.scaling == "mxfp8" else fields

    def _resources(self) -> Resources:
        stages, shared_bytes = self._stages(
            self.stage_bytes + self._scale_bytes, self._epilogue_bytes(64)
        )
        return Resources(
            stages=stages,
            warps=self.mma_rows // 16,
            shared_bytes=shared_bytes,
            shared_reads=2 * self.tile[0] + self.mma_rows // 32 * self.tile[1],
            hides_epilogue=self.is_pingpong,
            warp_mma=True,
        )

    def check_config(self) -> None:
        self._check_warp_groups()
        require_multiple("N", self.tile[1], 32, "its warps take 32 columns at a time")
        self._check_block_scales()
        if self.signature.micro_block:
            for name, side in zip("MNK", self.tile, strict=True):
                require_multiple(name, side, 128, "microscales are stored in tiles of 128")
        self._check_pipeline()
        require_registers(self.tile[0] * self.tile[1] // (2 * self.mma_rows), 128)

    @property
    def schedules(self) -> Schedules:
        kind, scaling = "Pingpong" if self.is_pingpong else "Cooperative", self.signature.scaling
        if scaling == "block":
            kind = f"Blockwise{kind}Sm120"
        elif scaling in MMA_KINDS:
            kind = f"{kind.removeprefix('Cooperative')}{MMA_KINDS[scaling]}Sm120"
        return Schedules(
            "Sm120", f"KernelTmaWarpSpecialized{kind}", "collective::EpilogueScheduleAuto"
        )
