"""The driver's name of a card, which a table's file name must hold letter for letter."""

from __future__ import annotations

import re

import cutlass_swizzle as cs

# What the driver calls each preset, as in the names of the files that the servers ship.
DRIVER_NAMES = {
    "A100": "NVIDIA A100-SXM4-80GB",
    "A100 40GB": "NVIDIA A100-SXM4-40GB",
    "A100 80GB PCIe": "NVIDIA A100 80GB PCIe",
    "B200": "NVIDIA B200",
    "B300": "NVIDIA B300 SXM6 AC",
    "GB10": "NVIDIA GB10",
    "H20": "NVIDIA H20",
    "H100": "NVIDIA H100 80GB HBM3",
    "H100 PCIe": "NVIDIA H100 PCIe",
    "H200": "NVIDIA H200",
    "H800": "NVIDIA H800",
    "L4": "NVIDIA L4",
    "L20": "NVIDIA L20",
    "L40S": "NVIDIA L40S",
    "RTX 4090": "NVIDIA GeForce RTX 4090",
}


def driver_name(given: str, device: cs.Device) -> str:
    """`given` is the text that `device` was found by."""
    for name in (given, device.name):
        if re.fullmatch(r"NVIDIA [\w -]+", name):
            return name
    if device.name not in DRIVER_NAMES:
        raise cs.InputError(
            f"The file's name needs the driver's name for {device.name}. Give --device, or the "
            "name in a device file, as `nvidia-smi --query-gpu=name --format=csv` prints it."
        )
    return DRIVER_NAMES[device.name]
