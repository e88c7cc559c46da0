"""Device files of formats 1 and 2, converted as they are read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import TypeAdapter

from .._base.validated import Positive
from .constants import Calibration

_RENAMED = {
    "heat": "throttling",
    "pingpong_heat": "pingpong_throttling",
    "dram_heat": "dram_throttling",
    "feed_rate": "l2_rate",
    "lone_feed": "l2_share_alone",
    "feed_crowding": "l2_contention",
    "overhang_rate": "out_of_bounds_rate",
    "lone_overhang": "out_of_bounds_share_alone",
    "overhang_crowding": "out_of_bounds_contention",
    "batched_overhang": "batched_out_of_bounds",
    "step_seconds": "iteration_seconds",
    "run_seconds": "work_tile_seconds",
    "drift_steps": "drift_iterations",
}
# Format 1's `time` says how a card differs from these defaults. Each scales a later constant.
_TIME = {
    "launch_seconds": ("launch_seconds", 5e-6),
    "epilogue_seconds": ("epilogue_seconds", 1e-6),
    "iteration_seconds": ("iteration_seconds", 5e-8),
    "balancing_cost": ("balancing_cost", 0.03),
    "fix_up_seconds": ("fix_up_seconds", 2e-6),
    "handover_seconds": ("partial_seconds", 2e-6),
    "reduction_seconds": ("reduction_share", 1e-7),
}
_EFFICIENCIES = {
    "tma": ("efficiency_sm90", 0.9),
    "triton": ("efficiency_triton", 0.65),
    "multistage": ("efficiency_2x", 0.9),
}


def converted(calibration: Mapping[str, Any], borrowed: Callable[[str], Any]) -> Calibration:
    """`borrowed` gives the constants that the device would have for a pipeline without a fit."""
    fields = dict(calibration)
    time = TypeAdapter(dict[str, Positive]).validate_python(fields.pop("time", {}))
    pipelines = TypeAdapter(dict[str, dict[str, Any]]).validate_python(fields.get("pipelines", {}))
    for pipeline in pipelines.values():
        if isinstance(constants := pipeline.get("constants"), Mapping):
            pipeline["constants"] = {_RENAMED.get(name, name): it for name, it in constants.items()}
    fitted = Calibration.model_validate(fields | {"pipelines": pipelines}).pipelines
    for name, (key, usual) in _EFFICIENCIES.items():
        ratios = {new: time.get(old, default) / default for old, (new, default) in _TIME.items()}
        ratios["mma_efficiency"] = time.get(key, usual) / usual
        if set(ratios.values()) != {1}:
            values = vars(fitted[name].constants if name in fitted else borrowed(name))
            pipelines[name] = {"constants": {x: it * ratios.get(x, 1) for x, it in values.items()}}
    return Calibration.model_validate(fields | {"pipelines": pipelines})
