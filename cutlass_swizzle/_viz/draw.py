"""`draw()`: the way in to the pictures, which keeps Matplotlib optional."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, overload

from .._base.errors import InputError, optional_module
from .._base.files import FilePath, binary_output, check_outputs
from .._base.validated import Validated, Whole
from .._layouts.memory import MemoryLayout
from .._schedule.schedule import Schedule, as_schedule
from .._search.picks import Picks
from .comparison import Comparison, of_picks, of_schedules, picks_shown
from .explorer.page import Page, check_size, page_of
from .tile_map import tile_map_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_SIDE_BY_SIDE = 8
Subject = Schedule | Sequence[Schedule] | Picks | MemoryLayout
Destination = FilePath | IO[Any]


class _Arguments(Validated):
    wave: Whole


@overload
def draw(subject: Subject, path: None = None, *, wave: int = 0) -> Figure: ...
@overload
def draw(subject: Subject, path: Destination, *, wave: int = 0) -> Any: ...
def draw(subject: Subject, path: Destination | None = None, *, wave: int = 0) -> Figure | Page:
    """A picture of a schedule, of several side by side, of `choose`'s first picks, or of a layout.

    It is saved if `path` is given: a .png, a .svg, a .html or an open file. An open file goes by
    its name, and without one gets SVG if it takes text, and else PNG. `wave` is the one whose
    panels are marked.

    A .html is the explorer, which needs no Matplotlib. For it the result is not a figure but the
    page, which a notebook shows.
    """
    wave = _Arguments(wave=wave).wave
    if path is not None:
        check_destination(path, takes_page=not isinstance(subject, MemoryLayout))
        if _suffix(path) == ".html":
            page = _page(subject, wave)
            _save_page(page, path)
            return page
    optional_module("matplotlib", "draw")
    from .plots.figures import layout_figure, schedule_figure

    if isinstance(subject, MemoryLayout):
        if wave:
            raise InputError(f"wave = {wave} has no effect: a memory layout has no waves.")
        figure = layout_figure(subject, subject.bank_conflicts())
    else:
        schedules = _schedules(subject)
        tile_maps = [tile_map_of(schedule) for schedule in schedules]
        figure = schedule_figure(_compared(subject, schedules), tile_maps, wave)
    if path is not None:
        save(figure, path)
    return figure


def _schedules(subject: Any) -> list[Schedule]:
    if isinstance(subject, Picks):
        shown = picks_shown(subject)
        schedules = subject._schedules(shown[-1] + 1)
        return [schedules[at] for at in shown]
    given = subject if isinstance(subject, Sequence) and not isinstance(subject, str) else [subject]
    if not 1 <= len(given) <= MAX_SIDE_BY_SIDE:
        raise InputError(f"A picture takes 1 to {MAX_SIDE_BY_SIDE} schedules, not {len(given)}.")
    return [as_schedule(each) for each in given]


def _compared(subject: Subject, schedules: list[Schedule]) -> Comparison:
    return of_picks(subject, schedules) if isinstance(subject, Picks) else of_schedules(schedules)


def _page(subject: Subject, wave: int) -> Page:
    check_size(schedules := _schedules(subject))
    return page_of(_compared(subject, schedules), wave)


def _suffix(path: Destination) -> str:
    name = path if isinstance(path, str | os.PathLike) else str(getattr(path, "name", ""))
    return Path(name).suffix.lower()


def check_destination(path: Destination, takes_page: bool = True) -> None:
    if _suffix(path) == ".html" and not takes_page:
        raise InputError("This picture has no page to explore. Save it as .png or .svg.")
    if isinstance(path, str | os.PathLike):
        if _suffix(path) not in (".png", ".svg", ".html"):
            endings = ".png or .svg, or in .html for a page" if takes_page else ".png or .svg"
            raise InputError(f"A picture's file name ends in {endings}, and {path} does not.")
        check_outputs([path])
    elif not hasattr(path, "write") or getattr(path, "closed", False):
        raise InputError(f"A picture is saved to a path or an open file, not to {path!r:.60}.")


def save(figure: Figure, path: Destination) -> None:
    is_svg = _suffix(path) == ".svg" or isinstance(path, io.TextIOBase)
    with _opened(path) as file:
        figure.savefig(file, format="svg" if is_svg else "png")


def _save_page(page: Page, path: Destination) -> None:
    with _opened(path) as file:
        file.write(page.html if isinstance(file, io.TextIOBase) else page.html.encode())


@contextmanager
def _opened(path: Destination) -> Iterator[IO[Any]]:
    if isinstance(path, str | os.PathLike):
        with binary_output(path) as file:
            yield file
        return
    try:
        yield path
    except OSError as error:
        raise InputError(f"Cannot write the picture to {path!r:.60}: {error}.") from None


def for_notebook(schedule: Schedule, form: str) -> bytes | str:
    if form == "html":
        return _page(schedule, 0)._repr_html_()
    draw(schedule, picture := io.BytesIO())
    return picture.getvalue()
