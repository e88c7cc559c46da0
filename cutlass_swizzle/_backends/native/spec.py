"""All that is compiled into one kernel, and what follows from it: threads, boxes, shared memory.

M, N, A and B are the kernel's own: with `swap_ab`, A is the problem's B and M is its N.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeVar

from ..._base.integers import ceil_div, round_up
from ..._kernels.resources import RESERVED_SHARED_BYTES
from ..._problems.signature import GATES, Signature

_T = TypeVar("_T")
SHARED_BYTES_PER_SM = 233_472
MAX_CLUSTER = 8
MAX_STAGES = 16
MAX_GROUPS = 2048
SLICE_BYTES = 256  # K is cut at multiples of this whatever the tile, which keeps a row's bits
ELEMENT_BYTES = {"e4m3": 1, "e5m2": 1, "bf16": 2, "f16": 2, "f32": 4}


@dataclass(frozen=True)
class Operation:
    """What is computed, in the problem's own terms, apart from the sizes."""

    dtype_a: str = "bf16"
    dtype_b: str = "bf16"
    dtype_c: str = "bf16"
    layout_a: str = "row"
    layout_b: str = "column"
    layout_c: str = "row"
    c_aligned: bool = True  # C's address, strides and contiguous extent are multiples of 16 bytes
    scaling: str | None = None  # "row" serves whole tensors too
    fast_accum: bool = False
    bias: str | None = None  # its type
    activation: str | None = None
    residual: str | None = None  # its type
    groups: int = 0

    @staticmethod
    @lru_cache(maxsize=256)
    def of(signature: Signature) -> Operation:
        a, b, c = signature.operands.values()
        return Operation(
            *(a.element.name, b.element.name, c.element.name, a.layout, b.layout, c.layout),
            c_aligned=c.is_vector_aligned,
            scaling="row" if signature.scaling == "tensor" else signature.scaling,
            fast_accum=signature.fast_accum,
            bias=signature.bias and signature.bias.name,
            activation=signature.activation,
            residual=signature.residual and signature.residual.name,
            groups=signature.groups,
        )

    @property
    def operand_bytes(self) -> int:
        return ELEMENT_BYTES[self.dtype_a]

    @property
    def gated(self) -> bool:
        return self.activation in GATES

    @property
    def promotes(self) -> bool:
        """Whether each k-block's sums leave the tensor core, to be added in f32."""
        return self.operand_bytes == 1 and (self.scaling == "block" or not self.fast_accum)


