"""GPUs: their published figures, their fitted constants, and the device file."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from .._base.errors import InputError, listed, unknown, warn
from .._base.files import read_bytes
from .._base.validated import Extent, Positive, Validated, Whole, validated
from .architectures import architecture
from .card_names import OTHER_NAMES, card_key
from .constants import Calibration, PipelineConstants, TrafficConstants
from .old_formats import converted
from .units import doubts, in_tenths

_PRESETS = Path(__file__).parent / "presets"
MAX_FILE_BYTES = 8_000_000
FIGURES = ("l2_bytes", "dram_bytes_per_second", "f16_flops")
LEAST_FIGURES = {"dram_bytes_per_second": 1e8, "f16_flops": 1e10, "fp8_flops": 1e10}
STAND_IN = "H100"  # for the figures and constants that a device lacks
_L2_OVER_DRAM = 1.5
# The constants that go by an architecture's `tma_width`, and those that each share bears on.
_SM_RATES = ("intake_rate", "fill_rate", "l2_rate", "out_of_bounds_rate")
_SM_TIMES = ("epilogue_seconds", "store_seconds", "request_seconds")
_LOSSES = {
    "mma_share": ("throttling", "pingpong_throttling"),
    "dram_share": ("dram_loss",),
}


_Share = Annotated[Positive, Field(ge=0.05, le=1)]


class Device(Validated):
    """A GPU, with the fields of a device file.

    A schedule needs only `sm_count`; an estimate also uses the next three.

    sm_count                132 on an H100
    l2_bytes                52428800 on an H100
    dram_bytes_per_second   3.35e12 on an H100
    f16_flops               dense FLOP/s, with f32 accumulation: 989.4e12 on an H100
    compute_capability      90, 9.0, [9, 0] or "sm_90a"; left out, the limits are those of 9.0
    fp8_flops               dense FLOP/s; left out, twice `f16_flops` from capability 8.9 on
    shared_bytes_per_block  232448 on an H100; left out, it goes by the capability
    shared_bytes_per_sm     233472 on an H100; likewise
    mma_share               how much of `f16_flops` long GEMMs reach: 0.73 on an H100
    dram_share              likewise of the bandwidth: 0.83
    l2_share                how much of L2 can pass between two uses of a panel before half are
                            misses: 0.64 on an H100. All three apply only without `calibration`
    name                    any text
    sources                 where each figure comes from, by its field
    calibration             the constants that `calibrate` fits
    format_version          3; files of versions 1 and 2 are converted as they are read
    """

    format_version: Literal[3] = 3
    name: str = "custom"
    sm_count: Annotated[Whole, Field(ge=1, le=4096)]
    l2_bytes: Annotated[Whole, Field(ge=1, le=2**40)] | None = None
    dram_bytes_per_second: Positive | None = None
    f16_flops: Positive | None = None
    compute_capability: Annotated[Whole, BeforeValidator(in_tenths)] | None = None
    # These follow from the figures above where they are left out; see the properties.
    fp8_flops: Positive | None = None
    shared_bytes_per_block: Extent | None = None
    shared_bytes_per_sm: Extent | None = None
    mma_share: _Share | None = None
    dram_share: _Share | None = None
    l2_share: _Share | None = None
    calibration: Calibration | None = Field(default=None, repr=False)
    sources: dict[str, str] = Field(default_factory=dict, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _from_any_version(cls, fields: Any) -> Any:
        if not isinstance(fields, Mapping) or fields.get("format_version", 2) not in (1, 2):
            return fields
        fields = {**fields, "format_version": 3}
        if isinstance(calibration := fields.get("calibration"), Mapping):
            borrowed = functools.partial(borrowed_constants, cls(**fields | {"calibration": None}))
            with contextlib.suppress(ValueError):  # the field is then refused, by its path
                fields["calibration"] = converted(calibration, borrowed)
        return fields

    @model_validator(mode="after")
    def _question_units(self) -> Device:
        for doubt in doubts(vars(self)):
            warn(f"Device {self.name!r:.60}: {doubt}")
        return self

    @property
    def block_shared_limit(self) -> int:
        """The most bytes of shared memory that one block can ask for."""
        usual = architecture(self.compute_capability).shared_bytes_per_block
        return self.shared_bytes_per_block or min(usual, self.sm_shared_limit)

    @property
    def sm_shared_limit(self) -> int:
        """The bytes of shared memory that the blocks on one SM divide among them."""
        usual = architecture(self.compute_capability).shared_bytes_per_sm
        return self.shared_bytes_per_sm or max(usual, self.shared_bytes_per_block or 0)

    @property
    def _has_fp8(self) -> bool:
        return bool(self.fp8_flops) or architecture(self.compute_capability).has_fp8

    @property
    def fp8_peak(self) -> float | None:
        """`fp8_flops`, else twice `f16_flops`; None on a card that has no FP8 instructions."""
        if self.fp8_flops is None and self.f16_flops is not None:
            return 2 * self.f16_flops if self._has_fp8 else None
        return self.fp8_flops


DeviceLike = str | os.PathLike[str] | Device | Mapping[str, Any]


@functools.cache
def presets() -> dict[str, Device]:
    """By name."""
    devices = (_read(path) for path in sorted(_PRESETS.glob("*.json")))
    return {device.name: device for device in devices}


@functools.cache
def _presets_by_key() -> dict[str, Device]:
    return {
        card_key(spelling): device
        for name, device in presets().items()
        for spelling in (name, *OTHER_NAMES.get(name, ()))
    }


def preset_for_card(name: str) -> Device | None:
    """The preset of a card as its driver names it, such as "NVIDIA H100 80GB HBM3"."""
    return presets().get(name) or _presets_by_key().get(card_key(name))


def preset_for_whole_card(name: str, sm_count: int) -> Device | None:
    """None for a slice of the card too, such as one of MIG's."""
    preset = preset_for_card(name)
    return preset if preset and preset.sm_count == sm_count else None


