"""What the formulas miss of a pipeline's time, as a factor that was learnt from its sweeps.

The native kernel has thousands of forms that lie within a few percent of each other, and launches
of a few microseconds. The formulas get each regime right, and the mean of a few small networks
ranks the forms within it.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._base.arrays import FloatArray
from .._hardware.constants import PipelineConstants
from .dram_traffic import Traffic
from .duration import Duration, duration_of
from .launches import Card, Floats, Job, Launches

FOLDER = Path(__file__).with_name("corrections")
_DRAM_STRIPE = 16_384  # bytes; rows that lie a large power of two apart meet in few channels


class Correction(NamedTuple):
    least: FloatArray  # of each input in the sweeps; one that lies outside counts as on the edge
    most: FloatArray
    # The layers' weights, by network, input and unit. The last input's are the biases.
    first: FloatArray
    second: FloatArray
    output: FloatArray

    def factors(self, inputs: FloatArray) -> FloatArray:
        sums = _affine(self.scaled(inputs).astype(np.float32), self.first)
        for layer in (self.second, self.output):
            sums /= 1 + np.abs(sums)
            sums = _affine(sums, layer)
        return np.asarray(np.exp(sums.mean(axis=0, dtype=float)[:, 0]))

    def scaled(self, inputs: FloatArray) -> FloatArray:
        share = (inputs - self.least) / np.maximum(self.most - self.least, 1e-6)
        return np.asarray(4 * share.clip(0, 1) - 2)


@functools.cache
def correction_of(pipeline: str) -> Correction | None:
    if not (file := FOLDER / f"{pipeline}.npz").exists():
        return None
    with np.load(file) as arrays:
        return Correction(**arrays)


def corrected_duration(
    launches: Launches, traffic: Traffic, card: Card, constants: PipelineConstants, pipeline: str
) -> Duration:
    duration = duration_of(launches, traffic, card, constants)
    if correction := correction_of(pipeline):
        return corrected(duration, correction.factors(inputs_of(duration, launches, card)))
    return duration


def corrected(duration: Duration, factors: Floats) -> Duration:
    terms = duration.terms._replace(correction=factors)
    return duration._replace(seconds=duration.seconds * factors, terms=terms)


def row_alignment(job: Job) -> Floats:
    """The largest power of two that divides the bytes of a row along K."""
    pitch = np.asarray(job.k * job.a_size).astype(np.int64) | _DRAM_STRIPE
    return pitch & -pitch


def inputs_of(duration: Duration, launches: Launches, card: Card) -> FloatArray:
    """By launch and by input."""
    (cta, job, work, _), (seconds, t, _) = launches, duration
    team, blocks = cta.cluster_m * cta.cluster_n, work.work_tiles + work.shared
    waves, area = blocks / card.sms, cta.tile_m * cta.tile_n
    mn_major = cta.a_mn_major + cta.b_mn_major
    sizes = [seconds, cta.tile_m, cta.tile_n, cta.cluster_m, cta.cluster_n, cta.stages]
    counts = [work.splits, team * work.splits, waves, work.k_tiles, work.rows, work.cols]
    times = [t.least_dram, t.even_mma, t.exposed]
    times += [by_wave.sum(axis=0) for by_wave in (t.core, t.dram, t.l2, t.out_of_bounds, t.intake)]
    columns: list[Floats] = [
        *map(np.log, [*sizes, *counts, row_alignment(job), cta.tile_k * job.a_size]),
        *(time / seconds for time in times),
        *(work.persistent, cta.hides_epilogue, cta.occupancy, cta.warps, work.sharers > 0),
        *(cta.block_scaled, cta.promotes, cta.fusions, cta.swapped, mn_major, job.grouped),
        *(np.minimum(waves, 1), waves / np.ceil(waves), waves > 1, blocks > work.slots),
        job.m * job.n / (work.rows * work.cols * team * area),
        np.minimum(job.n / cta.tile_n, 1),
        (job.k * job.a_size % 128 > 0) * (mn_major < 2),
        cta.block_scaled * cta.swapped,  # each thread then loads the scales of many tokens
        cta.b_mn_major * (-cta.tile_n % 64) / 64,  # of a panel, loaded and not used
        np.log(card.bandwidth / card.sms),
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=1)


def _affine(inputs: FloatArray, layer: FloatArray) -> FloatArray:
    sums: FloatArray = inputs @ layer[:, :-1]
    sums += layer[:, -1:]
    return sums
