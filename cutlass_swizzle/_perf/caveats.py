"""Where a prediction goes beyond what was measured."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from .._base.errors import listed
from .._families.records import KernelFamily
from .._hardware.devices import FIGURES, LEAST_FIGURES, Device
from .._kernels.kernel import Kernel
from .._problems.elements import ELEMENTS
from .._problems.problem import Problem

SMALL_TILES = "tiles under 64 or over 256"


def kinds_of(kernel: Kernel, problem: Problem) -> tuple[str, ...]:
    """What a calibration must have seen to vouch for such a launch."""
    return _kinds(kernel, problem.dtypes, problem._kind == "gemm" and _is_unaligned(problem))


@functools.lru_cache(maxsize=1024)
def _kinds(kernel: Kernel, dtypes: tuple[str, ...], is_unaligned: bool) -> tuple[str, ...]:
    family, tile, signature = kernel.family, kernel.tile, kernel.signature
    widths = sorted({ELEMENTS[dtype].bits for dtype in dtypes})
    layouts = signature.a.layout, signature.b.layout
    applies = {
        "other layouts of A and B": layouts != ("row", "column"),
        SMALL_TILES: any(not 64 <= side <= 256 for side in tile[:2]),
        "integers": any(dtype[0] in "su" for dtype in dtypes),
        "depths that are no multiple of 16 bytes": is_unaligned,
        "batches": signature.batched,
        f"grouped {family.name} kernels": signature.grouped and not family.schedulers[0].grouped,
        "split-K": kernel.config.split_k > 1,
        "parallel split-K": kernel.config.parallel_split_k,
        "swapped A and B": kernel.config.swap_ab,
        f"accurate FP8 sums in {family.name} kernels": signature.accurate_fp8,
        **{f"{family.name} kernels with {feature}": True for feature in signature.features},
    }
    kinds = [f"{family.name} kernels"]
    for bits in widths:
        kinds.append("16-bit elements" if bits == 16 else f"{bits}-bit elements in {kinds[0]}")
    return *kinds, *(kind for kind, does in applies.items() if does)


def _is_unaligned(problem: Problem) -> bool:
    return problem.gemm_size[2] * ELEMENTS[problem.dtypes[0]].bits % 128 != 0


def caveats_of(device: Device, family: KernelFamily, kinds: Iterable[str]) -> list[str]:
    caveats = []
    if missing := [name for name in FIGURES if getattr(device, name) is None]:
        caveats.append(f"The device lacks {listed(missing)}; an H100's per SM stand in.")
    if absurd := [
        name for name, least in LEAST_FIGURES.items() if 0 < (getattr(device, name) or 0) < least
    ]:
        caveats.append(
            f"No GPU has such {listed(absurd)}, so the times mean nothing. Check the units."
        )
    if (capability := device.compute_capability) and capability not in family.capabilities:
        caveats.append(
            f"The {family.name} kernels do not run on {device.name}, an sm_{capability}."
        )
    if device.compute_capability is None and family.capabilities.start:
        caveats.append(f"The device has no compute_capability, and is taken to run {family.name}.")
    if device.calibration is None:
        caveats.append(
            f"The model was never checked against measurements on {device.name}; its constants "
            "are an H100's, scaled by the published figures."
        )
    elif unseen := [kind for kind in kinds if kind not in device.calibration.measured]:
        caveats.append(
            f"On {device.name}, the model was never checked against measured {listed(unseen)}."
        )
    return caveats
