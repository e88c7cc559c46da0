"""A Triton matmul: a program for each tile, or persistent programs that stride through them."""

from __future__ import annotations

import math

import numpy as np

from ..._base.arrays import Ints, split
from ..._schedule.dispatch import OneEach, Strided, Walk
from ..._schedule.formula import Formula
from ..._schedule.model import Counts, Model, Runs
from ..._schedule.setup import Setup
from ..._schedule.work import Work


def with_order(setup: Setup, formula: Formula) -> Model:
    walk = Walk(Work(setup), formula.on(setup.rows, setup.cols))
    if setup._scheduler.persistent:
        programs = min(setup.device.sm_count * setup.occupancy, walk.length)
        return (_Skipping if formula.padding else Strided)(walk, (programs, 1, 1))
    return OneEach(walk, (math.prod(walk.order.reach), 1, setup.batch))


class _Skipping(Strided):
    """A program that is sent to padding goes straight on to its next place."""

    def __init__(self, walk: Walk, grid: tuple[int, int, int]) -> None:
        super().__init__(walk, grid)
        self.uneven_turns = self.turns

    def sequence_length(self) -> int:
        return self.setup.space.tiles

    def sequence(self, index: Ints) -> Runs:
        setup = self.setup
        batch, i = split(index, setup.rows * setup.cols)
        return Runs(*self.walk.order.tile_unpadded(i, setup.rows), batch, 0, setup.k)

    def counts(self) -> Counts:
        busy_blocks = self.blocks
        if self.slots <= self.MOST_COUNTED:  # a program may meet nothing but padding
            busy_blocks = len(np.unique(self.work()[:, 0]))
        return self._counts_of(self.setup.space.tiles, busy_blocks)
