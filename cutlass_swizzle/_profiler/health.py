"""Whether a card runs at its usual speed. A slowed one hides how kernels differ."""

from __future__ import annotations

import time

from .._hardware.devices import preset_for_card
from .gpu import Gpu
from .records import Card

UNHEALTHY = {"hardware_slowdown", "hardware_thermal", "software_thermal", "power_brake"}


def is_slowed(card: Card) -> bool:
    """Healthy SXM Hoppers pass 60% of their peak; cards with less power to spend get 40%."""
    preset = preset_for_card(card.name)
    if preset and preset.f16_flops:
        share = 0.6 if preset.name in ("H100", "H200") else 0.4
        # A MIG slice, or a variant with fewer SMs, has its part of the peak.
        return card.check_flops < share * preset.f16_flops * min(1, card.sm_count / preset.sm_count)
    # No card since Ampere does less than 512 FLOP a cycle and SM, or runs under 1 GHz.
    return card.check_flops < card.sm_count * 512e9


def check_card(gpu: Gpu) -> Card:
    """A healthy card stays at its power limit for a second after heavy load, so let it rest."""
    for _ in range(3):
        if not is_slowed(card := gpu.card()):
            break
        time.sleep(1)
    return card
