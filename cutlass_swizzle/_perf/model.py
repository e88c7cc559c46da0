"""`CostModel`: a device's figures and constants, applied to launches."""

from __future__ import annotations

import functools
import warnings
from typing import NamedTuple

from .._base.errors import InputWarning
from .._hardware.constants import Pipeline
from .._hardware.devices import (
    Device,
    borrowed_constants,
    borrowed_traffic,
    presets,
    with_figures,
)
from .correction import corrected_duration
from .dram_traffic import Traffic, traffic_of
from .duration import Duration
from .kernel_correction import with_kernel_correction
from .launches import Card, Launches


class ModelOutput(NamedTuple):
    traffic: Traffic
    duration: Duration


class CostModel:
    """What a device does not say, be it a figure or a constant, is taken from the H100."""

    def __init__(self, device: Device) -> None:
        self.device = device = with_figures(device)
        self.card = Card(device.sm_count, device.l2_bytes, device.dram_bytes_per_second)
        self._pipelines = dict(device.calibration.pipelines if device.calibration else {})
        self.traffic_constants = (
            device.calibration.traffic if device.calibration else borrowed_traffic(device)
        )

    def pipeline(self, name: str) -> Pipeline:
        if name not in self._pipelines:
            self._pipelines[name] = Pipeline(constants=borrowed_constants(self.device, name))
        return self._pipelines[name]

    def predict(self, launches: Launches, pipeline: str) -> ModelOutput:
        traffic = traffic_of(launches, self.card, self.traffic_constants)
        own = self.pipeline(pipeline)
        duration = corrected_duration(launches, traffic, self.card, own.constants, pipeline)
        if own.kernel_correction:
            duration = with_kernel_correction(duration, launches, self.card)
        return ModelOutput(traffic, duration)


def model_of(device: Device, sm_count: int) -> CostModel:
    """Equal devices get the same object, so that it can key caches. It has only so many SMs."""
    preset = presets().get(device.name)
    return _model(device.name if device is preset else device.model_dump_json(), sm_count)


@functools.lru_cache(maxsize=32)
def _model(described: str, sm_count: int) -> CostModel:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputWarning)  # said when the device was first read
        device = with_figures(presets().get(described) or Device.model_validate_json(described))
    if sm_count == device.sm_count:
        return CostModel(device)
    share = sm_count / device.sm_count
    rates = {
        name: it * share for name in ("f16_flops", "fp8_flops") if (it := getattr(device, name))
    }
    return CostModel(device.model_copy(update={"sm_count": sm_count, **rates}))