def get_device(device: DeviceLike) -> Device:
    """A preset by name, a device file by path, or a `Device` from a dict of its fields."""
    if not isinstance(device, str | os.PathLike):
        return validated(Device, device)
    if isinstance(device, str) and not device.lower().endswith(".json"):
        if preset := preset_for_card(device):
            return preset
        if not os.path.isfile(device):  # noqa: PTH113 (Path.is_file raises on an overlong name)
            raise _unknown_card(device)
    return _read(Path(device))


def _unknown_card(name: str) -> InputError:
    # "NVIDIA H800 PCIe" is too long to look like a misspelling of "H800".
    model = re.search(r"[a-z]{0,2}\d{2,4}", name, re.IGNORECASE)
    relatives = [preset for preset in presets() if model and model[0].upper() in preset.split()]
    advice = (
        f"Unknown device {name!r:.100}. Did you mean {listed(relatives, 'or')}?"
        if relatives
        else unknown("device", name, presets())
    )
    return InputError(f"{advice} For another card, give a device file with its figures.")


def device_file(device: object) -> Path | None:
    """The file that `get_device` would read, unless that is a preset."""
    is_preset = isinstance(device, str) and preset_for_card(device)
    return Path(device) if isinstance(device, str | os.PathLike) and not is_preset else None


def _read(path: Path) -> Device:
    content = read_bytes(path, MAX_FILE_BYTES)
    try:
        return validated(Device, json.loads(content))
    except InputError as error:
        raise InputError(f"Cannot use the device file {path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"The device file {path} is not valid JSON: {error}") from None


def with_figures(device: Device) -> Device:
    """Figures in the wrong units are raised so far that the arithmetic stays finite."""
    stand_in, given = get_device(STAND_IN), vars(device)
    scale = device.sm_count / stand_in.sm_count
    mended = {
        name: round(getattr(stand_in, name) * scale) for name in FIGURES if given[name] is None
    }
    mended |= {
        name: least for name, least in LEAST_FIGURES.items() if (given[name] or least) < least
    }
    return device.model_copy(update=mended) if mended else device


def stand_in_calibration() -> Calibration:
    return get_device(STAND_IN).calibration or Calibration()


def borrowed_traffic(device: Device) -> TrafficConstants:
    """For a device that has no calibration."""
    c = stand_in_calibration().traffic
    return c.model_copy(update={"l2_share": device.l2_share}) if device.l2_share else c


def borrowed_constants(device: Device, pipeline: str) -> PipelineConstants:
    """For a pipeline that was not fitted on this device."""
    c, device = stand_in_calibration().pipelines[pipeline].constants, with_figures(device)
    stand_in = get_device(STAND_IN)
    # Threads that copy for themselves are taken to be no faster than Hopper's.
    width = architecture(device.compute_capability).tma_width if pipeline == "tma" else 1
    own = {name: getattr(c, name) * width for name in _SM_RATES}
    own |= {name: getattr(c, name) / width for name in _SM_TIMES}
    # No card is built with an L2 that cannot outrun its DRAM.
    least = _L2_OVER_DRAM * (device.dram_bytes_per_second or 0) / device.sm_count
    own["l2_rate"] = max(least, own["l2_rate"])
    # What a store costs beyond its bytes is the SM's doing, and does not grow where DRAM is slower.
    feed, usual = ((it.dram_bytes_per_second or 0) / it.sm_count for it in (device, stand_in))
    if c.store_cost > 1 and feed < usual:
        own["store_cost"] = 1 + (c.store_cost - 1) * feed / usual
    for figure, losses in _LOSSES.items():
        if share := getattr(device, figure):
            slowdown = getattr(stand_in, figure) / share
            own |= {name: max(1e-6, (1 + getattr(c, name)) * slowdown - 1) for name in losses}
    return c.model_copy(update=own)
