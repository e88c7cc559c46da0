"""`from_table()`: a schedule from what a kernel says that it did."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import IntArray
from .._base.errors import InputError
from .._base.integers import ceil_div, round_up
from .._base.terminal import printable
from .._families.discovery import families
from .._families.options import taking_options
from .._families.records import KernelFamily
from .._functors.resolution import resolve_one
from .._hardware.devices import DeviceLike
from .._problems.kinds import ProblemLike
from .._schedule.functor import Functor
from .._schedule.launch import Launch
from .._schedule.model import check_limit
from .._schedule.schedule import Schedule
from .._schedule.setup import Setup
from .table_files import columns_of, read_table


@taking_options
def from_table(
    rows: ArrayLike | os.PathLike[str],
    problem: ProblemLike,
    tile: Sequence[int] | None = None,
    *,
    device: DeviceLike | None = None,
    kernel: str | None = None,
    **options: Any,
) -> Schedule:
    """The schedule with these rows (block, m, n, batch, k_begin, k_end), as `work()` gives them.

    `rows` is an array, or the path of a CSV or .npy file. A block's rows are in the order in which
    it ran them. `tile` and the other options are `schedule`'s.
    """
    setup, table = resolve_one(Table(rows), problem, kernel, device, options | {"tile": tile})
    return Schedule(table, setup)


class Table(Functor):
    description = "What a kernel wrote down of its own work."
    cpp_type = header = "none"
    kernels = tuple(families())
    also_takes = ("groups", "decomposition")

    def __init__(self, rows: Any) -> None:
        is_file = isinstance(rows, str | os.PathLike)
        columns = read_table(Path(rows)) if is_file else columns_of(rows)
        self.name = printable(Path(rows).name)[:200].strip() if is_file else "Table"
        # A kernel fills a buffer that has room to spare.
        is_used = np.any([column != -1 for column in columns.values()], axis=0)
        _refuse(is_used & (columns["block"] < 0), "has a negative block")
        if "k_end" in columns:
            _refuse(columns["k_end"] < columns["k_begin"], "has k_end below k_begin")
            is_used &= columns["k_begin"] < columns["k_end"]
        used = np.flatnonzero(is_used)
        order = used[np.argsort(columns["block"][used], kind="stable")]
        # The row at the end belongs to no block, and is what a turn with no work reads.
        self._columns = {name: np.append(column[order], 0) for name, column in columns.items()}
        self._blocks = self._columns.pop("block")[:-1]
        self._block_count = int(columns["block"].max(initial=0)) + 1
        self._turns = int(np.unique(self._blocks, return_counts=True)[1].max(initial=1))
        check_limit("This table", self._block_count * self._turns)

    def _refused_by(self, family: KernelFamily) -> None:
        return None

    def launch(self, setup: Setup) -> Launch:
        m, n = (self._columns[name] for name in ("nm" if setup.transposed else "mn"))
        batch = self._columns.get("batch", np.zeros_like(m))
        depth = np.broadcast_to(setup.space.depth_of(batch, m, n), m.shape)
        begin = self._columns.get("k_begin", np.zeros_like(m))
        end = np.append(self._columns.get("k_end", depth)[:-1], 0)

        def run(block: IntArray, turn: IntArray) -> tuple[Any, Any, Any, Any, Any]:
            row = np.searchsorted(self._blocks, block) + turn
            row[row >= np.searchsorted(self._blocks, block, side="right")] = -1
            return m[row], n[row], batch[row], begin[row], end[row]

        resident = self._block_count <= setup.device.sm_count * setup.occupancy
        whole_tiles = np.array_equal((end - begin)[:-1], depth[:-1])
        persists = self._turns > 1 and resident and whole_tiles
        return Launch(
            _grid(self._block_count, setup.cluster),
            run,
            self._turns,
            dispatch="persistent" if persists else None,
        )


def _grid(blocks: int, cluster: tuple[int, int]) -> tuple[int, int, int]:
    """A table has no grid, so a cluster's blocks are taken to be numbered in a row."""
    if cluster[1] == 1:
        return round_up(blocks, cluster[0]), 1, 1
    return cluster[0], ceil_div(blocks, cluster[0] * cluster[1]) * cluster[1], 1


def _refuse(is_bad: Any, what: str) -> None:
    if is_bad.any():
        raise InputError(f"Row {int(np.argmax(is_bad)) + 1} of the table {what}.")
