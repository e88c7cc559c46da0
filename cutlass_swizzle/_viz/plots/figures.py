"""Whole figures: schedules side by side, and a memory layout by bank."""

from __future__ import annotations

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..._base.terminal import printable
from ..._layouts.banks import BANKS, WORD_BITS, BankConflicts
from ..._layouts.memory import MemoryLayout
from ..comparison import Comparison, Evaluation
from ..tile_map import TileMap, check_wave
from .tile_grid import DETAILED_SIDE, WAVE_COLOURS, draw_tiles, legend_entries, shade
from .timeline import draw_timeline, has_timeline

_PANEL_INCHES = (4.2, 4.0)
_MARGIN_INCHES = {"left": 0.75, "right": 1.0, "top": 0.8, "bottom": 1.25}
_LETTERS_AN_INCH = 11
_TITLE_LETTERS = 44
_LINE_INCHES = 0.17
_CORNER = 24
_MOST_LABELS = 256


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook learns to show Matplotlib's own figures only once pyplot has made one."""
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def schedule_figure(comparison: Comparison, tile_maps: list[TileMap], wave: int) -> Figure:
    schedules = [evaluation.schedule for evaluation in comparison.evaluations]
    titles = [_title(evaluation) for evaluation in comparison.evaluations]
    waves = max(1, *(int(tile_map.wave.max()) + 1 for tile_map in tile_maps))
    check_wave(wave, waves)
    views = ["grid"]
    if any(max(tile_map.marks.shape) > DETAILED_SIDE for tile_map in tile_maps):
        views.append("corner")
    if any(map(has_timeline, schedules)):
        views.append("timeline")
    # One schedule's views stand in a row; several schedules get a column each.
    shape = (1, len(views)) if len(schedules) == 1 else (len(views), len(schedules))
    letters = int(_width(shape[1]) * _LETTERS_AN_INCH)
    is_batched = any(s.setup.batch > 1 and not s.setup._scheduler.grouped for s in schedules)
    heading = f"{comparison.heading}, first batch" if is_batched else comparison.heading
    notes = [comparison.reason, *(f"Note: {caveat}" for caveat in comparison.caveats)]
    notes = [line for note in notes for line in textwrap.wrap(note, int(1.2 * letters))]
    figure, grid = _canvas(*shape, max(title.count("\n") for title in titles), len(notes))

    entries = legend_entries(tile_maps, wave)
    for column, (schedule, tile_map) in enumerate(zip(schedules, tile_maps, strict=True)):
        for axes, view in zip(grid.reshape(len(views), -1)[:, column], views, strict=True):
            if view == "timeline":
                entries += draw_timeline(axes, schedule)
                title = "Each SM over time"
            else:
                draw_tiles(axes, tile_map, waves, wave, _CORNER if view == "corner" else None)
                title = "The first tiles, close up" if view == "corner" else titles[column]
            axes.set_title(title, size=10, parse_math=False, y=1)

    box = grid[0, -1 if len(schedules) > 1 else 0].get_position(original=True)
    width, height = figure.get_size_inches()
    bar = figure.add_axes((1 - 0.8 / width, box.y0, 0.13 / width, box.height))
    colours = ListedColormap(WAVE_COLOURS(shade(np.linspace(0, waves - 1, min(waves, 256)), waves)))
    scale = ScalarMappable(Normalize(-0.5, waves - 0.5), colours)
    figure.colorbar(scale, bar, ticks=MaxNLocator(6, integer=True, min_n_ticks=1))
    bar.set_title("wave", size=10, y=1)  # beside it, long numbers would push it off the page
    unique = {entry.get_label(): entry for entry in entries}
    figure.legend(
        handles=list(unique.values()),
        loc="lower center",
        bbox_to_anchor=(0.5, len(notes) * _LINE_INCHES / height),
        ncols=2 if width < 8 else 3,
        frameon=False,
        fontsize=9,
    )
    heading = textwrap.fill(heading, letters, max_lines=2)
    figure.suptitle(heading, size=11, y=1 - 0.1 / height, parse_math=False)
    figure.text(0.5, 0.08 / height, "\n".join(notes), ha="center", size=9, parse_math=False)
    return figure


def _width(cols: int) -> float:
    return cols * _PANEL_INCHES[0] + _MARGIN_INCHES["left"] + _MARGIN_INCHES["right"] - 0.3


def _canvas(rows: int, cols: int, lines_above: int, lines_below: int) -> tuple[Figure, Any]:
    """Fixed margins: Matplotlib's automatic layout would double the drawing time."""
    margin, width = dict(_MARGIN_INCHES), _width(cols)
    margin["top"] += lines_above * _LINE_INCHES
    margin["bottom"] += lines_below * _LINE_INCHES
    height = rows * _PANEL_INCHES[1] + margin["top"] + margin["bottom"] - 0.5
    figure = _Figure((width, height))
    spacing = {
        "left": margin["left"] / width,
        "right": 1 - margin["right"] / width,
        "top": 1 - margin["top"] / height,
        "bottom": margin["bottom"] / height,
        "wspace": 0.22,
        "hspace": 0.27,
    }
    return figure, figure.subplots(rows, cols, squeeze=False, gridspec_kw=spacing)


def _title(evaluation: Evaluation) -> str:
    lines = textwrap.wrap(evaluation.name, _TITLE_LETTERS, max_lines=2, placeholder="...")
    if evaluation.findings:
        lines.append("fails verification")
    if prediction := evaluation.prediction:
        lines.append(f"{prediction.seconds * 1e6:,.1f} us, limited by {prediction.limit}")
        lines.append(f"predicted DRAM reads: {prediction.reads / 1e6:,.1f} MB")
    return "\n".join(lines)


def layout_figure(layout: MemoryLayout, conflicts: BankConflicts) -> Figure:
    rows, cols = layout.offsets.shape
    width, height = min(max(0.24 * cols + 2, 6), 17), min(max(0.24 * rows + 2, 3.6), 12)
    figure = _Figure((width, height))
    axes = figure.add_axes((0.8 / width, 0.55 / height, 1 - 1.8 / width, 1 - 1.4 / height))
    bar = figure.add_axes((1 - 0.85 / width, 0.55 / height, 0.15 / width, 1 - 1.4 / height))
    banks = layout.offsets * conflicts.element_bits // WORD_BITS % BANKS
    colours = colormaps["viridis"].resampled(BANKS)
    image = axes.imshow(
        banks, colours, vmin=-0.5, vmax=BANKS - 0.5, aspect="auto", interpolation="nearest"
    )
    # Text is slow to draw, so a larger layout is labelled only where an access starts.
    step = 1 if layout.offsets.size <= _MOST_LABELS else conflicts.access_elements
    labelled = np.argwhere(layout.offsets % step == 0)
    if max(rows, cols) <= 64 and len(labelled) <= _MOST_LABELS:
        for i, j in labelled:
            offset = layout.offsets[i, j]
            colour = "white" if banks[i, j] < 20 else "black"
            axes.text(
                j, i, str(offset), ha="center", va="center", size=6, color=colour, in_layout=False
            )
    axes.set(xlabel="mode 1", ylabel="mode 0")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 4, 8], min_n_ticks=1))
    axes.set_title(f"{printable(layout.name)}\n{conflicts}", size=9, parse_math=False, y=1)
    figure.colorbar(image, bar, label="shared-memory bank")
    return figure
