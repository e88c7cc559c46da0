"""For each number of tokens, the kernels with the least time for both of the experts' GEMMs."""

from __future__ import annotations

import numpy as np

import cutlass_swizzle as cs

from ._blocks import block_of
from ._constants import Constants
from ._duration import microseconds
from ._experts import Experts, Rows
from ._kernel import Kernel
from ._launches import card_of, launches_of
from ._space import NARROW_BAND, kernels_for

# A server takes the nearest entry.
TOKENS = (1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096, 8192)
_FITTED = Constants()


def shortlists(experts: Experts, device: cs.Device, count: int) -> dict[int, list[Kernel]]:
    """Best first."""
    if experts.is_fp8 and (device.compute_capability or 90) < 89:
        raise cs.InputError(f"The experts are FP8, and {device.name} has no FP8 instructions.")
    lists = {}
    for tokens in TOKENS:
        offered = kernels_for(experts, tokens)
        fitting = [kernel for kernel in offered if block_of(kernel, experts, device).resident]
        if not fitting:
            raise cs.InputError(f"No fused-MoE kernel fits the shared memory of {device.name}.")
        lists[tokens] = ranked(fitting, experts, device, tokens, experts.rows(tokens))[:count]
    return lists


def ranked(
    kernels: list[Kernel],
    experts: Experts,
    device: cs.Device,
    tokens: int,
    rows: Rows,
    constants: Constants = _FITTED,
) -> list[Kernel]:
    """Each in its best band only, as bands differ little."""
    card = card_of(device)
    both = launches_of(kernels, experts, device, tokens, rows)
    times = np.mean([microseconds(gemm, card, constants) for gemm in both], axis=(0, 1))
    # Where the model sees no difference, the wider band was measured to be the faster.
    times *= [1.01 if kernel.group == NARROW_BAND else 1 for kernel in kernels]
    best: dict[Kernel, Kernel] = {}
    for place in times.argsort(kind="stable"):
        best.setdefault(kernels[place]._replace(group=1), kernels[place])
    return list(best.values())
