"""What the page is told of one schedule. All is in the problem's own axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._check.findings import layer_word
from ..._perf.prediction import Prediction
from ..._schedule.model import Runs
from ..._schedule.schedule import Schedule
from ..comparison import Evaluation
from ..launch_order import all_slots, blocks_of, launch_order_of, sms_of
from ..tile_map import Mark
from .l2_reuse import operands_of
from .mosaic import Mosaic


def schedule_data(evaluation: Evaluation) -> dict[str, Any]:
    schedule = evaluation.schedule
    model, setup, mosaic = schedule._model, schedule.setup, Mosaic(schedule)

    def cells(runs: Runs) -> Any:
        return mosaic.cells(runs.batch, *schedule._oriented(runs.m, runs.n))

    order, slots = launch_order_of(model), all_slots(model)
    runs, blocks = order.runs, blocks_of(order.runs, slots)
    waves = int(order.wave.max(initial=0)) + 1
    a, b = operands_of(schedule, order, waves)
    sms = sms_of(model, order, blocks)
    steps = -((runs.k_begin - runs.k_end) // setup.tile[2]) * model.takes_time(runs)
    told = cells(Runs(*slots[1:6]))
    is_idle = (told >= 0) & np.isin(mosaic.marks.take(told), (Mark.IDLE, Mark.NO_MAIN_LOOP))
    return {
        "name": evaluation.name,
        "facts": _facts(schedule, waves),
        "prediction": evaluation.prediction and _prediction(evaluation.prediction),
        "findings": [
            {"text": f.message, "cell": int(mosaic.cells(f.tile[2], *f.tile[:2])) if f.tile else -1}
            for f in evaluation.findings
        ],
        "tile": mosaic.tile,
        "grid": schedule.grid,
        "sms": setup.device.sm_count,
        "isResident": model.blocks <= model.wave_size,
        "mosaic": {"rows": len(mosaic.marks), "cols": mosaic.marks.shape[1], "gaps": mosaic.gaps},
        "marks": mosaic.marks.ravel(),
        "layers": {
            "word": layer_word(schedule) if setup.batch > 1 else None,
            "x": mosaic.x,
            "y": mosaic.y,
            "width": mosaic.width,
            "height": mosaic.heights,
            "rows": mosaic.rows,
            "cols": mosaic.cols,
            "depth": np.resize(setup.space.depth, setup.batch),
        },
        "work": {
            "cell": cells(runs),
            "layer": runs.batch,
            "begin": runs.k_begin,
            "end": runs.k_end,
            "iterations": steps,
            "block": blocks,
            "sm": sms,
            "wave": order.wave,
            "a": a.sources,
            "b": b.sources,
        },
        "idle": {"cell": told[is_idle], "block": slots[0, is_idle]},
        "waves": {
            "count": waves,
            "start": np.searchsorted(order.wave, np.arange(waves + 1)),
            "panelsOfA": a.panels,
            "panelsOfB": b.panels,
            "first": (a.first + b.first) / 1e3,  # in kB, which fit an int32
            "again": (a.again + b.again) / 1e3,
            "kept": (a.kept + b.kept) / 1e3,
        },
    }


def _prediction(prediction: Prediction) -> dict[str, Any]:
    return {
        "seconds": prediction.seconds,
        "reads": prediction.reads,
        "limit": prediction.limit,
        "parts": prediction.breakdown,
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
