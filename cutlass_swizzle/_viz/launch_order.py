"""Every main loop of a launch in the order in which they start, and the block that runs each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.arrays import IntArray
from .._schedule.model import Model, Runs


class LaunchOrder(NamedTuple):
    """In the kernel's axes. Stream-K's shares come first, and all of one block's have one place."""

    runs: Runs
    place: IntArray
    wave: IntArray
    shares: int  # how many of the runs are pieces of a share


def launch_order_of(model: Model) -> LaunchOrder:
    place = np.arange(model.sequence_length())
    in_step = model.sequence(place) if len(place) else [place] * 5  # or shares are all there is
    columns = np.stack(np.broadcast_arrays(*in_step, place)[:-1])
    if (early := model.staggered()) is not None:
        blocks, rank = np.unique(early[:, 0], return_inverse=True)
        later = place + (model.wave_size if model.persistent else len(blocks))
        place = np.concatenate([rank, later])
        columns = np.concatenate([early[:, 1:].T, columns], axis=1)
    shares = 0 if early is None else len(early)
    return LaunchOrder(Runs(*columns), place, place // model.wave_size, shares)


def all_slots(model: Model) -> IntArray:
    """`Model.slot_table` of the whole launch, turn by turn and seat by seat."""
    slots = np.concatenate([model.slot_table(*chunk) for chunk in model.chunks()], axis=1)
    return slots[:, np.lexsort((model.seat(slots[0]), slots[6]))]


def blocks_of(runs: Runs, slots: IntArray) -> IntArray:
    """The block of each run. Where a faulty order repeats a run, they pair off in turn."""
    count = len(runs.m)
    both = np.concatenate([np.stack(runs), slots[1:6]], axis=1)
    # The sort is stable, so among equals the runs come first, and then as many slots.
    order = np.lexsort(both)
    kind = np.cumsum(np.diff(both[:, order], prepend=0).any(axis=0))
    at = np.flatnonzero(order < count)
    partners = order[at + np.bincount(kind[at])[kind[at]]]
    blocks = np.empty(count, np.int64)
    blocks[order[at]] = slots[0, partners - count]
    return blocks


def sms_of(model: Model, order: LaunchOrder, blocks: IntArray) -> IntArray:
    """As if SMs were dealt to in turn. Blocks that wait for room take it as they start."""
    seats = model.seat(blocks) if model.blocks <= model.wave_size else order.place
    return np.asarray(seats % model.wave_size % model.setup.device.sm_count)
