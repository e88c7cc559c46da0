"""`calibrate()`: fitting a device's constants to what `profile` measured on it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._base.errors import InputError, listed, warn
from .._hardware.constants import Calibration, Pipeline
from .._hardware.devices import Device, DeviceLike, get_device, preset_for_card
from .._perf.fit import Constants, Measured, fitted, folds_of, seconds_of
from .._perf.model import CostModel
from .fit_data import FitData
from .records import Card, Record

_ANCHOR = 0.3  # a sweep of a few minutes should move a constant only where it speaks clearly
_CONTENDERS = 1.4  # times the fastest; the error band is of these
_FEWEST_TRIALS = 20
_READ_OFF = ("sm_count", "l2_bytes", "compute_capability")


def calibrate(records: Iterable[Record], device: DeviceLike | None = None) -> Device:
    """`device`, or the preset of the measured card, with constants fitted to `records`.

    It starts from the H100's. Slowed and sustained runs are left out. The device then predicts
    times as the records took them, in a CUDA graph or in bursts; a mixture is refused.
    """
    usable = _usable(records)
    base = _base_device(usable[0].card, device)
    data = FitData()
    data.add(usable, base)
    for reason in data.left_out:
        warn(f"Some results are left out of the fit. {reason}")
    timed, counted = data.timed(), data.counted()
    if not timed:
        raise InputError("The results hold no timing of a correct kernel to fit to.")

    stand_in = CostModel(base.model_copy(update={"calibration": None}))
    start = Constants(
        stand_in.traffic_constants, {name: stand_in.pipeline(name).constants for name in timed}
    )
    constants = fitted(timed, counted, start, _ANCHOR)
    pipelines = {
        name: Pipeline(constants=constants.pipelines[name], **_band(each, name, start, constants))
        for name, each in timed.items()
    }
    measured = tuple(sorted(data.kinds))
    calibration = Calibration(traffic=constants.traffic, pipelines=pipelines, measured=measured)
    timings = sum(len(each.values) for each in timed.values())
    basis = f"{len(counted.values):,} DRAM counts" if counted else "traffic is the H100's"
    note = f"Fitted on {usable[0].card.name} to {timings:,} timings ({_modes(usable)[0]}); {basis}."
    changed = {"calibration": calibration, "sources": base.sources | {"calibration": note}}
    return base.model_copy(update=changed)


def _band(timed: Measured, name: str, start: Constants, final: Constants) -> dict[str, Any]:
    """The errors of a second fit, on the third of the problems and of the kernels that it lacks."""
    is_new_problem, is_new_kernel = (fold == 1 for fold in folds_of([timed], 3, 3)[0])
    trials = np.flatnonzero(is_new_problem & is_new_kernel & (timed.behind <= _CONTENDERS))
    seen = np.flatnonzero(~is_new_problem & ~is_new_kernel)
    if min(len(trials), len(seen)) < _FEWEST_TRIALS:
        return {}
    partial = fitted({name: timed.some(seen)}, None, start._replace(traffic=final.traffic), _ANCHOR)
    errors = np.abs(seconds_of(timed.some(trials), partial, name) / timed.values[trials] - 1)
    median, large = np.maximum(np.quantile(errors, (0.5, 0.9)).round(3), 0.001).tolist()
    return {"median_error": median, "large_error": large}


def _usable(records: Iterable[Record]) -> list[Record]:
    records = list(records) if isinstance(records, Iterable) else [records]
    if not all(isinstance(record, Record) for record in records):
        raise InputError("calibrate takes the records that profile() or read_profile() returns.")
    usable = [record for record in records if not record.slowed and record.mode != "sustained"]
    if not usable:
        raise InputError("The results hold no graph or burst run from a card at full speed.")
    if len(cards := sorted({record.card.name for record in usable})) > 1:
        raise InputError(f"The results mix {listed(cards)}. Calibrate one card at a time.")
    if len(_modes(usable)) > 1:
        raise InputError(
            "The results mix burst and graph timings, which differ by more than kernels do. Fit "
            "to one of them (--mode), or measure again into a new file."
        )
    return usable


def _modes(records: Iterable[Record]) -> list[str]:
    return sorted({record.mode for record in records} - {"dram"})


def _base_device(card: Card, device: DeviceLike | None) -> Device:
    own = preset_for_card(card.name)
    base = own if device is None else get_device(device)
    if base is None or not (base.dram_bytes_per_second and base.f16_flops):
        raise InputError(
            f"The published figures of {card.name} are needed. Give a device (--device) with "
            "sm_count, dram_bytes_per_second and f16_flops."
        )
    read_off = {name: getattr(card, name) for name in _READ_OFF}
    differences = [
        f"{name} is {getattr(base, name):,}, not {value:,}"
        for name, value in read_off.items()
        if getattr(base, name) not in (None, value)
    ]
    named = preset_for_card(base.name)
    if device is not None and (differences or (own and named and named.name != own.name)):
        warn(
            f"The results are from {card.name}, but the device is {base.name}"
            f"{f', whose {listed(differences)}' if differences else ''}. Its bandwidth and rate "
            "are used all the same, so the constants will be wrong if it is another card."
        )
    return Device(**vars(base) | read_off)
