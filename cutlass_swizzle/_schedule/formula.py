"""A traced tile order in one launch: what it is told, and the grid that it runs on."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from .._base.arrays import IntArray, Ints
from .._base.errors import InputError, PluginError
from .._base.integers import ceil_div
from .._expr.evaluate import evaluate
from .._expr.graph import Graph
from .._expr.inputs import LAUNCH_INPUTS
from .._problems.tile_space import narrowed, per_group
from .functor import cannot_pad_groups
from .model import check_limit, places_where
from .orders import Order
from .setup import Setup, element_bits


@dataclass(frozen=True)
class Formula:
    """A traced tile order, before it meets a grid."""

    name: str
    graph: Graph
    padding: Graph | None
    values: Mapping[str, int]  # of its parameters
    group_m: int | None  # its width, if it is Triton's own GROUP_M
    setup: Setup

    def on(self, rows: Ints, cols: Ints, resident_blocks: int | None = None) -> Order:
        asked = [name for name in self.graph.inputs if name in LAUNCH_INPUTS]
        inputs = launch_inputs(self.name, asked, self.setup, resident_blocks)
        inputs |= self.values
        if self.padding is None:
            return _Computed(self, rows, cols, inputs)
        return _Padded(self, *self._padded(self.padding, rows, cols), inputs)

    def _padded(self, padding: Graph, rows: int, cols: int) -> tuple[int, int]:
        if self.setup._scheduler.grouped:
            raise InputError(cannot_pad_groups(self.name))
        sides = evaluate(self.name, padding, rows=rows, cols=cols, **self.values)
        padded_rows, padded_cols = map(int, sides)
        if padded_rows < rows or padded_cols < cols:
            raise PluginError(
                f"{self.name}'s padding makes {rows:,} x {cols:,} tiles into {padded_rows:,} x "
                f"{padded_cols:,}, which leaves some out. Neither side may shrink."
            )
        return padded_rows, padded_cols


def launch_inputs(
    order: str, names: Collection[str], setup: Setup, resident_blocks: int | None = None
) -> dict[str, Ints]:
    """Those of LAUNCH_INPUTS that are named. In a grouped problem each group has its own depth."""
    if not names:
        return {}
    device = setup.device
    if "l2_bytes" in names and device.l2_bytes is None:
        raise InputError(f"{order} asks for l2_bytes, which the device {device.name} lacks.")
    # Only where a kernel builds clusters does an order count them.
    height, width = setup.cluster if setup._family.largest_cluster else (1, 1)
    blocks = resident_blocks or device.sm_count * setup.occupancy
    wave = max(1, blocks // (height * width))
    bits, depth = element_bits(setup)[:2], setup.space.depth
    known = unit_inputs(setup.tile, (height, width), bits, depth, wave, device.l2_bytes)
    return {name: known[name] for name in names}


def unit_inputs(
    tile: tuple[int, int, int],
    cluster: tuple[int, int],
    bits: tuple[int, int],
    k: Ints,
    wave: int,
    l2_bytes: int | None,
) -> dict[str, Ints]:
    """All of LAUNCH_INPUTS."""
    unit_m, unit_n = cluster[0] * tile[0], cluster[1] * tile[1]
    a_bytes, b_bytes = (
        ceil_div(unit_m * tile[2] * bits[0], 8),
        ceil_div(unit_n * tile[2] * bits[1], 8),
    )
    return {
        "depth": ceil_div(k, tile[2]),
        "wave": wave,
        "unit_m": unit_m,
        "unit_n": unit_n,
        "cluster_size": cluster[0] * cluster[1],
        "a_bytes": a_bytes,
        "b_bytes": b_bytes,
        "tile_bytes": a_bytes + b_bytes,
        "l2_bytes": l2_bytes,
    }


class _Computed(Order):
    is_trusted = False

    def __init__(self, formula: Formula, rows: Ints, cols: Ints, more: Mapping[str, Ints]) -> None:
        self._formula, self.reach = formula, (rows, cols)
        inputs = {"rows": rows, "cols": cols, **more}
        self._inputs = {name: narrowed(value) for name, value in inputs.items()}

    def tile(self, i: Ints, group: Ints = 0) -> tuple[Ints, Ints]:
        inputs = {name: per_group(value, group) for name, value in self._inputs.items()}
        return evaluate(self._formula.name, self._formula.graph, i=i, **inputs)


class _Padded(_Computed):
    def tile_unpadded(self, i: Ints, rows: int) -> tuple[Ints, Ints]:
        return self.tile(self._inside.take(i, mode="clip"))

    @functools.cached_property
    def _inside(self) -> IntArray:
        """The places that are not padding. A faulty order may have none, so 0 comes last."""
        setup, count = self._formula.setup, math.prod(self.reach)
        check_limit("Finding the blocks that do not exit", count)
        found = places_where(lambda places: setup.space._holds(0, *self.tile(places)), count)
        return np.append(found, np.int32(0))
