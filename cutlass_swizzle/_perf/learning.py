"""Learning a `Correction` from timings, and the loss that it shares with the constants' fit."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.arrays import FloatArray, IntArray
from .._base.errors import optional_module
from .correction import Correction, softsign

OUTLIER = 0.03  # errors past this count by their size, not by its square
_NETWORKS, _UNITS, _STEPS = 4, 64, 800  # their mean errs less than any one
_DECAY = 5e-4
_SHARED_ERROR_FORGIVEN = 0.7


def learnt(inputs: FloatArray, ratios: FloatArray, case: IntArray) -> Correction:
    """`ratios` are of measured times to predicted ones, and rivals have the same `case`."""
    empty = Correction(inputs.min(axis=0), inputs.max(axis=0), *np.empty((2, 0)))
    x, wanted = empty.scaled(inputs).astype(np.float32), np.log(ratios)

    def loss_and_gradient(flat: FloatArray) -> tuple[float, FloatArray]:
        hidden, output = np.split(flat.reshape(-1, _UNITS).astype(np.float32), [-1])
        units = softsign(x @ hidden)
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
