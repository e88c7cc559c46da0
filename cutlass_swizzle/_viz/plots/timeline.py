"""What each SM does over time, counted in main-loop iterations."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..._base.integers import ceil_div
from ..._schedule.schedule import Schedule
from .ticks import set_ticks
from .tile_grid import ORANGE, PURPLE

_MOST_BARS = 3000
_COLOURS = {
    "whole tile": "#0072B2",
    "part of a split tile": ORANGE,
    "padding, computed": "0.7",
    "reduction block": PURPLE,
}


class Bar(NamedTuple):
    slot: int  # an SM has one for each block that it can hold
    begin: float
    end: float
    kind: str
    finishes_split_tile: bool = False


def has_timeline(schedule: Schedule) -> bool:
    model = schedule._model
    return model.balances_load or model.persistent or model.steals or model.turns > 1


def bars_of(schedule: Schedule) -> tuple[list[Bar], bool]:
    """The bars of the first waves, and whether those are all.

    The first wave is dealt at once; each later block takes the first slot that comes free.
    """
    model = schedule._model
    blocks = np.arange(min(model.blocks, max(_MOST_BARS, model.wave_size)))
    turns = min(model.turns, max(8, _MOST_BARS // len(blocks)))
    blocks = blocks[np.argsort(model.seat(blocks), kind="stable")]
    table = model.slot_table(blocks[:, None], np.arange(turns)[None, :])
    free: list[tuple[float, int]] = []
    bars: list[Bar] = []
    partials_done = 0.0
    has_reducers = model.counts().reduction_blocks > 0
    by_block = itertools.groupby(table.T.tolist(), lambda row: row[0])
    for seat, (block, rows) in enumerate(by_block):
        now, slot = (0.0, seat) if seat < model.wave_size else heapq.heappop(free)
        runs = list(_runs(schedule, rows))
        if not runs and has_reducers and model.role_without_runs(block) == "reduction":
            now, runs = max(now, partials_done), [(1, "reduction block", False)]
        for iterations, kind, finishes in runs:
            bars.append(Bar(slot, now, now + iterations, kind, finishes and not has_reducers))
            now += iterations
            if kind == "part of a split tile":
                partials_done = max(partials_done, now)
        heapq.heappush(free, (now, slot))
    return bars, (len(blocks), turns) == (model.blocks, model.turns)


def _runs(schedule: Schedule, rows: Iterator[list[int]]) -> Iterator[tuple[int, str, bool]]:
    setup = schedule.setup
    for _, m, n, group, k_begin, k_end, _ in rows:
        iterations = ceil_div(k_end - k_begin, setup.tile[2])
        is_padding = not setup.space._holds(group, m, n)
        if iterations <= 0 or (is_padding and not schedule._model.computes_padding):
            continue
        if is_padding:
            yield iterations, "padding, computed", False
        elif k_end - k_begin == (depth := setup.space.depth_of(group, m, n)):
            yield iterations, "whole tile", False
        else:
            yield iterations, "part of a split tile", bool(k_end == depth)


def draw_timeline(axes: Axes, schedule: Schedule) -> list[Any]:
    """Returns the legend's entries."""
    bars, is_whole = bars_of(schedule)
    sms = schedule.setup.device.sm_count
    slots_each = ceil_div(schedule._model.wave_size, sms)
    slot, begin, end = np.array([bar[:3] for bar in bars]).reshape(-1, 3).T
    top = slot % sms + slot // sms / slots_each - 0.5
    bottom = top + (0.85 if sms * slots_each <= 64 else 1) / slots_each
    length = end.max(initial=1)
    right = end - np.minimum(0.004 * length, 0.2 * (end - begin))  # a gap between runs
    corners = np.stack([[begin, top], [right, top], [right, bottom], [begin, bottom]])
    colours = [_COLOURS[bar.kind] for bar in bars]
    axes.add_collection(
        PolyCollection(list(corners.transpose(2, 0, 1)), color=colours, lw=0, aa=False)
    )
    kinds = {bar.kind for bar in bars}
    entries: list[Any] = [
        Patch(color=c, label=kind) for kind, c in _COLOURS.items() if kind in kinds
    ]
    if any(finishes := [bar.finishes_split_tile for bar in bars]):
        style: dict[str, Any] = {"marker": "D", "color": "black", "linestyle": ""}
        size = min(5, max(2, 150 / (sms * slots_each)))
        axes.plot(end[finishes], ((top + bottom) / 2)[finishes], markersize=size, **style)
        entries.append(Line2D([], [], label="fix-up: adds the others' partial sums", **style))
    label = "main-loop iterations" if is_whole else "main-loop iterations (the first waves only)"
    whose = "SM (one way that stealing can go)" if schedule._model.steals else "SM"
    axes.set(xlim=(0, length * 1.02), ylim=(sms - 0.5, -0.5), xlabel=label, ylabel=whose)
    set_ticks(axes, length * 1.02, sms)
    return entries
