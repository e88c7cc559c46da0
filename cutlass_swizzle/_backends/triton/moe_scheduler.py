"""vLLM's fused-MoE launch. Tokens are sorted by expert, and padded to whole tiles for each.

The host does not know how the tokens fall, so it launches rows for the worst case. Programs
past the rows in use exit.
"""

from __future__ import annotations

import functools

import numpy as np

from ..._base.arrays import IntArray, Ints
from ..._base.errors import InputError
from ..._base.integers import ceil_div
from ..._problems.grouped import GroupedProblem
from ..._problems.tile_space import Stretches
from ..._schedule.dispatch import OneEach, Walk
from ..._schedule.formula import Formula
from ..._schedule.model import Counts, Model, Runs, places_where
from ..._schedule.setup import Setup
from ..._schedule.work import Work


def with_order(setup: Setup, formula: Formula) -> Model:
    """
    >>> from cutlass_swizzle import schedule
    >>> experts = dict(m=[128, 0, 200], n=256, k=64)
    >>> schedule("GroupedM2", experts, kernel="triton").work()[:4, :4].tolist()
    [[0, 0, 0, 0], [1, 0, 0, 2], [2, 0, 1, 0], [3, 0, 1, 2]]
    """
    problem, height = setup.problem, setup.tile[0]
    assert isinstance(problem, GroupedProblem)
    if len(set(problem.n)) > 1 or len(set(problem.k)) > 1:
        raise InputError(
            "The experts of Triton's MoE kernel share one n and one k. Give one number for each, "
            "or use the kernel sm90 or gemm_grouped."
        )
    tokens = sum(problem.m)
    rows = ceil_div(tokens + min(problem.groups, tokens) * (height - 1), height)
    if setup.options._spans_experts(formula.group_m):
        return AcrossExperts(setup, formula, rows)
    walk = Walk(Work(setup), formula.on(setup.space.rows, setup.cols))
    return OneEach(walk, (rows * setup.cols, 1, 1))


class AcrossExperts(Model):
    """One order over all `rows` rows of sorted tokens, the unused ones included."""

    def __init__(self, setup: Setup, formula: Formula, rows: int) -> None:
        super().__init__(setup)
        self.grid = (rows * setup.cols, 1, 1)
        self._order = formula.on(rows, setup.cols)
        self._experts = Stretches(setup.space.rows, setup.batch)

    def run(self, block: Ints, turn: Ints) -> Runs:
        row, n = self._order.tile(block)
        expert, m = self._experts.locate(np.clip(row, 0, self._experts.total - 1))
        depth = self.setup.k * (row < self._experts.total)
        return Runs(np.where(row < 0, row, m), n, expert, 0, depth)

    @functools.cached_property
    def _busy(self) -> IntArray:
        self.check_size("Finding the programs that do not exit")
        return places_where(lambda blocks: self.computes(self.run(blocks, 0)), self.blocks)

    def sequence_length(self) -> int:
        return len(self._busy)

    def sequence(self, index: Ints) -> Runs:
        return self.run(self._busy[index], 0)._replace(k_end=self.setup.k)

    def planned_counts(self) -> Counts:
        return Counts(self.setup.space.tiles, self.setup.space.tiles)

    def counts(self) -> Counts:
        if self.blocks > self.MOST_COUNTED:
            return self.planned_counts()
        return Counts(len(self._busy), len(self._busy))

    def most_runs(self) -> int:
        return self.blocks

    def host_integers(self) -> dict[str, int]:
        return {"the multiplication rows * cols": self.blocks}
