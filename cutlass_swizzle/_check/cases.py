"""How a tile of each kind of problem is gathered and summed, beside the exact answer."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.errors import InputError, LimitError
from .._problems.conv import ConvProblem, Phases
from .._problems.gemm import GemmProblem
from .._problems.grouped import GroupedProblem
from .._schedule.schedule import Schedule

MAX_ELEMENTS = 2**26

Array = NDArray[Any]
Tile = tuple[int, int, int]


@dataclass(frozen=True)
class Case:
    """One problem with its data. Every array that is indexed by `region` has C's shape."""

    exact: Array  # the product, in double precision, by a route that knows no tiles
    partial_sum: Callable[[Tile, int, int], Array]
    region: Callable[[Tile], Any]
    depth: Callable[[Tile], int]
    tiles_without_main_loop: list[Tile]


def _double(array: Array) -> Array:
    return array.astype(np.result_type(array, np.float64))


def gemm_case(schedule: Schedule, gemm: GemmProblem, operand: Callable[..., Array]) -> Case:
    a = operand(0, (gemm.batch, gemm.m, gemm.k), gemm.layout_a)
    b = operand(1, (gemm.batch, gemm.k, gemm.n), gemm.layout_b)
    height, width = schedule._oriented(*schedule.setup.tile[:2])

    def region(tile: Tile) -> tuple[int, slice, slice]:
        m, n, batch = tile
        return batch, slice(m * height, (m + 1) * height), slice(n * width, (n + 1) * width)

    def partial_sum(tile: Tile, k_begin: int, k_end: int) -> Array:
        batch, rows, cols = region(tile)
        return np.asarray(a[batch, rows, k_begin:k_end] @ b[batch, k_begin:k_end, cols])

    return Case(_double(a) @ _double(b), partial_sum, region, lambda _: gemm.k, [])


def grouped_case(
    schedule: Schedule, problem: GroupedProblem, operand: Callable[..., Array]
) -> Case:
    """The groups' results lie end to end in one flat array, each row by row."""
    busy = [group for group, rows in enumerate(problem.m) if rows]
    a = {g: operand(0, (problem.m[g], problem.k[g]), problem.layout_a) for g in busy}
    b = {g: operand(1, (problem.k[g], problem.n[g]), problem.layout_b) for g in busy}
    starts = np.cumsum([0, *np.multiply(problem.m, problem.n)])
    height, width = schedule._oriented(*schedule.setup.tile[:2])

    def lines(tile: Tile) -> tuple[Array, Array]:
        m, n, group = tile
        return (
            np.arange(m * height, min((m + 1) * height, problem.m[group])),
            np.arange(n * width, min((n + 1) * width, problem.n[group])),
        )

    def region(tile: Tile) -> Array:
        rows, cols = lines(tile)
        return np.asarray(starts[tile[2]] + rows[:, None] * problem.n[tile[2]] + cols)

    def partial_sum(tile: Tile, k_begin: int, k_end: int) -> Array:
        rows, cols = lines(tile)
        return np.asarray(a[tile[2]][rows, k_begin:k_end] @ b[tile[2]][k_begin:k_end, cols])

    exact = np.concatenate([(_double(a[g]) @ _double(b[g])).ravel() for g in busy])
    return Case(exact, partial_sum, region, lambda tile: problem.k[tile[2]], [])


def strided_dgrad_case(
    schedule: Schedule, conv: ConvProblem, operand: Callable[..., Array]
) -> Case:
    phases, (tile_m, tile_n, tile_k) = schedule.setup.space, schedule.setup.tile
    if not isinstance(phases, Phases):
        raise InputError("Of the convolutions, execute runs strided dgrad only.")
    (stride_h, stride_w), (pad_h, pad_w), (p, q) = conv.stride, conv.padding, conv.output_size
    if (size := conv.n * p * q * max(conv.k, conv.c)) > MAX_ELEMENTS:
        raise LimitError(
            f"execute is limited to {MAX_ELEMENTS:,} elements, and this needs {size:,}."
        )
    gradient = operand(0, (conv.n, p, q, conv.k))
    filters = operand(1, (conv.k, conv.r, conv.s, conv.c))

    def region(tile: Tile) -> tuple[Array, Array, Array, slice]:
        phase, within = divmod(tile[0], phases.tiles_each)
        heights = np.arange(phases.first_h[phase], conv.h, stride_h)
        widths = np.arange(phases.first_w[phase], conv.w, stride_w)
        shape = (conv.n, len(heights), len(widths))
        rows = np.arange(within * tile_m, min((within + 1) * tile_m, math.prod(shape)))
        image, i, j = np.unravel_index(rows, shape) if len(rows) else (rows, rows, rows)
        return image, heights[i], widths[j], slice(tile[1] * tile_n, (tile[1] + 1) * tile_n)

    def partial_sum(tile: Tile, k_begin: int, k_end: int) -> Array:
        phase = tile[0] // phases.tiles_each
        taps = np.mgrid[
            phases.first_r[phase] : conv.r : stride_h,
            phases.first_s[phase] : conv.s : stride_w,
            : conv.k,
        ].reshape(3, -1)
        by_slice = np.argsort(taps[2] // tile_k % schedule.setup.split_k, kind="stable")
        r, s, k = taps[:, by_slice[k_begin:k_end]]
        image, h, w, channels = region(tile)
        i, j = (h[:, None] + pad_h - r) // stride_h, (w[:, None] + pad_w - s) // stride_w
        inside = (i >= 0) & (i < p) & (j >= 0) & (j < q)
        gathered = gradient[image[:, None], i * inside, j * inside, k] * inside
        return np.asarray(gathered @ filters[k, r, s, channels])

    model = schedule._model
    slots = model.slot_table(np.arange(model.blocks), 0)
    bare = [
        (m, n, 0)
        for block, m, n in slots[:3, slots[4] >= slots[5]].T.tolist()
        if model.role_without_runs(block) == "epilogue"
    ]
    exact = _direct_dgrad(conv, _double(gradient), _double(filters))

    def depth(tile: Tile) -> int:
        return int(phases.taps[tile[0] // phases.tiles_each]) * conv.k

    return Case(exact, partial_sum, region, depth, bare)


def _direct_dgrad(conv: ConvProblem, gradient: Array, filters: Array) -> Array:
    """Each output pixel gives back, through each tap, to the input pixel that it read."""
    total = np.zeros((conv.n, conv.h, conv.w, conv.c), np.result_type(gradient, filters))
    for r, s in np.ndindex(conv.r, conv.s):
        h = np.arange(gradient.shape[1]) * conv.stride[0] - conv.padding[0] + r
        w = np.arange(gradient.shape[2]) * conv.stride[1] - conv.padding[1] + s
        i, j = np.nonzero(((h >= 0) & (h < conv.h))[:, None] & (w >= 0) & (w < conv.w))
        total[:, h[i], w[j]] += gradient[:, i, j] @ filters[:, r, s]
    return total
