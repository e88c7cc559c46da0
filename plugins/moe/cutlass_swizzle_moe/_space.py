"""The kernels on offer: those that won some timing, and smaller ones for smaller cards."""

from __future__ import annotations

from collections.abc import Iterator

from ._experts import Experts
from ._kernel import Kernel

_BAND, NARROW_BAND = 16, 4
# The stages for each M, N, K and number of warps.
Space = dict[tuple[int, int, int, int], tuple[int, ...]]

_16_BITS: Space = {
    (16, 32, 64, 4): (5,),
    (16, 32, 128, 4): (3, 5),
    (16, 32, 256, 4): (2,),
    (16, 64, 64, 4): (3, 5),
    (16, 64, 128, 4): (2, 3, 4, 5),
    (16, 128, 64, 4): (3,),
    (16, 128, 128, 8): (3,),
    (32, 64, 64, 4): (3,),
    (32, 64, 128, 4): (3, 4),
    (32, 128, 64, 4): (3,),
    (64, 64, 64, 4): (3, 4),
    (64, 128, 64, 4): (3, 4),
    (64, 128, 64, 8): (3, 4),
    (64, 256, 64, 8): (4,),
    (128, 128, 32, 4): (4,),
    (128, 128, 64, 8): (3, 5),
    (128, 256, 64, 8): (3, 4),
}
_FP8: Space = {
    (16, 64, 128, 4): (3, 5),
    (16, 64, 256, 4): (2, 3, 5),
    (16, 128, 128, 4): (2,),
    (16, 128, 128, 8): (3,),
    (16, 128, 256, 8): (3,),
    (32, 64, 128, 4): (3,),
    (32, 64, 256, 4): (3,),
    (32, 128, 128, 4): (2, 3),
    (64, 64, 128, 4): (3, 4),
    (64, 128, 128, 4): (3, 4),
    (64, 128, 128, 8): (3, 4),
    (64, 256, 128, 8): (4,),
    (128, 128, 128, 8): (2, 3, 5),
    (128, 256, 128, 8): (3, 4),
}
_FP8_BY_BLOCK: Space = {
    (16, 64, 128, 4): (2, 3, 4, 5, 6),
    (16, 128, 128, 4): (2, 3, 4),
    (32, 64, 128, 4): (3,),
    (32, 128, 128, 4): (3,),
    (64, 64, 128, 4): (3, 4),
    (64, 128, 128, 4): (2, 3, 4),
    (64, 128, 128, 8): (3, 4),
    (128, 128, 128, 8): (3,),
}


def kernels_for(experts: Experts, tokens: int) -> Iterator[Kernel]:
    block = experts.up.block_shape
    space = _FP8_BY_BLOCK if block else _FP8 if experts.is_fp8 else _16_BITS
    for (m, n, k, warps), all_stages in space.items():
        # SGLang reads one scale for each step along K: with a deeper tile its product is wrong.
        depth = block[1] if block else k
        # Bands share weights only where an expert has several rows of tiles.
        for group in (NARROW_BAND, _BAND) if tokens > m else (1,):
            yield from (Kernel(m, n, depth, group, warps, stages) for stages in all_stages)
