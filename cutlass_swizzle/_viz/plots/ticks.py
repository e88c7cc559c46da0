"""Ticks whose labels stay apart, however narrow the axis or long the numbers."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

_DIGIT_INCHES = 0.09  # of Matplotlib's 10-point labels
_LINE_INCHES = 0.25
_MOST_STEPS = 6


def set_ticks(axes: Axes, across: float, down: float) -> None:
    """Whole numbers from 0 to below each end. Call it once the limits and the aspect are set."""
    axes.apply_aspect()
    width, height = axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi
    label_width = (len(str(int(across))) + 2) * _DIGIT_INCHES
    for axis, end, room in (
        (axes.xaxis, across, width / label_width),
        (axes.yaxis, down, height / _LINE_INCHES),
    ):
        steps = min(max(int(room), 1), _MOST_STEPS)
        candidates = MaxNLocator(steps, integer=True, min_n_ticks=1).tick_values(0, end)
        ticks = [int(tick) for tick in candidates if 0 <= tick < end]
        axis.set_ticks(ticks, map(str, ticks))
