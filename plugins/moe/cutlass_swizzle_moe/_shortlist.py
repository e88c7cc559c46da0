"""For each number of tokens, the kernels with the least time for both of the experts' GEMMs."""

from __future__ import annotations

from collections import defaultdict

import cutlass_swizzle as cs

from ._experts import Experts, Rows
from ._kernel import Kernel
from ._space import NARROW_BAND, kernels_for

# A server takes the nearest entry.
TOKENS = (1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096, 8192)
_TIE = 1.01  # where the model sees no more than this, the wider band was measured to be the faster


def shortlists(experts: Experts, device: cs.Device, count: int) -> dict[int, list[Kernel]]:
    """Best first."""
    if experts.is_fp8 and (device.compute_capability or 90) < 89:
        raise cs.InputError(f"The experts are FP8, and {device.name} has no FP8 instructions.")
    lists = {}
    for tokens in TOKENS:
        offered, routings = list(kernels_for(experts, tokens)), experts.typical_rows(tokens)
        lists[tokens] = ranked(offered, experts, device, routings)[:count]
    return lists


def ranked(kernels: list[Kernel], experts: Experts, device: cs.Device, rows: Rows) -> list[Kernel]:
    """Those that fit the card, each in its best band only, as bands differ little."""
    by_config = {kernel.config(experts.family): kernel for kernel in kernels}
    seconds: dict[Kernel, float] = defaultdict(float)
    for routing in rows:
        for problem in experts.problems(routing):
            for pick in cs.choose(problem, device=device, among=by_config.keys()):
                kernel = by_config[pick.config]
                seconds[kernel] += pick.seconds * (_TIE if kernel.group == NARROW_BAND else 1)
    best: dict[Kernel, Kernel] = {}
    for kernel in sorted(seconds, key=seconds.__getitem__):
        best.setdefault(kernel._replace(group=1), kernel)
    return list(best.values())
