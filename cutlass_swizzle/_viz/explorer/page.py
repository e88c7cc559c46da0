"""The HTML file: the template, the style, the scripts and the data, all in one."""

from __future__ import annotations

import base64
import html
import json
import string
import zlib
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np

from ..._base.errors import LimitError
from ..._perf.breakdown import PARTS
from ..._schedule.schedule import Schedule
from ..comparison import Comparison, is_one_problem
from ..tile_map import MEANINGS, Mark, check_wave
from .data import schedule_data

MAX_SLOTS = 2**21
# They share one scope, and each uses only those before it.
_SCRIPTS = (
    "data",
    "paint",
    "view",
    "tiles",
    "panels",
    "charts",
    "tooltip",
    "card",
    "input",
    "main",
)
# The controls and the tiles are to be seen together, between the notebook's own bars.
_FRAME_STYLE = "border: 0; height: clamp(620px, 78vh, 1100px); resize: vertical"


@dataclass(frozen=True, repr=False)
class Page:
    """The explorer, as `draw` returns it for a .html. A notebook shows it.

    html  the whole file
    """

    html: str

    def _repr_html_(self) -> str:
        """A frame keeps the page's style and keys apart from the notebook's."""
        return (
            f'<iframe title="Schedule explorer" sandbox="allow-scripts" width="100%" '
            f'style="{_FRAME_STYLE}" srcdoc="{html.escape(self.html)}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Page of {len(self.html):,} bytes>"


def check_size(schedules: list[Schedule]) -> None:
    slots = sum(max(each._model.slots, each.setup.space.tiles) for each in schedules)
    if slots > MAX_SLOTS:
        raise LimitError(
            f"A page holds at most {MAX_SLOTS:,} blocks and turns, and this one would need "
            f"{slots:,}. Show fewer schedules, or a smaller problem."
        )


def page_of(comparison: Comparison, wave: int) -> Page:
    schedules = [schedule_data(evaluation) for evaluation in comparison.evaluations]
    check_wave(wave, max(schedule["waves"]["count"] for schedule in schedules))
    data = {
        "heading": comparison.heading,
        "reason": comparison.reason,
        "expectation": comparison.expectation,
        "paste": comparison.paste,
        "terms": PARTS,
        "caveats": comparison.caveats,
        "isOneProblem": is_one_problem(comparison.evaluations),
        "tie": comparison.tie,
        "wave": wave,
        "marks": {mark.name: mark for mark in Mark},
        "meanings": MEANINGS,
        "schedules": schedules,
    }
    page = string.Template(_static("page.html")).substitute(
        style=_static("page.css"),
        script="\n".join(_static(f"{name}.js") for name in _SCRIPTS),
        # With no "<" in it, no name can close the element that holds it.
        data=json.dumps(data, default=_packed).replace("<", "\\u003c"),
    )
    return Page(page)


def _static(name: str) -> str:
    return (resources.files(__package__) / "static" / name).read_text(encoding="utf-8")


def _packed(column: Any) -> dict[str, str]:
    """Orders are regular, so the steps between neighbours compress to almost nothing."""
    steps = np.diff(np.rint(column).astype(np.int64), prepend=0).astype("<i4")
    return {"packed": base64.b64encode(zlib.compress(steps.tobytes())).decode()}
