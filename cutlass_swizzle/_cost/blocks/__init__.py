"""A compiled kernel's block: its stages, how many fit an SM, and whether it can be built at all."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..._families.kernels import KernelFamily
from ..._hardware.constants import PipelineName
from ..._hardware.devices import Device
from ..._problems.elements import ELEMENTS
from ..launches import Block
from ..model import with_figures
from .multistage import multistage
from .needs import Kernel, Needs
from .tma import blackwell, blackwell_geforce, hopper
from .triton import triton

__all__ = ["Kernel", "Needs", "block_of", "build_of", "sm_peak"]

# Against f16, on data-centre parts. The others go by their width.
_RELATIVE_RATES = {"f32": 1 / 15, "f64": 1 / 15, "cf32": 1 / 60, "cf64": 1 / 60}


class Build(NamedTuple):
    needs: Callable[[Kernel, Device], Needs]
    pipeline: PipelineName  # whose fitted constants it takes
    fields: tuple[str, ...]  # of a Config, that it reads beside its schedulers' options
    has_closed_form: bool = False  # `planning` gives just what its schedules would
    transposes_fp8: bool = False  # so that A and B need not lie along K
    narrowest_copy_bits: int = 0


_BUILDS = {
    "multistage": Build(multistage, "multistage", ("stages", "warps"), narrowest_copy_bits=32),
    "hopper": Build(hopper, "tma", ("stages", "swap_ab", "extended_mma"), True),
    "blackwell": Build(blackwell, "tma", ("stages", "swap_ab")),
    "blackwell_geforce": Build(blackwell_geforce, "tma", ("stages", "swap_ab")),
    "triton": Build(triton, "triton", ("stages", "warps"), True, transposes_fp8=True),
}


def build_of(family: KernelFamily) -> Build:
    return _BUILDS[family.build]


def sm_peak(device: Device, dtypes: tuple[str, ...]) -> float:
    """FLOP/s of one SM, for the wider of A's and B's types."""
    if device.f16_flops is None:
        return sm_peak(with_figures(device), dtypes)
    widest = max(dtypes[:2], key=lambda name: ELEMENTS[name].bits)
    if widest in ("e4m3", "e5m2") and device.fp8_peak:
        return device.fp8_peak / device.sm_count
    by_width = 16 / ELEMENTS[widest].bits / (2 if widest[0] == "c" else 1)
    return device.f16_flops * _RELATIVE_RATES.get(widest, by_width) / device.sm_count


def block_of(kernel: Kernel, needs: Needs, peak: float) -> Block:
    return Block(
        *kernel.tile,
        *kernel.cluster,
        stages=needs.stages,
        occupancy=needs.occupancy,
        warps=needs.warps,
        hides_epilogue=float(needs.hides_epilogue),
        peak=peak * needs.peak_share,
        warp_mma=float(needs.warp_mma),
        shared_reads=needs.shared_reads,
        stalls=float(needs.stalls),
        spill=needs.spill,
    )
