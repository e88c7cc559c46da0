"""What the formulas miss of a pipeline's time, as a factor that was learnt from its sweeps.

The native kernel has thousands of forms that lie within a few percent of each other, and launches
of a few microseconds. The formulas get each regime right, and a network with one hidden layer
ranks the forms within it. Its inputs are mostly ratios, so it carries over to another card.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import FloatArray, IntArray
from .._base.errors import optional_module
from .duration import Duration
from .launches import Card, Floats, Launches

FOLDER = Path(__file__).with_name("corrections")
_NETWORKS, _UNITS, _STEPS = 4, 64, 800  # their mean errs less than any one
_DECAY = 5e-4
OUTLIER = 0.03  # errors past this count by their size, not by its square
_SHARED_ERROR_FORGIVEN = 0.7


class Correction(NamedTuple):
    least: FloatArray  # of each input in the sweeps; one that lies outside counts as on the edge
    most: FloatArray
    hidden: FloatArray  # by input and by unit; the last row is the bias
    output: FloatArray

    def factors(self, inputs: FloatArray) -> FloatArray:
        return np.asarray(np.exp(_bent(self.scaled(inputs) @ self.hidden) @ self.output))

    def scaled(self, inputs: FloatArray) -> FloatArray:
        share = (inputs - self.least) / np.maximum(self.most - self.least, 1e-6)
        return np.column_stack([4 * share.clip(0, 1) - 2, np.ones(len(inputs))])


@functools.cache
def correction_of(pipeline: str) -> Correction | None:
    if not (file := FOLDER / f"{pipeline}.npz").exists():
        return None
    with np.load(file) as arrays:
        return Correction(**arrays)


def corrected(duration: Duration, launches: Launches, card: Card, pipeline: str) -> Duration:
    if correction := correction_of(pipeline):
        factors = correction.factors(inputs_of(duration, launches, card))
        terms = duration.terms._replace(correction=factors)
        return duration._replace(seconds=duration.seconds * factors, terms=terms)
    return duration


def inputs_of(duration: Duration, launches: Launches, card: Card) -> FloatArray:
    """By launch and by input."""
    (cta, job, work, _), (seconds, t, _) = launches, duration
    team, blocks = cta.cluster_m * cta.cluster_n, work.work_tiles + work.shared
    waves, area = blocks / card.sms, cta.tile_m * cta.tile_n
    sizes = [seconds, cta.tile_m, cta.tile_n, cta.cluster_m, cta.cluster_n, cta.stages]
    counts = [work.splits, team * work.splits, waves, work.k_tiles, work.rows, work.cols]
    times = [t.least_dram, t.even_mma, t.exposed]
    times += [by_wave.sum(axis=0) for by_wave in (t.core, t.dram, t.l2, t.out_of_bounds, t.intake)]
    columns: list[Floats] = [
        *map(np.log, sizes + counts),
        *(time / seconds for time in times),
        *(work.persistent, cta.hides_epilogue, cta.occupancy, cta.warps, work.sharers > 0),
        *(cta.block_scaled, cta.promotes, cta.fusions, cta.swapped, cta.mn_major, job.grouped),
        *(np.minimum(waves, 1), waves / np.ceil(waves), waves > 1, blocks > work.slots),
        job.m * job.n / (work.rows * work.cols * team * area),
        np.minimum(job.n / cta.tile_n, 1),
        job.k * job.a_size % 128 > 0,
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=1)


def learnt(inputs: FloatArray, ratios: FloatArray, case: IntArray) -> Correction:
    """`ratios` are of measured times to predicted ones, and rivals have the same `case`."""
    empty = Correction(inputs.min(axis=0), inputs.max(axis=0), *np.empty((2, 0)))
    x, wanted = empty.scaled(inputs).astype(np.float32), np.log(ratios)

    def loss_and_gradient(flat: FloatArray) -> tuple[float, FloatArray]:
        hidden, output = np.split(flat.reshape(-1, _UNITS).astype(np.float32), [-1])
        units = _bent(x @ hidden)
        errors = forgiven(units @ output[0] - wanted, case) / OUTLIER
        losses = np.hypot(1, errors)
        pull = (forgiven(errors / losses, case) / (OUTLIER * len(x))).astype(np.float32)
        slopes = (1 - np.abs(units)) ** 2
        gradient = np.vstack([(x.T * pull) @ slopes * output, pull @ units]).ravel()
        return losses.mean() + _DECAY * flat @ flat, gradient + 2 * _DECAY * flat

    optimize: Any = optional_module("scipy.optimize", "calibrate")
    networks = []
    for start in np.random.default_rng(0).normal(0, 0.1, (_NETWORKS, (x.shape[1] + 1) * _UNITS)):
        options = {"maxiter": _STEPS}
        best = optimize.minimize(
            loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options
        )
        networks.append(best.x.reshape(-1, _UNITS).astype(np.float32))
    together = np.hstack(networks)
    return empty._replace(hidden=together[:-1], output=together[-1] / _NETWORKS)


def forgiven(errors: FloatArray, case: IntArray) -> FloatArray:
    """An error that all rivals share changes no pick, so it counts for less."""
    shared = np.bincount(case, errors) / np.maximum(np.bincount(case), 1)
    return np.asarray(errors - _SHARED_ERROR_FORGIVEN * shared[case])


def _bent(x: Floats) -> Floats:
    return x / (1 + np.abs(x))
