"""Data-centre Blackwell's kernels. Their accumulators lie in tensor memory, twice over."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ..._base.errors import InputError
from ..._kernels.kernel import Fields
from ..._kernels.resources import Resources, require_multiple, require_registers
from ..._problems.signature import MICRO_BLOCKS, Signature
from ..cutlass.collective import CollectiveKernel, Schedules

NEVER_RUN = (
    "No Blackwell card was at hand: these kernels were compiled, never run, and are ranked with "
    "Hopper's constants. Measure the first few."
)
MMA_KINDS = {"mxfp8": "Mxf8f6f4", "mxfp4": "Mxf4", "nvfp4": "Nvf4"}
_CLUSTERS = (((1, 1), False), ((1, 2), False), ((2, 1), True), ((2, 2), True))
_SWEEP: dict[int, list[Fields]] = {
    16: [
        dict(tile=(128, 256, 64), cluster=(2, 1), two_sm=True),
        dict(tile=(128, 128, 64)),
        dict(tile=(128, 128, 64), cluster=(2, 2), two_sm=True),
        dict(tile=(128, 192, 64), cluster=(2, 1)),
        dict(tile=(64, 128, 64), cluster=(1, 2)),
        dict(tile=(64, 64, 128)),
        dict(tile=(128, 32, 128), swap_ab=True),
    ]
}


class Sm100Kernel(CollectiveKernel):
    default_functor, caveat = "Sm100Heuristic1", NEVER_RUN
    features = (*CollectiveKernel.features, *(f"{name} scales" for name in MICRO_BLOCKS))
    sweep, sweep_orders = _SWEEP, ("Sm100AlongM1", "Sm100AlongM4", "Sm100AlongN8", "Sm100AlongN1")

    @classmethod
    def candidates(cls, signature: Signature) -> Iterator[Fields]:
        line = 1024 // signature.a.element.bits
        for tile_m, tile_n, lines, (cluster, two_sm), swap_ab in itertools.product(
            (64, 128), (16, 32, 64, 128, 192, 256), (1, 2), _CLUSTERS, (False, True)
        ):
            tile = (tile_m, tile_n, lines * line)
            yield {"tile": tile, "cluster": cluster, "two_sm": two_sm, "swap_ab": swap_ab}

    def _resources(self) -> Resources:
        (tile_m, tile_n, tile_k), two_sm = self.tile, self.config.two_sm
        held_n = tile_n // 2 if two_sm else tile_n  # a pair of SMs holds B between them
        stage_bytes = max(1, (tile_m * self.bits[0] + held_n * self.bits[1]) * tile_k // 8)
        stages, shared_bytes = self._stages(
            stage_bytes + self._scale_bytes, 2 * self._epilogue_bytes(128)
        )
        return Resources(
            stages=stages,
            warps=4,
            shared_bytes=shared_bytes,
            shared_reads=tile_m + held_n,
            hides_epilogue=True,
            peak_share=1.0 if two_sm or tile_m >= 128 else 0.5,
            narrow_loads=self._narrow_loads,
        )

    def check_config(self) -> None:
        tile_m, tile_n, _ = self.tile
        if tile_m not in (64, 128) or tile_n > 256:
            raise InputError(
                "Blackwell's MMA takes 64 or 128 rows on each SM, and up to 256 columns."
            )
        unit = 32 if self.config.two_sm else tile_m // 8
        require_multiple("N", tile_n, unit, f"this MMA takes {unit} columns at a time")
        self._check_block_scales()
        if self.signature.scaling == "block":  # four warps scale each k-tile's sums, and keep them
            require_registers(tile_m * tile_n // 128, 128)
        if block := self.signature.micro_block:
            require_multiple("M", tile_m, 128, "an MMA with microscales takes 128 rows on each SM")
            require_multiple("N", tile_n, 64, "B's scales are shared out by 64 columns")
            require_multiple("K", self.tile[2], 4 * block, "scales are stored four at a time")
            if max(self.config.cluster) > 4:
                raise InputError("Microscales are multicast to at most 4 CTAs along each side.")
        self._check_pipeline()

    @property
    def schedules(self) -> Schedules:
        sms, scaling = f"{2 if self.config.two_sm else 1}Sm", self.signature.scaling or ""
        mainloop = f"Blockwise{sms}" if scaling == "block" else sms + MMA_KINDS.get(scaling, "")
        kind = "PtrArray" * self.signature.grouped + "TmaWarpSpecialized"
        return Schedules("Sm100", f"Kernel{kind}{mainloop}Sm100", f"{kind}{sms}")
