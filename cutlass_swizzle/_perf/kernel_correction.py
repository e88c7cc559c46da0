"""What the formulas miss of a 16-bit CUTLASS kernel on Hopper, against its rivals on a problem.

The factor was learnt from lone launches and from CUDA graphs, where the card is at its power
limit. No input depends on the tile order, so orders rank as the formulas say.
"""

from __future__ import annotations

import numpy as np

from .._base.arrays import FloatArray
from .correction import corrected, correction_of, row_alignment
from .duration import Duration
from .l2_traffic import LINE_BYTES
from .launches import Card, Floats, Job, Launches, any_of

NAME = "cutlass"
_MOST_REMOVED = 0.75  # of the time above the roofline


def is_covered(job: Job) -> Floats:
    return (job.a_size == 2) * (job.b_size == 2) * (job.grouped == 0)


def with_kernel_correction(duration: Duration, launches: Launches, card: Card) -> Duration:
    if not (any_of(covered := is_covered(launches.job)) and (correction := correction_of(NAME))):
        return duration
    # A kernel's orders follow each other, and share one factor.
    inputs, is_first = inputs_of(launches, card), np.ones(launches.size, bool)
    is_first[1:] = (inputs[1:] != inputs[:-1]).any(axis=1)
    # Its last digits depend on how many launches are multiplied at once.
    factors = correction.factors(inputs[is_first]).round(3)[is_first.cumsum() - 1]
    roofline = np.maximum(duration.terms.least_dram, duration.terms.even_mma)
    least = 1 - _MOST_REMOVED * np.maximum(1 - roofline / duration.seconds, 0)
    return corrected(duration, np.maximum(factors, least) ** covered)


def inputs_of(launches: Launches, card: Card) -> FloatArray:
    """By launch and by input."""
    cta, job, work, _ = launches
    # Of clusters, without the padding that some orders add.
    exact_rows = job.m / (cta.tile_m * cta.cluster_m)
    exact_cols = job.n / (cta.tile_n * cta.cluster_n)
    rows, cols, peers = np.ceil(exact_rows), np.ceil(exact_cols), cta.cluster_m * cta.cluster_n
    ctas = rows * cols * peers * (work.splits * job.batch)
    load, waves = ctas / card.sms, np.ceil(ctas / work.slots)
    volume, operand_bytes = job.m * job.n * (job.k * job.batch), job.a_bytes + job.b_bytes
    mn_major, alignment = cta.a_mn_major + cta.b_mn_major, row_alignment(job)
    sizes = (
        *(cta.tile_m, cta.tile_n, cta.tile_k, cta.cluster_m, cta.cluster_n, cta.stages),
        *(work.splits, work.k_tiles, load, rows, cols, job.m, job.n, job.batch, alignment),
        *(operand_bytes, volume, volume / (operand_bytes + job.c_bytes)),
        1 / (cta.tile_m * cta.cluster_m) + 1 / (cta.tile_n * cta.cluster_n),  # loads for each MMA
    )
    others = (
        *(cta.hides_epilogue, cta.swapped, cta.narrow_loads, peers > 1),
        *(work.balances, work.gathers, np.minimum(load, 1), load / waves, waves > 1),
        *(exact_rows / rows, exact_cols / cols, (alignment < LINE_BYTES) * (mn_major < 2)),
    )
    table = np.empty((len(sizes) + len(others), launches.size))
    for at, column in enumerate(sizes + others):
        table[at] = column
    np.log(table[: len(sizes)], out=table[: len(sizes)])
    return table.T
