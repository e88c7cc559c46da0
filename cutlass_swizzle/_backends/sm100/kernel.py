"""Data-centre Blackwell's kernels. Their accumulators lie in tensor memory, twice over."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ..._base.errors import InputError
from ..._functors.stock import RasterOrder, is_swizzled
from ..._kernels.kernel import Fields
from ..._kernels.resources import Resources, require_multiple, require_registers
from ..._problems.problem import Problem
from ..._problems.signature import MICRO_BLOCKS, Signature
from ..._schedule.functor import Functor
from ..cutlass.collective import CollectiveKernel, Schedules
from .stream_k import UNSPLIT_WIDTH

NEVER_RUN = (
    "No Blackwell card was at hand: these kernels were compiled, never run, and are ranked with "
    "Hopper's constants. Measure the first few."
)
MMA_KINDS = {"mxfp8": "Mxf8f6f4", "mxfp4": "Mxf4", "nvfp4": "Nvf4"}
_CLUSTERS = (((1, 1), False), ((1, 2), False), ((2, 1), True), ((2, 2), True))
_DECOMPOSITIONS: list[Fields] = [
    {"decomposition": "stream_k"},
    *({"decomposition": "split_k", "split_k": splits} for splits in (2, 4, 8)),
]
_SWEEP: dict[int, list[Fields]] = {
    16: [
        dict(tile=(128, 256, 64), cluster=(2, 1), two_sm=True),
        dict(tile=(128, 128, 64)),
        dict(tile=(128, 128, 64), cluster=(2, 2), two_sm=True),
        dict(tile=(128, 192, 64), cluster=(2, 1)),
        dict(tile=(64, 128, 64), cluster=(1, 2)),
        dict(tile=(64, 64, 128)),
        dict(tile=(128, 32, 128), swap_ab=True),
        dict(tile=(128, 256, 64), cluster=(2, 1), two_sm=True, decomposition="stream_k"),
        dict(tile=(64, 32, 128), swap_ab=True, decomposition="split_k", split_k=4),
    ]
}


class Sm100Kernel(CollectiveKernel):
    default_functor, caveat = "Sm100Heuristic1", NEVER_RUN
    has_closed_form = splits_at_launch = True
    features = (*CollectiveKernel.features, *(f"{name} scales" for name in MICRO_BLOCKS))
    grouped_features = tuple(f"{name} scales" for name in ("block", *MICRO_BLOCKS))
    sweep, sweep_orders = _SWEEP, ("Sm100AlongM1", "Sm100AlongM4", "Sm100AlongN8", "Sm100AlongN1")

    @classmethod
    def candidates(cls, signature: Signature) -> Iterator[Fields]:
        line = 1024 // signature.a.element.bits
        # As in CUTLASS's own generator, kernels with f32 block scales are not split.
        may_split = not (signature.grouped or signature.scaling == "block")
        for tile_m, tile_n, lines, (cluster, two_sm), swap_ab in itertools.product(
            (64, 128), (16, 32, 64, 128, 192, 256), (1, 2), _CLUSTERS, (False, True)
        ):
            tile = (tile_m, tile_n, lines * line)
            whole = {"tile": tile, "cluster": cluster, "two_sm": two_sm, "swap_ab": swap_ab}
            yield whole
            if may_split and lines == 1 and cluster[1] == 1:
                yield from (whole | split for split in _DECOMPOSITIONS)

    def departs_from_bands(self, problem: Problem, functor: Functor) -> bool:
        """Its swizzle leaves the edges plain, and its heuristic counts clusters, not tiles."""
        if self.signature.grouped or (self.decomposition and self.tile[1] == UNSPLIT_WIDTH):
            return True
        if not isinstance(functor, RasterOrder):
            return False
        (height, width), way = self.config.cluster, functor.raster_order
        if self.decomposition in ("heuristic", "stream_k"):
            # The closed form goes down M, and leaves out the SMs that large clusters cannot fill.
            return is_swizzled(functor) or way != "AlongM" or height * width > 2
        if self.decomposition:  # it goes down M, whatever the functor
            return False
        return is_swizzled(functor) or (way == "Heuristic" and height != width)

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
            b_share=held_n / tile_n,
        )

    def check_config(self) -> None:
        tile_m, tile_n, _ = self.tile
        if tile_m not in (64, 128) or tile_n > 256:
            raise InputError(
                "Blackwell's MMA takes 64 or 128 rows on each SM, and up to 256 columns."
            )
        unit = 32 if self.config.two_sm else tile_m // 8
        require_multiple("N", tile_n, unit, f"this MMA takes {unit} columns at a time")
        if self.config.two_sm and tile_n > 128 and self.signature.c.element.bits == 16:
            require_multiple("N", tile_n, 64, "two SMs store a wider tile 64 columns at a time")
        if self.decomposition and tile_n == UNSPLIT_WIDTH:
            raise InputError(
                f"The tile's N is {tile_n}, and CUTLASS never splits such a tile on Blackwell. "
                "Use 128 or 256, or leave decomposition and split_k out."
            )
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
    def handicap(self) -> float:
        return 1.03 if self.decomposition else 1.0  # it needs a workspace, cleared for every run

    @property
    def schedules(self) -> Schedules:
        sms, scaling = f"{2 if self.config.two_sm else 1}Sm", self.signature.scaling or ""
        mainloop = f"Blockwise{sms}" if scaling == "block" else sms + MMA_KINDS.get(scaling, "")
        kind = "PtrArray" * self.signature.grouped + "TmaWarpSpecialized"
        return Schedules("Sm100", f"Kernel{kind}{mainloop}Sm100", f"{kind}{sms}")
