"""A predicted time as parts that add up.

The model's terms overlap, so they do not add up themselves. The roofline is counted first, since
it is the same for every kernel of a problem: the useful MMAs at the tensor cores' rate, or moving
each byte once, whichever takes longer. The time above it is shared among the terms by what each
adds to the model's soft maximum. A term that is hidden behind others thus gets next to nothing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import numpy as np

from .duration import Terms
from .launches import Floats

# Each part's name, and what it means to a user.
PARTS = {
    "tensor cores": "the MMAs that the problem needs, spread evenly over all SMs",
    "tile quantization": "MMAs on padding, where tiles or clusters reach past the problem",
    "wave quantization": "SMs that idle while others finish their tiles",
    "shared memory": "MMAs that wait for their operands from shared memory",
    "main-loop overhead": "instruction issue, barriers, spills and Stream-K's bookkeeping",
    "load latency": "waits for loads that the pipeline's stages do not cover",
    "L2 bandwidth": "waits for the path from L2 to the SMs",
    "out-of-bounds loads": "loads past the tensor's edge, which are slower than real ones",
    "DRAM": "waits for DRAM, for first reads, for reads that missed L2, and for stores",
    "epilogue": "storing C and changing tiles, where no main loop hides it",
    "fix-up": "adding up the partial sums of split-K or Stream-K",
    "power throttling": "the lower clock of a card whose tensor cores and DRAM are busy",
    "launch": "starting the kernel and filling its pipeline",
}


def breakdown_of(t: Terms, useful_mma: float) -> dict[str, float]:
    """`t` is of one launch, with each term given for its full waves and for its last."""
    useful = t.share * np.minimum(useful_mma, t.even_mma)
    is_compute_bound = useful_mma > t.least_dram
    mma_floor = np.where(is_compute_bound, useful, 0)
    dram_floor = np.where(is_compute_bound, 0, t.share * t.least_dram)

    p = t.dram_softness
    above = _shared_out(
        t.unthrottled - mma_floor - dram_floor,
        {"on chip": t.on_chip**p - mma_floor**p, "DRAM": t.dram**p - dram_floor**p},
    )
    p = t.softness
    loads = _shared_out(
        (t.l2 + t.out_of_bounds) ** p,
        {"L2 bandwidth": t.l2, "out-of-bounds loads": t.out_of_bounds},
    )
    loads["L2 bandwidth"] += t.intake**p
    on_chip = _shared_out(
        above.pop("on chip"), {"core": t.core**p - mma_floor**p, "epilogue": t.storing**p, **loads}
    )
    core = _shared_out(on_chip.pop("core"), _core_parts(t, useful, mma_floor))
    whole_waves = {
        "tensor cores": mma_floor,
        "DRAM": dram_floor,
        "power throttling": t.throttling,
        "wave quantization": t.overrun * (t.unthrottled + t.throttling),
    }

    seconds = Counter({"launch": t.start[0], "epilogue": t.last_epilogue[0], "fix-up": t.fix_up[0]})
    for parts in (above, on_chip, core, whole_waves):
        seconds.update({name: by_wave.sum() for name, by_wave in parts.items()})
    roofline = {"tensor cores": mma_floor.sum(), "DRAM": dram_floor.sum()}
    return _corrected(seconds, roofline, t.correction[0])


def _corrected(
    seconds: Mapping[str, float], roofline: Mapping[str, float], factor: float
) -> dict[str, float]:
    """A learnt correction falls on the time above the roofline, for as long as there is any."""
    total, floor = sum(seconds.values()), sum(roofline.values())
    kept = min(floor, factor * total)
    of_floor, of_rest = kept / floor, (factor * total - kept) / (total - floor)
    return {
        name: float(of_rest * seconds[name] + (of_floor - of_rest) * roofline.get(name, 0))
        for name in PARTS
    }


def limit_of(t: Terms) -> str:
    """The term that would take longest if nothing else held the launch up."""
    if t.latency[0] > t.alone[0]:
        main_loop = "load latency"
    else:
        main_loop = "shared memory" if t.shared[0] > t.mma[0] else "tensor cores"
    alone = {
        main_loop: t.core.sum() - t.work_tiles @ t.exposed,
        "L2 bandwidth": max(t.l2.sum(), t.intake.sum()),
        "out-of-bounds loads": t.out_of_bounds.sum(),
        "DRAM": t.dram.sum(),
        "epilogue": t.work_tiles @ (t.exposed - t.slicing) + t.last_epilogue[0],
        "fix-up": t.work_tiles @ t.slicing + t.fix_up[0],
        "launch": t.start[0],
    }
    return max(alone, key=alone.__getitem__)


def _core_parts(t: Terms, useful: Floats, mma_floor: Floats) -> dict[str, Floats]:
    """The busiest SM's time above the floor, were L2 and DRAM no limit."""
    busy, even = t.iterations * t.ctas_per_sm * t.mma, t.share * t.even_mma
    # Stalls too would be shorter, were the work spread over the SMs that idle.
    stalled, idle = t.core - busy, np.clip(1 - even / busy, 0, 1)
    math = np.maximum(t.mma, t.shared)
    stalls = {
        "shared memory": t.iterations * (math - t.mma),
        "main-loop overhead": t.iterations * (t.alone - math),
        "load latency": t.iterations * (t.iteration - t.alone),
        "epilogue": t.work_tiles * (t.exposed - t.slicing),
        "fix-up": t.work_tiles * t.slicing,
    }
    return {
        "tensor cores": useful - mma_floor,
        "tile quantization": even - useful,
        "wave quantization": busy - even + stalled * idle,
        **_shared_out(stalled * (1 - idle), stalls),
    }


def _shared_out(total: Floats, weights: Mapping[str, Floats]) -> dict[str, Floats]:
    table = np.maximum([*weights.values()], np.finfo(float).tiny)
    return dict(zip(weights, np.maximum(total, 0) * (table / table.sum(axis=0)), strict=True))
