"""A schedule in the terminal."""

from __future__ import annotations

import shutil
import string

from .._base.integers import ceil_div
from .._base.validated import Validated, Whole
from .._schedule.schedule import Schedule
from .tile_map import MEANINGS, Mark, TileMap, tile_map_of

_SYMBOLS = {
    Mark.IDLE: ".",
    Mark.PADDING: "~",
    Mark.NO_MAIN_LOOP: "-",
    Mark.SPLIT: "/",
    Mark.STRAY: ">",
    Mark.DOUBLED: "#",
    Mark.MISSED: "!",
}
_WAVE_LETTERS = string.digits + string.ascii_lowercase
# Backgrounds from the 256-colour palette, which differ in lightness as well as in hue.
_WAVE_COLOURS = (153, 222, 115, 217, 189, 187)
_MOST_LINES = 64


class _Arguments(Validated):
    width: Whole | None


def draw_text(
    schedule: Schedule, *, width: int | None = 100, colour: bool = False, legend: bool = False
) -> str:
    """Each tile's place in the starting order; or, where that does not fit `width`, its wave.

    A `width` of None stands for the terminal's. `colour` adds a terminal's colour codes, and
    `legend` says what the marks mean.
    """
    width = _Arguments(width=width).width
    if width is None:
        width = shutil.get_terminal_size().columns
    tile_map = tile_map_of(schedule)
    rows, cols = tile_map.start.shape
    if tile_map.group_rows:
        width -= len(f"  group {max(tile_map.group_rows)}")
    has_suffix = any(mark in tile_map.used_marks for mark in (Mark.SPLIT, Mark.STRAY, Mark.DOUBLED))
    cell_width = len(str(tile_map.start.max())) + (1 if has_suffix else 0)
    if cols * (cell_width + 1) <= width and rows <= _MOST_LINES:
        step, key = (1, 1), "Numbers give the order in which tiles start"
        cells = [
            [_numbered(tile_map, m, n).rjust(cell_width) for n in range(cols)] for m in range(rows)
        ]
        gap = " "
    else:
        step = (ceil_div(rows, _MOST_LINES), ceil_div(cols, max(width, 1)))
        cells, unit = _lettered(tile_map, step)
        key = f"A character is {step[0]} x {step[1]} tiles, and counts waves 0-9, a-z"
        if unit > 1:
            key += f" in steps of {unit}"
        gap = ""
    lines = []
    for row, waves in zip(cells, tile_map.wave[:: step[0], :: step[1]].tolist(), strict=True):
        parts = [cell + gap for cell in row]
        lines.append("".join(map(_coloured, parts, waves) if colour else parts))
    # Where a line stands for several groups, it names the first.
    for line, group in {
        row // step[0]: g for g, row in reversed(tile_map.group_rows.items())
    }.items():
        lines[line] += f" group {group}" if gap else f"  group {group}"
    lines = "\n".join(line.rstrip() for line in lines).rstrip().split("\n")
    if legend:
        marks = "".join(f"; {_SYMBOLS[mark]} {MEANINGS[mark]}" for mark in tile_map.used_marks)
        of_a, of_b = tile_map.panels(0)
        is_batched = schedule.setup.batch > 1 and not tile_map.group_rows
        scope = " in the first batch" if is_batched else ""
        lines += ["", f"M runs down and N across{scope}. {key}{marks}."]
        lines.append(f"Panels that wave 0 reads: {of_a} of A, {of_b} of B.")
    return "\n".join(lines)


def _numbered(tile_map: TileMap, m: int, n: int) -> str:
    mark, start = Mark(tile_map.marks[m, n]), tile_map.start[m, n]
    if mark == Mark.NONE and start < 0:
        return ""
    if mark in (Mark.NONE, Mark.SPLIT, Mark.STRAY, Mark.DOUBLED):
        return f"{_SYMBOLS.get(mark, '')}{start}"
    return _SYMBOLS[mark]


def _lettered(tile_map: TileMap, step: tuple[int, int]) -> tuple[list[list[str]], int]:
    unit = ceil_div(max(int(tile_map.wave.max()), 0) + 1, len(_WAVE_LETTERS))
    everything_is_split = not (tile_map.marks == Mark.NONE).any()

    def letter(m: int, n: int) -> str:
        # The gravest mark wins, so that one missed tile in thousands still shows.
        mark = Mark(tile_map.marks[m : m + step[0], n : n + step[1]].max())
        if mark == Mark.NONE or (mark == Mark.SPLIT and everything_is_split):
            return _WAVE_LETTERS[tile_map.wave[m, n] // unit] if tile_map.wave[m, n] >= 0 else " "
        return _SYMBOLS[mark]

    rows, cols = tile_map.start.shape
    return [[letter(m, n) for n in range(0, cols, step[1])] for m in range(0, rows, step[0])], unit


def _coloured(text: str, wave: int) -> str:
    colour = _WAVE_COLOURS[wave % len(_WAVE_COLOURS)]
    return text if wave < 0 else f"\x1b[30;48;5;{colour}m{text}\x1b[0m"
