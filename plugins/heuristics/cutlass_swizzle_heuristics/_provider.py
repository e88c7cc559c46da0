"""The object that `cutlass_library.heuristics.get_gemm_configs` asks for kernels."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Sequence
from enum import Enum
from typing import Any

import cutlass_swizzle as cs

from ._picks import Candidate, best_candidates

# Where --heuristics-gpu and a preset name one card differently.
_NVIDIA_NAMES = {
    "A100": "A100_SXM_80GB",
    "H100": "H100_SXM",
    "H100 PCIe": "H100_PCIE",
    "H100 NVL": "H100_NVL",
    "H200": "H200_SXM",
    "H20": "H20_SXM",
    "RTX 5090": "RTX_5090",
    "RTX PRO 6000": "RTX_PRO_6000",
}
_TYPE_BITS = {"f16": 16, "bf16": 16, "e4m3": 8, "e5m2": 8}
_TMA_BITS = 128


class Provider:
    """Ranks kernels for `device`: a preset, a device file, or a name of `--heuristics-gpu`.

    What the model does not cover goes to NVIDIA's provider, with a warning.
    """

    def __init__(self, device: str | os.PathLike[str] | cs.Device) -> None:
        self._given = device
        self._said: set[str] = set()
        self._div_n: int | None = None

    def get_configs(
        self,
        m: int,
        n: int,
        k: int,
        batch_count: int,
        dtypes: Sequence[Enum],
        layouts: Sequence[Enum],
        align_a: int,
        align_b: int,
        voidC: bool = False,
        use_fast_acc: bool = True,
        count: int = 1,
    ) -> list[dict[str, Any]]:
        """Best first. `dtypes` are those of A, B, the accumulator, C and D."""
        fields: dict[str, Any] = {"m": m, "n": n, "k": k, "batch": batch_count}
        for name, dtype, layout in zip("abc", (*dtypes[:2], dtypes[4]), layouts, strict=True):
            fields |= {f"dtype_{name}": dtype.name, f"layout_{name}": layout.name}
        fields |= {"alignment_a": align_a, "alignment_b": align_b, "residual": not voidC}
        # The generator passes use_fast_acc for every type, and reads it only for FP8.
        fields["fast_accum"] = bool(use_fast_acc) and _TYPE_BITS.get(dtypes[0].name) == 8
        try:
            _require_modelled([dtype.name for dtype in dtypes], align_a, align_b, voidC)
            candidates, caveats = best_candidates(cs.GemmProblem(**fields), self._device, count)
        except cs.SwizzleError as error:
            question = (m, n, k, batch_count, dtypes, layouts, align_a, align_b)
            return self._ask_nvidia(str(error), *question, voidC, use_fast_acc, count)
        for caveat in caveats:
            self._say(caveat)
        operands = {
            **dict(zip(("layout_a", "layout_b", "layout_d"), layouts, strict=True)),
            **dict(zip([f"dtype_{x}" for x in ("a", "b", "acc", "c", "d")], dtypes, strict=True)),
            "alignment_a": align_a,
            "alignment_b": align_b,
            "use_fast_acc": use_fast_acc,
            "voidC": voidC,
        }
        return [_described(each, _TYPE_BITS[dtypes[0].name]) | operands for each in candidates]

    def set_cta_div_n(self, div_n: int) -> None:
        """The generator asks for 64 on sm100, which our tiles there always meet."""
        self._div_n = div_n

    @functools.cached_property
    def _device(self) -> cs.Device:
        if self._given == "auto":
            raise cs.InputError("The card is not named. Give --heuristics-gpu or --device.")
        return cs.get_device(self._given)

    def _ask_nvidia(self, reason: str, *question: Any) -> list[dict[str, Any]]:
        if isinstance(self._nvidia, str):
            self._say(f"{reason} Such problems get no kernel: nvMatmulHeuristics {self._nvidia}.")
            return []
        self._say(f"{reason} Such problems are left to nvMatmulHeuristics.")
        return list(self._nvidia.get_configs(*question))

    @functools.cached_property
    def _nvidia(self) -> Any:
        """Its provider, or why there is none."""
        try:
            from nvMatmulHeuristics import NvMatmulHeuristicsNvidiaGpu
        except ImportError:
            return "is not installed"
        from cutlass_library.heuristics_provider import MatmulHeuristics

        try:
            name = _NVIDIA_NAMES.get(self._device.name, self._device.name)
        except cs.SwizzleError:
            name = str(self._given)
        if name not in ("auto", *NvMatmulHeuristicsNvidiaGpu.__members__):
            return f"does not know {name}"
        provider = MatmulHeuristics(gpu=None if name == "auto" else name)
        if self._div_n:
            provider.set_cta_div_n(self._div_n)
        return provider

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            warnings.warn(message, cs.InputWarning, stacklevel=2)


def _require_modelled(types: Sequence[str], align_a: int, align_b: int, void_c: bool) -> None:
    a, b, accumulator, source, result = types
    if a not in _TYPE_BITS or _TYPE_BITS[a] != _TYPE_BITS.get(b) or accumulator != "f32":
        raise cs.InputError(
            f"The model knows f16, bf16 and FP8 summed in f32, not {a} by {b} in {accumulator}."
        )
    if min(align_a, align_b) * _TYPE_BITS[a] < _TMA_BITS:
        raise cs.InputError("The model knows TMA kernels, which need an alignment of 16 bytes.")
    if source != result and not void_c:
        raise cs.InputError(f"The model knows a C of D's type, not {source} added to {result}.")


def _described(candidate: Candidate, bits: int) -> dict[str, Any]:
    """With all of NVIDIA's keys, since both providers' rows go into one CSV."""
    config = candidate.config
    tile_m, tile_n, tile_k = config.tile
    is_hopper = config.kernel == "sm90"
    instruction_m = 64 if is_hopper else tile_m * (2 if config.two_sm else 1)
    group_m = tile_m // 2 if config.mainloop == "cooperative" else tile_m
    shapes = {
        "cta_tile": config.tile,
        "instr_tile": (instruction_m, tile_n, 256 // bits),
        "warp_tile": (group_m, tile_n, tile_k),
        "cluster": (*config.cluster, 1),
    }
    return {
        "estimated_runtime": candidate.seconds,
        **{
            f"{name}_{axis}": shape[i]
            for name, shape in shapes.items()
            for i, axis in enumerate("mnk")
        },
        "swizzle_size": candidate.swizzle_size,
        "raster_order": candidate.raster_order,
        "split_k_slices": config.split_k,
    }
