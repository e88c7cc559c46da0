"""CUTLASS 2.x's GemmGrouped: `threadblock_count` blocks stride through each group, row by row."""

from __future__ import annotations

from ..._schedule.dispatch import Strided, Walk
from ..._schedule.model import Model
from ..._schedule.orders import Bands
from ..._schedule.setup import Setup
from ..._schedule.work import Work


def problem_visitor(setup: Setup) -> Model:
    """
    >>> from cutlass_swizzle import schedule
    >>> s = schedule("ProblemVisitor", dict(m=[256, 0, 128], n=256, k=64), threadblock_count=4)
    >>> [(run.batch, run.m, run.n) for run in s.block(1).runs]
    [(0, 0, 1), (2, 0, 1)]
    """
    walk = Walk(Work(setup), Bands(setup.space.rows, setup.space.cols, along_n=True))
    return Strided(walk, (setup.options.threadblock_count or _sufficient(setup), 1, 1))


def _sufficient(setup: Setup) -> int:
    """The count that the kernel's `sufficient()` proposes."""
    options, sms = setup.options, setup.device.sm_count
    is_confined = 0 < options.avail_sms <= sms
    resident = (options.avail_sms if is_confined else sms) * setup.occupancy
    if options.host_shapes is False:
        return resident
    if setup.batch == 1 and not is_confined:
        return setup.space.tiles
    return min(setup.space.tiles, resident)
