"""Launches in banded orders, worked out without a schedule. Kernels and shapes are array axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._problems.elements import ELEMENTS
from .._problems.grouped import GroupedProblem
from .._problems.problem import Problem
from .._schedule.functor import ALONG_SHORTER, Raster
from .._schedule.model import SharePlan
from .bands import NO_ORDER, Bands, band_gaps
from .decomposition import Request, decomposed, swizzle_width, with_shares
from .launches import Cta, Floats, Job, Launches, WorkDecomposition, any_of, where

_MOST_GROUPS = 256  # past this many sizes, some stand for their neighbours
_DOWN_M = Raster(along_n=0, width=1)


class Sizes(NamedTuple):
    """Problems of one element type. The first axis lists groups, and a dense problem has none."""

    m: Floats
    n: Floats
    k: Floats
    count: Floats  # how many batches or groups have that size
    grouped: bool = False


def dense_sizes(problems: Sequence[Problem]) -> Sizes:
    table = np.array([(*each.gemm_size, each._groups) for each in problems], float)
    m, n, k, batch = table[0].tolist() if len(problems) == 1 else table.T.copy()
    return Sizes(m, n, k, batch)


def grouped_sizes(problem: GroupedProblem) -> Sizes:
    groups = np.array([problem.m, problem.n, problem.k], float)
    groups = groups[:, groups[0] > 0]
    groups = groups[:, np.lexsort(groups)]
    starts = np.flatnonzero(np.diff(groups, prepend=0).any(axis=0))
    counts = np.diff(starts, append=groups.shape[1])
    if len(starts) > _MOST_GROUPS:
        # Equal stretches of the work, each as the size at its middle.
        work = groups.prod(axis=0)
        each = work.sum() / _MOST_GROUPS
        starts = np.searchsorted(work.cumsum(), (np.arange(_MOST_GROUPS) + 0.5) * each)
        counts = each / work[starts]
    m, n, k = groups[:, starts, None]
    return Sizes(m, n, k, counts[:, None] * 1.0, grouped=True)


def planned(
    cta: Cta,
    request: Request,
    raster: Raster,
    sizes: Sizes,
    dtypes: tuple[str, str, str],
    shares: Sequence[SharePlan] = (),
) -> Launches:
    """`shares` are those of the last launches."""
    job, work, bands = _divided(cta, request, raster, sizes, dtypes)
    if shares:
        work = with_shares(work, cta, shares)
    if any_of(is_all_shared := (work.work_tiles == 0) & (work.persistent == 0)):
        bands = where(is_all_shared, NO_ORDER, bands)
    wave = work.slots / (cta.cluster_m * cta.cluster_n)
    return Launches(cta, job, work, band_gaps(bands, work.rows, work.cols, wave))


def _divided(
    cta: Cta, request: Request, raster: Raster, sizes: Sizes, dtypes: tuple[str, str, str]
) -> tuple[Job, WorkDecomposition, Bands]:
    m, n, k, batch, _ = sizes
    a_size, b_size, c_size = (ELEMENTS[dtype].bits / 8 for dtype in dtypes)
    if any_of(request.swapped):
        m, n = m + request.swapped * (n - m), n + request.swapped * (m - n)
        if a_size != b_size:
            exchanged = request.swapped * (b_size - a_size)
            a_size, b_size = a_size + exchanged, b_size - exchanged
    grouped = sizes.grouped
    if any_of(request.unordered):
        raster = where(request.unordered, _DOWN_M, raster)
    rows, cols, bands = _grid(cta, raster, m, n, grouped)
    a_bytes, b_bytes = m * k * batch * a_size, n * k * batch * b_size
    c_bytes = m * n * batch * c_size
    if grouped:
        a_bytes, b_bytes, c_bytes = (each.sum(axis=0) for each in (a_bytes, b_bytes, c_bytes))
        lines, places = rows * batch, rows * cols * batch
        all_lines, all_places, groups = lines.sum(axis=0), places.sum(axis=0), batch.sum()
        m, n = (m * batch).sum(axis=0) / groups, (n * lines).sum(axis=0) / all_lines
        k = (k * places).sum(axis=0) / all_places
        if np.ndim(bands.width) == 2:
            largest = (rows * cols).argmax(axis=0)
            bands = bands._replace(width=bands.width[largest, np.arange(len(largest))])
        rows, cols, batch = all_lines / groups, all_places / all_lines, groups
    job = Job(m, n, k, batch, a_size, b_size, c_size, a_bytes, b_bytes, c_bytes, float(grouped))
    return job, decomposed(cta, request, rows, cols, batch, k), bands


def _grid(
    cta: Cta, raster: Raster, m: Floats, n: Floats, grouped: bool
) -> tuple[Floats, Floats, Bands]:
    """Rows and columns of clusters, with the padding that is computed; and the bands on them."""
    rows = np.ceil(m / (cta.tile_m * cta.cluster_m))
    cols = np.ceil(n / (cta.tile_n * cta.cluster_n))
    along_n, width = raster.along_n, raster.width
    if any_of(raster.pads):
        if grouped:
            shorter = np.ceil(np.minimum(m / cta.tile_m, n / cta.tile_n))
        else:
            shorter = np.minimum(rows * cta.cluster_m, cols * cta.cluster_n)
        unit = np.where(raster.pads, swizzle_width(width, shorter), 1)
        rows, cols = np.ceil(rows / unit) * unit, np.ceil(cols / unit) * unit
        width = np.where(raster.pads, unit, width)
    if any_of(is_open := along_n == ALONG_SHORTER):
        is_tall = grouped or cols * cta.cluster_n <= rows * cta.cluster_m
        along_n = np.where(is_open, is_tall, along_n)
    return rows, cols, Bands(along_n, width, raster.snakes)