@dataclass(frozen=True)
class Spec:
    operation: Operation
    tile: tuple[int, int, int]  # of D, so a gated kernel multiplies twice as many rows
    cluster: tuple[int, int] = (1, 1)
    split_k: int = 1
    stages: int = 2
    swap_ab: bool = False
    persistent: bool = False
    pingpong: bool = False
    traced: bool = False  # for tests: each block writes down its tiles

    def turned(self, of_a: _T, of_b: _T) -> tuple[_T, _T]:
        """From the problem's A and B, or M and N, to the kernel's; and back."""
        return (of_b, of_a) if self.swap_ab else (of_a, of_b)

    # Threads and registers.

    @property
    def cluster_size(self) -> int:
        return self.cluster[0] * self.cluster[1] * self.split_k

    @property
    def has_whole_tiles(self) -> bool:
        return self.persistent or self.split_k == 1

    @property
    def a_rows(self) -> int:
        return self.tile[0] * (2 if self.operation.gated else 1)

    @property
    def b_rows(self) -> int:
        """That are loaded. An operand whose K is not contiguous comes in panels of 64."""
        return self.tile[1] if self.k_major[1] else round_up(self.tile[1], 64)

    @cached_property
    def tile_warpgroups(self) -> int:
        wgmmas = self.tile[0] // 64
        return 1 if self.pingpong or wgmmas == 1 else 3 if wgmmas % 3 == 0 else 2

    @property
    def consumers(self) -> int:
        return 2 if self.pingpong else self.tile_warpgroups

    @cached_property
    def wgmma_n(self) -> int:
        """A wide tile takes two instructions: N ends at 256, and promotion needs registers."""
        width = self.tile[1]
        most = 192 if self.operation.promotes or self.consumers == 3 else 256
        return width // 2 if width > most else width

    @property
    def _sums(self) -> int:
        return self.a_rows * self.tile[1] // (128 * self.tile_warpgroups)

    @cached_property
    def preferred_registers(self) -> int:
        """Of a consumer thread, with a margin for addresses that the tests hold to."""
        operation = self.operation
        in_loop = self.wgmma_n // 2 * operation.promotes
        if operation.scaling == "block":
            in_loop += self.wgmma_n // (4 if self.swap_ab else 32)
        fuses = bool(operation.bias or operation.residual or operation.activation)
        extras = (operation.groups > 0) + operation.gated + (operation.scaling is not None)
        if operation.scaling == "block":
            extras += self.pingpong + 5 * operation.gated
        margin = 32 + 4 * extras + 12 * bool(operation.residual)
        return self._sums + max(in_loop, 32 * fuses) + margin

    @property
    def minimum_registers(self) -> int:
        """Short of registers, ptxas works out addresses again in the loop, and does not spill."""
        operation = self.operation
        if operation.scaling != "block" or self.pingpong or operation.gated or operation.residual:
            return self.preferred_registers
        scales = self.wgmma_n // 4 * self.swap_ab
        return self._sums + self.wgmma_n // 2 + max(scales + 12, 40)

    @cached_property
    def blocks_per_sm(self) -> int:
        fits_twice = 2 * (self.shared_bytes + RESERVED_SHARED_BYTES) <= SHARED_BYTES_PER_SM
        return 2 if fits_twice and self.preferred_registers <= _SHARING[self.consumers] else 1

    @property
    def register_limit(self) -> int:
        return (_ALONE if self.blocks_per_sm == 1 else _SHARING)[self.consumers]

    @property
    def moves_registers(self) -> bool:
        """Whether the producer is a whole warpgroup, which hands its registers to the consumers."""
        return self.consumers > 1 and self.blocks_per_sm == 1

    @property
    def threads(self) -> int:
        producers = 4 if self.moves_registers else 2 if self.operation.scaling == "block" else 1
        return 128 * self.consumers + 32 * producers

    # Loads.

    @property
    def block_k(self) -> int:
        return 128 // self.operation.operand_bytes

    @property
    def k_major(self) -> tuple[bool, bool]:
        """Of A and of B."""
        return self.turned(self.operation.layout_a == "row", self.operation.layout_b == "column")

    @cached_property
    def boxes(self) -> tuple[int, int]:
        """The lines of 128 bytes in one TMA load of A, and of B. See `Operand` in producer.cuh."""

        def box(rows: int, k_major: bool, peers: int) -> int:
            extent = rows if k_major else self.block_k
            return round_up(ceil_div(extent, peers * ceil_div(extent, 256 * peers)), 8)

        a_k_major, b_k_major = self.k_major
        return (
            box(self.tile[0], a_k_major, self.cluster[1]),
            box(self.tile[1], b_k_major, self.cluster[0]),
        )

    # The epilogue.

    @property
    def d_m_major(self) -> bool:
        return (self.operation.layout_c == "row") == self.swap_ab

    @property
    def tma_store(self) -> bool:
        operation = self.operation
        return self.has_whole_tiles and operation.c_aligned and operation.dtype_c != "f32"

    @cached_property
    def slab_n(self) -> int:
        """The columns in one TMA store. Along N they must be a width that TMA swizzles."""
        width = self.tile[1]
        most = 64
        if self.persistent:  # halving the buffers may make room for a stage
            room = SHARED_BYTES_PER_SM - RESERVED_SHARED_BYTES - self._bytes_without_buffers
            most = 64 if room >= self.consumers * 2 * 64 * 128 else 32
        if self.d_m_major:
            return round_up(ceil_div(width, ceil_div(width, most)), 8)
        return min(most, 1 << width.bit_length() - 1)

    @property
    def slabs(self) -> int:
        """Of one warpgroup."""
        return self.tile[0] // (64 * self.tile_warpgroups) * ceil_div(self.tile[1], self.slab_n)

    @property
    def held_slabs(self) -> int:
        if not (self.persistent and self.tma_store) or self.pingpong:
            return 0
        # A residual's loads are in flight while the last tile's slabs are still held.
        margin = 16 if self.operation.residual else 8
        spare = self.register_limit - self.preferred_registers - margin
        return max(0, min(self.slabs, spare // (self.slab_n // 4)))

    # Shared memory.

    @property
    def stage_bytes(self) -> int:
        return (self.a_rows + self.b_rows) * self.tile[2] * self.operation.operand_bytes

    @property
    def k_block_scales(self) -> int:
        if self.operation.scaling != "block":
            return 0
        weights, tokens = (self.a_rows, self.tile[1]) if self.swap_ab else self.tile[1::-1]
        return round_up(tokens + weights // 32, 4)

    @property
    def buffers_bytes(self) -> int:
        return self.consumers * 2 * self.slab_n * 128 if self.persistent and self.tma_store else 0

    @property
    def _bytes_per_stage(self) -> int:
        return self.stage_bytes + self.tile[2] // self.block_k * self.k_block_scales * 4 + 16

    @property
    def _bytes_without_buffers(self) -> int:
        groups = self.operation.groups
        return self.stages * self._bytes_per_stage + (8 * (groups + 1) if groups else 0)

    @cached_property
    def shared_bytes(self) -> int:
        return self._bytes_without_buffers + self.buffers_bytes

    @property
    def tile_fits_stages(self) -> bool:
        return self.consumers * self.slabs * self.slab_n * 128 <= self.stages * self.stage_bytes

    @property
    def partial_sums_bytes(self) -> int:
        lines, width = self.tile[1::-1] if self.d_m_major else self.tile[:2]
        return self.a_rows // self.tile[0] * lines * (width + 4) * 4

    def most_stages(self, blocks_per_sm: int = 1) -> int:
        """They leave room for the epilogue's buffers, if those are halved."""
        groups, buffers = self.operation.groups, self.consumers * 2 * 128 * min(32, self.tile[1])
        room = (
            SHARED_BYTES_PER_SM // blocks_per_sm
            - RESERVED_SHARED_BYTES
            - 8 * (groups + bool(groups))
        )
        room -= buffers * (self.persistent and self.tma_store)
        return max(2, min(MAX_STAGES, room // self._bytes_per_stage))

    def slice_k(self, k: int) -> int:
        """The elements of K in each slice but the last."""
        return slice_length(k, self.split_k, self.operation.operand_bytes)


def slice_length(k: int, split_k: int, operand_bytes: int) -> int:
    return round_up(ceil_div(k, split_k), SLICE_BYTES // operand_bytes)


# The registers that a consumer thread can have, by the number of consumer warpgroups.
_ALONE = {1: 255, 2: 232, 3: 160}
_SHARING = {1: 168, 2: 96, 3: 0}  # with a second block on the SM
