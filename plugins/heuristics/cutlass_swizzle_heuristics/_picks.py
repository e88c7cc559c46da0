"""The best kernels among those that a heuristic's dict can describe to the generator."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import cutlass_swizzle as cs

_FAMILIES = {90: "sm90", 100: "sm100"}
_RASTERS = {"AlongM": "along_m", "AlongN": "along_n"}
_SWIZZLES = (1, 2, 4, 8)
_EVERY_KERNEL = 100_000
_SPARE_SHAPES = 6  # the search tried most kernels in two orders only, so its ranking may shift


class Candidate(NamedTuple):
    config: cs.Config
    seconds: float
    raster_order: str
    swizzle_size: int


def best_candidates(
    problem: cs.GemmProblem, device: cs.Device, count: int
) -> tuple[list[Candidate], list[str]]:
    """One for each tile and cluster, since the generator builds every main loop; and caveats."""
    family = _FAMILIES.get(device.compute_capability or 0)
    if family is None:
        raise cs.InputError(
            f"The generator's heuristics are for sm90 and sm100, not {device.name}."
        )
    orders = {
        f"{family.capitalize()}{along}{swizzle}": (raster, swizzle)
        for along, raster in _RASTERS.items()
        for swizzle in _SWIZZLES
    }
    expressible = list(_expressible(problem, device, family))
    kernels = [pick.config for pick in cs.choose(problem, device=device, among=expressible)]
    shapes = list(dict.fromkeys((kernel.tile, kernel.cluster) for kernel in kernels))
    leading = set(shapes[: count + _SPARE_SHAPES])
    among = [
        kernel.model_copy(update={"functor": order})
        for kernel in kernels
        if (kernel.tile, kernel.cluster) in leading
        for order in orders
    ]
    best: dict[object, Candidate] = {}
    for pick in cs.choose(problem, device=device, among=among):
        candidate = Candidate(pick.config, pick.seconds, *orders[str(pick.config.functor)])
        best.setdefault((pick.config.tile, pick.config.cluster), candidate)
    candidates = list(best.values())[:count]
    return candidates, cs.choose(problem, device=device, among=[candidates[0].config]).caveats


def _expressible(problem: cs.GemmProblem, device: cs.Device, family: str) -> Iterator[cs.Config]:
    is_generated = _is_generated_for_sm90 if family == "sm90" else _is_generated_for_sm100
    is_fp8 = problem.dtypes[0] in ("e4m3", "e5m2")
    for pick in cs.choose(problem, device=device, kernel=family, count=_EVERY_KERNEL):
        kernel = pick.config
        if kernel.swap_ab or kernel.extended_mma:
            continue
        if is_generated(kernel, is_fp8):
            # The library passes on the splits and no mode, so CUTLASS decides on Stream-K.
            mode = "heuristic" if kernel.decomposition == "stream_k" else kernel.decomposition
            yield kernel.model_copy(update={"decomposition": mode, "parallel_split_k": False})


def _is_generated_for_sm90(kernel: cs.Config, is_fp8: bool) -> bool:
    """The generator drops the other tiles without a word."""
    _, tile_n, tile_k = kernel.tile
    sides = [kernel.tile[axis] * kernel.cluster[axis] for axis in (0, 1)]
    deepest = 256 if max(sides) < 128 else 128 if is_fp8 or min(sides) < 256 else 64
    return tile_n >= 16 and tile_k <= deepest


def _is_generated_for_sm100(kernel: cs.Config, is_fp8: bool) -> bool:
    """The generator asks for N in 64s, makes K four instructions, and pairs an even cluster."""
    _, tile_n, tile_k = kernel.tile
    is_paired = kernel.cluster[0] % 2 == 0
    return tile_n % 64 == 0 and tile_k == (128 if is_fp8 else 64) and kernel.two_sm == is_paired
