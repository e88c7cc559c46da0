"""Where a model's time goes: a panel for each step, and in it a pair of bars for each layer."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from ..._base.terminal import printable
from ..._profiler.layers import Step

_COLUMNS, _MOST_PANELS, _MOST_LAYERS = 4, 12, 24


def layers_figure(steps: Sequence[Step], card: str) -> Figure:
    """Past the limits it shows evenly spaced steps, and the layers that take longest."""
    steps = steps[:: math.ceil(len(steps) / _MOST_PANELS)]
    cols, rows = min(len(steps), _COLUMNS), math.ceil(len(steps) / _COLUMNS)
    height = 1.5 + 0.36 * min(max(len(step.layers) for step in steps), _MOST_LAYERS)
    figure = Figure((3 + 3.2 * cols, 0.8 + rows * height), layout="constrained")
    grid = figure.subplots(rows, cols, squeeze=False).ravel()
    for axes in grid[len(steps) :]:
        axes.remove()
    names_before = None
    for at, (axes, step) in enumerate(zip(grid, steps, strict=False)):
        times = np.array([it.seconds for it in step.layers], float).reshape(-1, 3)
        times *= np.array([[1e3 * it.shape.weight] for it in step.layers]).reshape(-1, 1)
        shown = np.sort(np.argsort(-times[:, 0])[:_MOST_LAYERS])
        (ours, pytorch, limit), y = times[shown].T, np.arange(len(shown))
        axes.barh(y - 0.2, ours, 0.38, color="#1f6fb4", label="cs.matmul")
        axes.barh(y + 0.2, pytorch, 0.38, color="#b8b8b8", label="PyTorch")
        axes.vlines(limit, y - 0.45, y + 0.45, "black", label="the card's limit")
        shapes = [step.layers[i].shape for i in shown]
        names = [printable(it.name or "x".join(map(str, it.problem.gemm_size))) for it in shapes]
        is_repeat, names_before = at % cols and names == names_before, names
        axes.set_yticks(y, [""] * len(y) if is_repeat else names, size=9, parse_math=False)
        axes.invert_yaxis()
        axes.set_xlabel("ms, over all its runs")
        axes.set_title(f"{step.name}\n{textwrap.fill(step.comparison, 36)}", size=10)
    legend = grid[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(printable(f"Time in each layer's GEMMs, on the {card}"), parse_math=False)
    return figure
