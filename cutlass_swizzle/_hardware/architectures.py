"""What all cards of one compute capability have in common."""

from __future__ import annotations

import functools
from typing import NamedTuple

_KIB = 1024


class Architecture(NamedTuple):
    shared_bytes_per_sm: int
    shared_bytes_per_block: int  # from 8.0 on, the driver keeps 1 KiB of each block's share
    has_fp8: bool
    tma_width: float = 1.0  # how fast an SM loads and stores by TMA, against Hopper's


# An SM's size is the largest in CUDA's cuda_occupancy.h. A block's is as in CUTLASS's
# SharedMemPerCC and arch.h.
_ARCHITECTURES = {
    70: Architecture(96 * _KIB, 96 * _KIB, has_fp8=False),
    75: Architecture(64 * _KIB, 64 * _KIB, has_fp8=False),
    80: Architecture(164 * _KIB, 163 * _KIB, has_fp8=False),
    86: Architecture(100 * _KIB, 99 * _KIB, has_fp8=False),
    87: Architecture(164 * _KIB, 163 * _KIB, has_fp8=False),
    88: Architecture(100 * _KIB, 99 * _KIB, has_fp8=False),
    89: Architecture(100 * _KIB, 99 * _KIB, has_fp8=True),
    90: Architecture(228 * _KIB, 227 * _KIB, has_fp8=True),
    100: Architecture(228 * _KIB, 227 * _KIB, has_fp8=True, tma_width=2.5),
    120: Architecture(100 * _KIB, 99 * _KIB, has_fp8=True),
}
AMPERE = 80  # the first with cp.async and bf16, which every kernel that is written here needs
_OLDEST = min(_ARCHITECTURES)
_DEFAULT = 90  # that of the default device


@functools.cache
def architecture(compute_capability: int | None) -> Architecture:
    """One that is not listed, such as 103 or 121, is like the nearest below it."""
    capability = max(compute_capability or _DEFAULT, _OLDEST)
    return _ARCHITECTURES[max(known for known in _ARCHITECTURES if known <= capability)]
