"""The card and its clocks. PyTorch takes the times, and NVML watches the card."""

from __future__ import annotations

from .._base.errors import optional_module
from .events import EventTimer, cuda_torch
from .records import Card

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


class Gpu:
    device = "cuda"

    def __init__(self) -> None:
        self.torch = torch = cuda_torch()
        self._nvml = nvml = optional_module("pynvml", "profile")
        self.properties = torch.cuda.get_device_properties(torch.cuda.current_device())
        self.arch: int = 10 * self.properties.major + self.properties.minor
        nvml.nvmlInit()
        self._handle = nvml.nvmlDeviceGetHandleByUUID(f"GPU-{self.properties.uuid}")
        self.timer = EventTimer(torch)

    def card(self) -> Card:
        side = 8192
        matrix = self.torch.randn(side, side, device=self.device, dtype=self.torch.float16)
        best = min(self.timer.time_warm(lambda: matrix @ matrix, 2, 1) for _ in range(4))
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
