"""What the page is told of one schedule. All is in the problem's own axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._check.findings import layer_word
from ..._cost.accounts import Account
from ..._schedule.model import Runs
from ..._schedule.schedule import Schedule
from ..scene import Mark
from ..starts import all_slots, blocks_of, sms_of, starts_of
from ..verdicts import Verdict
from .panels import operands_of
from .sheet import Sheet


def contents_of(verdict: Verdict) -> dict[str, Any]:
    schedule = verdict.schedule
    model, setup, sheet = schedule._model, schedule.setup, Sheet(schedule)

    def cells(runs: Runs) -> Any:
        return sheet.cells(runs.batch, *schedule._oriented(runs.m, runs.n))

    starts, slots = starts_of(model), all_slots(model)
    runs, blocks = starts.runs, blocks_of(starts.runs, slots)
    waves = int(starts.wave.max(initial=0)) + 1
    a, b = operands_of(schedule, starts, waves)
    sms = sms_of(model, starts, blocks)
    steps = -((runs.k_begin - runs.k_end) // setup.tile[2]) * model.takes_time(runs)
    told = cells(Runs(*slots[1:6]))
    is_idle = (told >= 0) & np.isin(sheet.marks.take(told), (Mark.IDLE, Mark.NO_MAIN_LOOP))
    return {
        "name": verdict.name,
        "facts": _facts(schedule, waves),
        "forecast": verdict.account and _forecast(verdict.account),
        "findings": [
            {"text": f.message, "cell": int(sheet.cells(f.tile[2], *f.tile[:2])) if f.tile else -1}
            for f in verdict.findings
        ],
        "tile": sheet.tile,
        "grid": schedule.grid,
        "sms": setup.device.sm_count,
        "isResident": model.blocks <= model.wave_size,
        "sheet": {"rows": len(sheet.marks), "cols": sheet.marks.shape[1], "gaps": sheet.gaps},
        "marks": sheet.marks.ravel(),
        "layers": {
            "word": layer_word(schedule) if setup.batch > 1 else None,
            "x": sheet.x,
            "y": sheet.y,
            "width": sheet.width,
            "height": sheet.heights,
            "rows": sheet.rows,
            "cols": sheet.cols,
            "depth": np.resize(setup.space.depth, setup.batch),
        },
        "runs": {
            "cell": cells(runs),
            "layer": runs.batch,
            "begin": runs.k_begin,
            "end": runs.k_end,
            "steps": steps,
            "block": blocks,
            "sm": sms,
            "wave": starts.wave,
            "a": a.sources,
            "b": b.sources,
        },
        "idle": {"cell": told[is_idle], "block": slots[0, is_idle]},
        "waves": {
            "count": waves,
            "start": np.searchsorted(starts.wave, np.arange(waves + 1)),
            "panelsOfA": a.panels,
            "panelsOfB": b.panels,
            "first": (a.first + b.first) / 1e3,  # in kB, which fit an int32
            "again": (a.again + b.again) / 1e3,
            "kept": (a.kept + b.kept) / 1e3,
        },
    }


def _forecast(account: Account) -> dict[str, Any]:
    return {
        "seconds": account.seconds,
        "reads": account.reads,
        "limit": account.limit,
        "parts": account.breakdown,
    }


def _facts(schedule: Schedule, waves: int) -> list[str]:
    summary, model = schedule.summary(), schedule._model
    rows, cols = summary.tiles
    blocks = "block" if summary.blocks == 1 else "blocks"
    if model.persistent:
        blocks = f"persistent {blocks}"
    counted = {
        "idle": summary.idle_blocks,
        "for reduction": summary.reduction_blocks,
        "main loops on padding": summary.padding_runs,
        "tiles split along K": summary.split_tiles,
    }
    return [
        schedule.setup.kernel,
        f"{'up to ' if summary.groups > 1 else ''}{rows:,} x {cols:,} tiles",
        f"{waves:,} {'wave' if waves == 1 else 'waves'}",
        f"{summary.blocks:,} {blocks}",
        *(f"{count:,} {what}" for what, count in counted.items() if count),
        *(["work stealing"] if model.steals else []),
    ]
