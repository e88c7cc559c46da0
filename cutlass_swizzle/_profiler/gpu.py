"""The card and its clocks. PyTorch takes the times, and NVML watches the card."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

from .._base.errors import MissingToolError, SwizzleError, optional_module
from .records import Card

Launcher = Callable[[], Any]

# NVML's nvmlClocksEventReason bits.
_THROTTLE_REASONS = {
    0x2: "application_clocks",
    0x4: "power_cap",
    0x8: "hardware_slowdown",
    0x10: "sync_boost",
    0x20: "software_thermal",
    0x40: "hardware_thermal",
    0x80: "power_brake",
}
_FLUSHES = (1, 2, 8, 32)
_LEAST_BALLAST = 2**25  # floats


class LaunchError(SwizzleError):
    """A kernel refused its problem, or failed."""


def require_driver() -> None:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise MissingToolError(
            "No NVIDIA GPU was found: the driver's libcuda.so.1 does not load. Run this on a "
            "machine with a GPU and its driver, or only compile here, with profile --build-only."
        ) from None


class Gpu:
    device = "cuda"

    def __init__(self) -> None:
        require_driver()
        self.torch = torch = optional_module("torch", "profile")
        self._nvml = nvml = optional_module("pynvml", "profile")
        if not torch.cuda.is_available():
            raise MissingToolError(
                "PyTorch sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES, and that "
                "PyTorch is a CUDA build. --build-only works without one."
            )
        self.properties = torch.cuda.get_device_properties(torch.cuda.current_device())
        self.arch: int = 10 * self.properties.major + self.properties.minor
        nvml.nvmlInit()
        self._handle = nvml.nvmlDeviceGetHandleByUUID(f"GPU-{self.properties.uuid}")
        # Large enough to evict everything, and to keep the GPU busy while a launch is queued.
        floats = max(2 * self.properties.L2_cache_size, _LEAST_BALLAST)
        self._ballast = torch.ones(floats, device=self.device)
        self._start, self._end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def card(self) -> Card:
        side = 8192
        matrix = self.torch.randn(side, side, device=self.device, dtype=self.torch.float16)
        best = min(self.time_warm(lambda: matrix @ matrix, 2, 1) for _ in range(4))
        return Card(
            name=self.properties.name,
            driver=self._nvml.nvmlSystemGetDriverVersion(),
            sm_count=self.properties.multi_processor_count,
            l2_bytes=self.properties.L2_cache_size,
            compute_capability=self.arch,
            check_flops=2 * side**3 / best,
            memory_bytes=self.properties.total_memory,
        )

    def state(self) -> tuple[int, list[str]]:
        """The SM clock in MHz, and what holds it down."""
        bits = self._nvml.nvmlDeviceGetCurrentClocksThrottleReasons(self._handle)
        clock = self._nvml.nvmlDeviceGetClockInfo(self._handle, self._nvml.NVML_CLOCK_SM)
        return clock, [name for bit, name in _THROTTLE_REASONS.items() if bits & bit]

    def time_cold(self, launch: Launcher) -> float:
        """Seconds of one launch on a cold L2, without the host's time to issue it."""
        for flushes in _FLUSHES:
            for _ in range(flushes):
                self._ballast.sum()  # a read, as dirty lines would be written on the kernel's time
            self._start.record()
            launch()
            self._end.record()
            host_was_ahead = not self._start.query()
            seconds = self._elapsed()
            if host_was_ahead:
                break
        return seconds

    def time_warm(self, launch: Launcher, launches: int, lead_in: int) -> float:
        """Seconds for each of `launches` back to back, after `lead_in` untimed ones."""
        for _ in range(lead_in):
            launch()
        self._start.record()
        for _ in range(launches):
            launch()
        self._end.record()
        return self._elapsed() / launches

    def _elapsed(self) -> float:
        self._end.synchronize()
        return float(self._start.elapsed_time(self._end)) / 1000
