"""The tile grid of a schedule, drawn with Matplotlib."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from ..tile_map import MEANINGS, Mark, TileMap
from .ticks import set_ticks

# Okabe and Ito's colours; every mark also has a shape of its own.
ORANGE, VERMILION, PURPLE = "#E69F00", "#D55E00", "#CC79A7"
WAVE_COLOURS = colormaps["viridis"]
_FILLS = {
    Mark.IDLE: (0.93, 0.93, 0.93),
    Mark.PADDING: (0.78, 0.78, 0.78),
    Mark.NO_MAIN_LOOP: (1, 1, 1),
    Mark.STRAY: (1, 1, 1),
    Mark.MISSED: (1, 1, 1),
    Mark.DOUBLED: (1, 1, 1),
}
_SHAPES = {
    Mark.IDLE: (".", "0.45"),
    Mark.PADDING: ("x", "0.35"),
    Mark.NO_MAIN_LOOP: ("_", "0.3"),
    Mark.SPLIT: ("d", ORANGE),
    Mark.STRAY: (">", PURPLE),
    Mark.DOUBLED: ("P", "black"),
    Mark.MISSED: ("X", VERMILION),
}
DETAILED_SIDE = 48  # up to here a tile is large enough to follow the path through it
_MOST_NUMBERED_SIDE = 12
_MOST_SYMBOLS = 3000
_MOST_GROUP_LABELS = 16


def draw_tiles(
    axes: Axes, tile_map: TileMap, waves: int, wave: int, corner: int | None = None
) -> None:
    """The whole grid, or its first `corner` x `corner` tiles. `wave` has its panels marked."""
    window = (slice(corner), slice(corner))
    marks, wave_of = tile_map.marks[window], tile_map.wave[window]
    rows, cols = marks.shape
    side = max(rows, cols)
    image = WAVE_COLOURS(shade(wave_of, waves))[..., :3]
    if waves > 8:  # neighbouring waves are too close in colour, so every second one is paler
        image += (1 - image) * 0.25 * (wave_of % 2)[..., None]
    image[wave_of < 0] = 1
    for mark, fill in _FILLS.items():
        image[marks == mark] = fill
    aspect = "equal" if side <= 4 * min(rows, cols) else "auto"
    axes.imshow(image, interpolation="nearest", aspect=aspect)  # type: ignore[arg-type]

    if side <= DETAILED_SIDE:
        borders: dict[str, Any] = {
            "colors": "black",
            "linewidth": 0.4,
            "alpha": min(0.35, 4 / side),
        }
        axes.hlines(np.arange(rows + 1) - 0.5, -0.5, cols - 0.5, **borders)
        axes.vlines(np.arange(cols + 1) - 0.5, -0.5, rows - 0.5, **borders)
        _draw_path(axes, tile_map.path, (rows, cols))
    is_numbered = side <= _MOST_NUMBERED_SIDE
    if is_numbered:
        for m, n in np.argwhere(tile_map.start[window] >= 0):
            halo = [withStroke(linewidth=2.5, foreground="white")]
            axes.text(
                n, m, tile_map.start[m, n], ha="center", va="center", size=8, path_effects=halo
            )
    for mark in tile_map.used_marks:
        m, n = np.nonzero(marks == mark)
        thinned = slice(None, None, len(m) // _MOST_SYMBOLS + 1)
        size = min(9, max(150 / side, 5 if mark >= Mark.STRAY else 1.5))
        nudge = np.where(is_numbered & (tile_map.start[m, n] >= 0), 0.28, 0)  # clear of the number
        axes.plot((n + nudge)[thinned], (m - nudge)[thinned], **_marker(mark, size))
    _draw_panels(axes, (tile_map.wave == wave) & (tile_map.marks != Mark.PADDING), rows, cols)

    axes.set(xlabel="n (tiles)", ylabel="m (tiles)")
    set_ticks(axes, cols, rows)
    if tile_map.group_rows:
        _draw_groups(axes, tile_map.group_rows, rows, cols)


def _draw_groups(axes: Axes, group_rows: dict[int, int], rows: int, cols: int) -> None:
    """A line above each group, whose number stands in for the rows' own."""
    tops = {group: row for group, row in group_rows.items() if row < rows}
    width = min(1.6, 40 / len(tops))
    axes.hlines(np.array([*tops.values()]) - 0.5, -0.5, cols - 0.5, colors="black", linewidth=width)
    named: dict[int, int] = {}
    for group, row in tops.items():
        if not named or row - max(named) >= rows / _MOST_GROUP_LABELS:
            named[row] = group
    axes.set_yticks([*named], [str(group) for group in named.values()])
    axes.set(ylabel="group (m runs down within each)")


def shade(wave: Any, waves: int) -> Any:
    return 0.15 + 0.85 * (wave + 0.5) / waves


def _draw_path(axes: Axes, path: Any, shape: tuple[int, int]) -> None:
    shown = (path < shape).all(axis=1)
    steps = np.flatnonzero(shown[:-1] & shown[1:])
    segments = np.stack([path[steps], path[steps + 1]], axis=1)[..., ::-1]
    is_jump = np.abs(np.diff(segments, axis=1)).sum(axis=(1, 2)) > 1
    width = min(1.4, 22 / max(shape))
    for chosen, alpha, scale in ((is_jump, 0.35, 0.6), (~is_jump, 0.95, 1)):
        lines = LineCollection(
            list(segments[chosen]), colors="white", alpha=alpha, lw=width * scale
        )
        axes.add_collection(lines, autolim=False)


def _draw_panels(axes: Axes, in_wave: Any, rows: int, cols: int) -> None:
    """Bars beside the rows of A, and above the columns of B, that one wave reads."""
    is_square = axes.get_aspect() != "auto"
    bar_n, bar_m = (0.04 * (max(rows, cols) if is_square else side) for side in (cols, rows))
    for first, length in _stretches(in_wave.any(axis=1)[:rows]):
        axes.barh(first - 0.5, bar_n, length, -0.5 - 1.4 * bar_n, align="edge", color=VERMILION)
    for first, length in _stretches(in_wave.any(axis=0)[:cols]):
        axes.bar(first - 0.5, bar_m, length, -0.5 - 1.4 * bar_m, align="edge", color=VERMILION)
    axes.set(xlim=(-0.5 - 1.6 * bar_n, cols - 0.5), ylim=(rows - 0.5, -0.5 - 1.6 * bar_m))


def _stretches(flags: Any) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return [(first, last - first) for first, last in edges.tolist()]


def _marker(mark: Mark, size: float) -> dict[str, Any]:
    shape, colour = _SHAPES[mark]
    return {"marker": shape, "color": colour, "markersize": size, "linestyle": ""}


def legend_entries(tile_maps: list[TileMap], wave: int) -> list[Any]:
    edged = [withStroke(linewidth=4, foreground=WAVE_COLOURS(0.3))]
    marks = sorted({mark for tile_map in tile_maps for mark in tile_map.used_marks})
    return [
        Line2D([], [], color="white", path_effects=edged, label="launch order"),
        Patch(color=VERMILION, label=f"panels of A (left) and B (top) that wave {wave} reads"),
        *(Line2D([], [], label=MEANINGS[mark], **_marker(mark, 7)) for mark in marks),
    ]
