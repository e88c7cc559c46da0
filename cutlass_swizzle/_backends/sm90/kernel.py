"""Hopper's kernels: which are tried, what they take of an SM, and which can be built."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from ..._base.errors import InputError
from ..._base.integers import ceil_div
from ..._kernels.kernel import Fields
from ..._kernels.resources import Resources, require_multiple, require_registers
from ..._problems.signature import Signature
from ..cutlass.collective import CollectiveKernel, Schedules

# The builder takes the widest that divides the tile. The others need a macro.
WGMMA_WIDTHS = (256, 192, 128, 96, 64, 32, 16, 8)
_EXTENDED_WIDTHS = (48, 80, 112, 144, 160, 176, 208, 224, 240)
_HEIGHTS = ((64, "pingpong"), (128, "pingpong"), (128, "cooperative"), (256, "cooperative"))
_PAIRS = ((1, 1), (2, 1), (1, 2))
_FOURS = ((2, 2), (4, 1), (1, 4))
_SPLITS: list[Fields] = [
    {"decomposition": "split_k", "split_k": splits, "parallel_split_k": True}
    for splits in (2, 3, 4, 5, 6, 8)
]
_ROOM_FOR_ACCUMULATORS = 224  # of the 232 or 240 registers that a consumer is given
_MOST_SEARCHED_ACCUMULATORS = 192  # with more, a thread has too few registers left
_WIDEST_BOX = 256  # elements that one TMA copy spans
_NEEDS_MACRO = (
    "This tile needs CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED, defined before any CUTLASS header or "
    "with -D. Without it the kernel builds, but takes up to 2.5 times as long."
)
_PINGPONG: Fields = {"mainloop": "pingpong"}
_SWEEP: dict[int, list[Fields]] = {
    16: [
        dict(tile=(128, 256, 64), cluster=(2, 1)),
        dict(tile=(128, 128, 64)),
        dict(tile=(256, 128, 64), cluster=(1, 2)),
        dict(tile=(128, 128, 64), cluster=(2, 1), stages=3),
        dict(tile=(128, 64, 64), cluster=(2, 2)),
        dict(tile=(128, 208, 64), cluster=(2, 1), **_PINGPONG),
        dict(tile=(64, 128, 64), cluster=(1, 2), **_PINGPONG),
        dict(tile=(64, 64, 128), **_PINGPONG),
        dict(tile=(64, 16, 256), swap_ab=True, **_PINGPONG),
        dict(tile=(128, 32, 128), swap_ab=True),
        dict(tile=(128, 256, 64), cluster=(2, 1), decomposition="stream_k"),
        dict(tile=(128, 64, 64), decomposition="stream_k"),
        dict(tile=(128, 64, 64), decomposition="split_k", split_k=4),
        dict(tile=(128, 16, 128), swap_ab=True, split_k=2, parallel_split_k=True),
        dict(tile=(128, 128, 64), split_k=5, parallel_split_k=True),
    ],
    8: [dict(tile=(128, 128, 128), cluster=(2, 1)), dict(tile=(64, 128, 128), **_PINGPONG)],
}


class Sm90Kernel(CollectiveKernel):
    default_functor = "Sm90Heuristic1"
    fields = (*CollectiveKernel.fields, "extended_mma", "parallel_split_k")
    has_closed_form = splits_at_launch = True
    sweep, sweep_orders = _SWEEP, ("Sm90AlongM1", "Sm90AlongM4", "Sm90AlongN8", "Sm90AlongN1")

    @classmethod
    def candidates(cls, signature: Signature) -> Iterator[Fields]:
        line = 1024 // signature.a.element.bits  # the elements in 128 bytes
        # Sums are promoted after whole k-tiles, so a longer one would be less accurate.
        lengths = (1,) if signature.accurate_fp8 else (1, 2, 4)
        for (tile_m, mainloop), tile_n, cluster, swap_ab in itertools.product(
            _HEIGHTS, (*WGMMA_WIDTHS, *_EXTENDED_WIDTHS), _PAIRS + _FOURS, (False, True)
        ):
            threads = 128 if mainloop == "pingpong" else 256
            accumulators = tile_m * tile_n * (1 + signature.accurate_fp8) // threads
            # Each peer loads a slice of the tile that it shares, in whole groups of 8 rows.
            if tile_n % (8 * cluster[0]) or accumulators > _MOST_SEARCHED_ACCUMULATORS:
                continue
            fields = {"cluster": cluster, "mainloop": mainloop, "swap_ab": swap_ab}
            may_split = (tile_m, mainloop) == (128, "cooperative") and not signature.grouped
            if tile_n not in WGMMA_WIDTHS:
                # These fit a ragged side better, and are tried only in the plainest forms.
                if cluster in _PAIRS:
                    lines = 2 if tile_m + tile_n <= 176 and 2 in lengths else 1
                    whole = fields | {"tile": (tile_m, tile_n, lines * line), "extended_mma": True}
                    yield whole
                    if may_split and swap_ab and cluster == (1, 1):
                        yield from (whole | split for split in _SPLITS)
            elif swap_ab or tile_n >= 32 or tile_m == 64:
                for lines in lengths:
                    whole = fields | {"tile": (tile_m, tile_n, lines * line)}
                    yield whole
                    if may_split and lines < 4:
                        yield from (whole | split for split in _decompositions(tile_n, cluster))

    @classmethod
    def swaps_at_any_size(cls, signature: Signature) -> bool:
        """A row-major B loads well only in tiles of whole lines, so A takes the odd widths."""
        return signature.a.layout == signature.b.layout == "row"

    def _resources(self) -> Resources:
        (tile_m, tile_n, _), rows = self.tile, self.mma_rows
        widths = range(256, 0, -8) if self.config.extended_mma else WGMMA_WIDTHS
        width = next((width for width in widths if tile_n % width == 0), 8)
        stage_bytes = self.stage_bytes + self._scale_bytes
        stages, shared_bytes = self._stages(stage_bytes, self._epilogue_bytes(rows))
        return Resources(
            stages=stages,
            warps=rows // 16,
            shared_bytes=shared_bytes,
            # Each wgmma reads its 64 rows of A anew, so a narrow one waits on shared memory.
            shared_reads=ceil_div(tile_m, 64) * ceil_div(tile_n, width) * (64 + width),
            hides_epilogue=self.is_pingpong,
            promotes=self.signature.accurate_fp8,
            narrow_loads=self._narrow_loads,
        )

    @property
    def takes_pdl(self) -> bool:
        """CUTLASS reads the groups' shapes, and block and tensor scales, without waiting."""
        return not (self.signature.grouped or self.signature.scaling in ("block", "tensor"))

    def check_config(self) -> None:
        (tile_m, tile_n, _), config = self.tile, self.config
        if self.is_pingpong and config._decomposition:
            raise InputError(
                "The Stream-K scheduler needs a cooperative kernel, and so a tile of 128 rows or "
                "more. Leave decomposition and split_k out."
            )
        if config.parallel_split_k and config._decomposition != "split_k":
            raise InputError(
                "parallel_split_k needs the decomposition 'split_k', not "
                f"{config._decomposition!r}. Give split_k, and leave decomposition out."
            )
        self._check_warp_groups()
        require_multiple("N", tile_n, 8, "wgmma takes 8 columns at a time")
        if config.extended_mma and tile_n > 8:
            why = "the epilogue cuts a wider wgmma's results into pieces of 16"
            require_multiple("N", tile_n, 16, why)
        self._check_block_scales()
        if self.signature.scaling == "block" and tile_m not in (128, 256):
            raise InputError(f"The tile's M is {tile_m}, and block scales need 128 or 256.")
        self._check_pipeline()
        copies = 1 + self.signature.accurate_fp8  # the tensor core's short sums, and the f32 ones
        require_registers(copies * tile_m * tile_n // (2 * self.mma_rows), _ROOM_FOR_ACCUMULATORS)

    @property
    def decomposition(self) -> str | None:
        return "parallel_split_k" if self.config.parallel_split_k else super().decomposition

    @property
    def handicap(self) -> float:
        if self.config.decomposition == "stream_k":
            return 1.04  # its memset defeats PDL, and its DRAM reads are the least certain
        return 1.02 if self.config.extended_mma else 1.0  # the macro is for the whole build

    @property
    def notes(self) -> list[str]:
        sides = zip(self.tile, self.config.cluster[::-1], strict=False)
        applies = {
            "Its cluster cuts a tile into slices that are not 8 rows each; it may not build.": any(
                side % (8 * peers) for side, peers in sides
            ),
            f"One TMA copy spans {_WIDEST_BOX} rows, and its tile is larger; it may not build.": (
                max(self.tile[:2]) > _WIDEST_BOX
            ),
            _NEEDS_MACRO: self.config.extended_mma,
        }
        return [note for note, does in applies.items() if does]

    @property
    def schedules(self) -> Schedules:
        signature, kind = self.signature, "Pingpong" if self.is_pingpong else "Cooperative"
        array = "PtrArray" if signature.grouped else ""
        fp8 = (
            "FP8Blockwise"
            if signature.scaling == "block"
            else "FP8FastAccum" * signature.fast_accum
        )
        epilogue_kind = "" if self.is_pingpong and not signature.grouped else kind
        return Schedules(
            "Sm90",
            f"Kernel{array}TmaWarpSpecialized{kind}{fp8}",
            f"{array}TmaWarpSpecialized{epilogue_kind}",
        )

    @property
    def promotion_interval(self) -> int | None:
        interval = math.lcm(4, self.tile[2] // self.instruction_k)
        return interval if self.signature.accurate_fp8 and interval != 4 else None


def _decompositions(tile_n: int, cluster: tuple[int, int]) -> Iterator[Fields]:
    if cluster in _PAIRS:
        yield {"decomposition": "stream_k"}
        if cluster == (1, 1) or tile_n >= 128:
            yield from _SPLITS
