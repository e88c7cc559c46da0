"""Why the kernel cannot be built for an operation or with a configuration."""

from __future__ import annotations

from ..._kernels.resources import RESERVED_SHARED_BYTES
from .spec import (
    ELEMENT_BYTES,
    MAX_CLUSTER,
    MAX_GROUPS,
    SHARED_BYTES_PER_SM,
    Operation,
    Spec,
)


def why_not_operation(operation: Operation) -> str | None:
    if ELEMENT_BYTES.get(operation.dtype_c, 0) < 2:
        return f"The native kernel writes bf16, f16 or f32, not {operation.dtype_c}."
    if operation.operand_bytes == 1 and (operation.layout_a, operation.layout_b) != (
        "row",
        "column",
    ):
        return "Hopper multiplies FP8 only with K contiguous: a row-major A and a column-major B."
    if operation.groups > MAX_GROUPS:
        return f"The native kernel takes up to {MAX_GROUPS:,} groups, not {operation.groups:,}."
    if operation.groups and (operation.layout_a, operation.layout_c) != ("row", "row"):
        return "The native kernel takes groups only as rows of a row-major A and C."
    return None


def why_not(spec: Spec) -> str | None:
    return _why_not_tile(spec) or _why_not_form(spec) or _why_not_resources(spec)


def _why_not_tile(spec: Spec) -> str | None:
    tile_m, tile_n, tile_k = spec.tile
    heights = (64, 128) if spec.pingpong else (64, 128, 192, 256, 384)
    if tile_m not in heights:
        parts = 1 + spec.operation.gated  # a Config's tile counts the rows of gate and up
        offered = tuple(parts * height for height in heights)
        return f"A tile's M is one of {offered} in this kernel, not {spec.a_rows}."
    if tile_k not in (spec.block_k, 2 * spec.block_k):
        return f"A tile's K is {spec.block_k} or {2 * spec.block_k} in this type, not {tile_k}."
    step, reason = 8, "wgmma"
    if not spec.k_major[1] and spec.wgmma_n < tile_n:
        step, reason = 64, "an operand whose K is not contiguous"
    elif spec.operation.scaling == "block" and not spec.swap_ab:
        step, reason = 32, "block scales without swap_ab"
    step *= 1 if spec.wgmma_n == tile_n else 2
    if tile_n % step or spec.wgmma_n > 256:
        return f"A tile's N of {tile_n} must be a multiple of {step}, up to 512, for {reason}."
    return None


def _why_not_form(spec: Spec) -> str | None:
    operation = spec.operation
    if spec.cluster_size > MAX_CLUSTER:
        return (
            f"cluster = {spec.cluster} and split_k = {spec.split_k} make a cluster of "
            f"{spec.cluster_size} blocks, and the limit is {MAX_CLUSTER}."
        )
    if spec.pingpong and (spec.split_k > 1 or not spec.persistent):
        return "Ping-pong needs persistent=True, and split_k = 1."
    if operation.gated and not spec.swap_ab:
        return "A gated kernel needs swap_ab=True."
    if operation.scaling == "block" and spec.consumers == 3:
        return "Three warp groups leave the warp that loads scales too few registers."
    if operation.groups and (spec.split_k > 1 or not spec.persistent):
        return "A grouped kernel needs persistent=True, and split_k = 1."
    return None


def _why_not_resources(spec: Spec) -> str | None:
    if spec.minimum_registers > spec.register_limit:
        return (
            f"A tile of {spec.tile[0]} x {spec.tile[1]} needs {spec.minimum_registers} registers "
            f"in each thread, and there are {spec.register_limit}. Use a smaller tile."
        )
    if spec.shared_bytes > (limit := SHARED_BYTES_PER_SM - RESERVED_SHARED_BYTES):
        return (
            f"{spec.stages} stages need {spec.shared_bytes:,} bytes of shared memory, and a block "
            f"can have {limit:,}. Use fewer stages or a smaller tile."
        )
    too_small = spec.split_k > 1 and spec.partial_sums_bytes > spec.stages * spec.stage_bytes
    too_small |= spec.tma_store and not spec.persistent and not spec.tile_fits_stages
    if spec.stages < 2 or too_small:
        return f"{spec.stages} stages are too few to hold this tile's results. Use more stages."
    return None
