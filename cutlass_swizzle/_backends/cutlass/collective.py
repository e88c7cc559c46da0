"""CUTLASS 3.x kernels, made by the collective builders: one CTA on each SM, fed by TMA."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import ClassVar, NamedTuple

from ..._base.errors import InputError
from ..._base.integers import round_up
from ..._emit.settings import NO_HOST_SHAPES, decomposition_settings, order_settings
from ..._families.records import KernelFamily
from ..._functors.stock import RasterOrder, is_swizzled
from ..._hardware.devices import Device
from ..._kernels.resources import require_multiple
from ..._kernels.source import KernelSource
from ..._problems.signature import SCALE_BLOCK, Signature
from ..._schedule.functor import Functor
from .fusion import epilogue_tree
from .kernel import CutlassKernel

_BARRIER_BYTES = 16  # of one stage
_LINE_BITS = 1024


class Schedules(NamedTuple):
    arch: str
    mainloop: str
    epilogue: str


class CollectiveKernel(CutlassKernel):
    pipeline = "tma"
    fields: ClassVar[tuple[str, ...]] = ("stages", "swap_ab")
    features: ClassVar[tuple[str, ...]] = (
        "tensor scales",
        "row scales",
        "block scales",
        "a bias",
        "an activation",
        "a residual",
    )
    stages_constant = "CollectiveMainloop::DispatchPolicy::Stages"

    @property
    @abstractmethod
    def schedules(self) -> Schedules: ...

    @classmethod
    def check_signature(cls, family: KernelFamily, signature: Signature, device: Device) -> None:
        super().check_signature(family, signature, device)
        for (name, operand), sides in zip(
            signature.operands.items(), ("mk", "kn", "mn"), strict=True
        ):
            if not operand.is_vector_aligned:
                raise InputError(
                    f"TMA moves 16 bytes at a time, so the {operand.layout}s of {name.upper()} "
                    f"must be aligned to {operand.element.per_vector} elements. Pad "
                    f"{sides[operand.layout == 'row']}."
                )
        if (signature.scaling == "block" or signature.micro_block) and signature.c.element.is_fp8:
            raise InputError(f"No block-scaled {family.name} kernel is written for an FP8 result.")

    def _check_block_scales(self) -> None:
        if self.signature.scaling == "block":
            why = f"one of B's scales covers {SCALE_BLOCK}"
            swapped = self.config.swap_ab
            require_multiple("NM"[swapped], self.tile[not swapped], SCALE_BLOCK, why)
            if self.tile[2] != SCALE_BLOCK:
                raise InputError(
                    f"The tile's K is {self.tile[2]}, and block scales need {SCALE_BLOCK}."
                )

    @property
    def _scale_bytes(self) -> int:
        """Of one stage. Microscales are held for whole groups of 128 rows."""
        tile_m, tile_n, tile_k = self.tile
        if block := self.signature.micro_block:
            return (round_up(tile_m, 128) + round_up(tile_n, 128)) * tile_k // block
        return 4 * (self.tile[self.config.swap_ab] + 4) if self.signature.scaling == "block" else 0

    @property
    def _narrow_loads(self) -> float:
        """Where K is the slow axis, TMA loads the widest piece of a line that divides the tile."""
        further = sum(
            side * (_LINE_BITS // math.gcd(side * bits, _LINE_BITS) - 1)
            for side, bits, mn_major in zip(self.tile, self.bits, self.mn_major, strict=False)
            if mn_major
        )
        return further / sum(self.tile[:2])

    @property
    def takes_pdl(self) -> bool:
        """Whether each of its reads waits for the kernel before, given CUTLASS's macro."""
        return False

    @property
    def is_pingpong(self) -> bool:
        """Left open, it is cooperative wherever the tile has rows for two warp groups."""
        mainloop = self.config.mainloop
        return mainloop == "pingpong" or (mainloop is None and self.tile[0] < 128)

    @property
    def mma_rows(self) -> int:
        """That its warps take at a time."""
        return 64 if self.is_pingpong else 128

    def _epilogue_bytes(self, rows: int) -> int:
        """Its buffers, of which a residual takes more, and its barriers."""
        (tile_m, tile_n, _), signature = self.tile, self.signature
        bits = signature.c.element.bits
        widest = 64 if bits == 8 and rows == 64 and tile_n % 64 == 0 else 32
        piece = rows * math.gcd(widest, tile_n)
        pieces = min(2 * piece, tile_m * tile_n)
        if signature.residual:
            pieces = max(3 * piece, min(4 * piece, tile_m * tile_n)) + pieces * (bits == 8)
        vectors = (
            4 * max(tile_m, tile_n) * (2 * (signature.scaling == "row") + bool(signature.bias))
        )
        return pieces * bits // 8 + 1024 + round_up(vectors, 1024)

    def _stages(self, stage_bytes: int, epilogue_bytes: int) -> tuple[int, int]:
        """By default all that fit. Also the bytes of shared memory."""
        each = round_up(stage_bytes, 128) + _BARRIER_BYTES
        fitting = (self.device.block_shared_limit - epilogue_bytes) // each
        stages = self.config.stages or max(2, fitting)
        return stages, stages * each + epilogue_bytes

    def _check_warp_groups(self) -> None:
        rows = self.mma_rows
        if rows == 128 and self.tile[0] % 128 == 64:
            raise InputError(
                f"The tile's M is {self.tile[0]}, and a cooperative kernel's two warp groups take "
                "64 rows each. Use mainloop='pingpong', or a multiple of 128."
            )
        require_multiple("M", self.tile[0], rows, f"its warps take {rows} rows at a time")

    def _check_pipeline(self) -> None:
        unit = self.instruction_k
        require_multiple("K", self.tile[2], unit, f"an instruction takes {unit} of this type")
        super()._check_pipeline()

    @property
    def promotion_interval(self) -> int | None:
        """In instructions, where CUTLASS's default would not do."""
        return None

    def source(self, functor: Functor, inputs: dict[str, int]) -> KernelSource:
        config, order = self.config, self.order(functor, inputs)
        text = self._render(
            "cutlass/collective.h.j2",
            order=order,
            is_stock=isinstance(functor, RasterOrder),
            schedules=self.schedules,
            fusion=epilogue_tree(self.signature, config.swap_ab),
            promotion_interval=self.promotion_interval,
            takes_pdl=self.takes_pdl,
        )
        settings = order_settings(functor, order.target, inputs)
        settings += decomposition_settings(config._decomposition, config.split_k)
        if self.signature.grouped and is_swizzled(functor):
            # Given host shapes, CUTLASS 4.7 leaves the swizzle's padding out, and drops tiles.
            settings.append(NO_HOST_SHAPES)
        return KernelSource(text, tuple(settings), self.takes_pdl)
