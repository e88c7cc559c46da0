"""Hopper's grouped scheduler: resident blocks stride through one group after another."""

from __future__ import annotations

import numpy as np

from ..._base.errors import InputError
from ..._base.integers import ceil_div, round_up
from ..._families.versions import USUAL
from ..._problems.tile_space import compact
from ..._schedule.clusters import hinted_blocks
from ..._schedule.dispatch import Strided, Walk
from ..._schedule.formula import Formula
from ..._schedule.model import Model
from ..._schedule.orders import swizzle_width
from ..._schedule.setup import Setup
from ..._schedule.work import Work
from .static import grid_of, over_clusters, padded_bands, resident_blocks


def with_raster(setup: Setup, raster_order: str, max_swizzle_size: int) -> Model:
    """Each group is padded to whole bands of its own width. The heuristic always goes along N.

    >>> from cutlass_swizzle import schedule
    >>> s = schedule("Sm90AlongM1", dict(m=[256, 0, 128], n=256, k=64), device={"sm_count": 4})
    >>> [(run.batch, run.m, run.n) for run in s.block(1).runs]
    [(0, 1, 0), (2, 0, 1)]
    """
    space, swizzle = setup.space, 1
    if setup.options._version.swizzles_groups:
        shorter = np.atleast_1d(np.minimum(space.rows, space.cols))
        swizzle = compact(swizzle_width(max_swizzle_size, shorter))
    along_n = raster_order != "AlongM"
    walk = Walk(Work(setup), padded_bands(setup, swizzle, along_n))
    stop = None if setup.options.host_shapes is False else _hosts_total(setup)
    return _Stock(walk, _grid(setup, along_n), y_first=not along_n, stop=stop)


def with_order(setup: Setup, formula: Formula) -> Model:
    if not setup.options._version.takes_grouped_orders:
        raise InputError(
            f"CUTLASS {setup.options.cutlass}'s grouped kernel takes no scheduler but its own, so "
            f"{formula.name} cannot run in it. That came in 4.6: use cutlass={USUAL!r}, or one "
            "of the Sm90 orders."
        )
    return Strided(Walk(Work(setup), over_clusters(setup, formula)), _grid(setup, along_n=True))


class _Stock(Strided):
    def known_fault(self) -> str | None:
        if self._places == self.walk.length:
            return None
        tiles = self.setup.space.tiles
        if (missed := tiles - self.counts().runs) == 0:
            return None
        return (
            f"{missed:,} of the {tiles:,} tiles are never written: CUTLASS "
            f"{self.setup.options._version.name} pads each group to the swizzle, but with host "
            "shapes it stops at the total without that padding. Use a swizzle of 1 "
            "(max_swizzle_size = 1), or pass the kernel no host shapes (host_problem_shapes = "
            "nullptr)."
        )

    def host_integers(self) -> dict[str, int]:
        return {"tiles, padding included": self.walk.length}


def _hosts_total(setup: Setup, tiles_a_row: int = 1) -> int:
    """Tiles in whole clusters, but not in whole bands."""
    rows, cols = ceil_div(setup.space.rows, tiles_a_row), setup.space.cols
    if setup.options._version.swizzles_groups:
        rows = np.maximum(rows, 1)
    tiles = round_up(rows, setup.cluster[0]) * round_up(cols, setup.cluster[1])
    return int(np.broadcast_to(tiles, setup.batch).sum())


def _grid(setup: Setup, along_n: bool) -> tuple[int, int, int]:
    blocks = resident_blocks(setup)
    hinted = hinted_blocks(setup.device.sm_count, setup.cluster, setup.options.max_active_clusters)
    if setup.options.host_shapes is not False and not hinted:
        # The host takes its total for one column of tiles, and then widens that to a cluster.
        # Blackwell's counts the tile of a pair of SMs as one.
        blocks = min(blocks, _hosts_total(setup, 1 + setup.options.two_sm) * setup.cluster[1])
    return grid_of(setup, blocks, along_n)
