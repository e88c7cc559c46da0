"""`profile --matmul`: a workload as `matmul` runs it, in one table and one picture."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .._base.errors import optional_module
from .._base.tables import table
from .._problems.description import describe_operands
from .._profiler.layers import Seconds, Step, time_layers
from .._profiler.runner import Runner
from .._profiler.timer import Method, mode_of
from .._viz.draw import check_destination, save
from .._workloads.models.gemms import Serving
from .._workloads.shape_file import Shape, holds_model
from .arguments import Args, check_files, given
from .output import csv_rows, print_json, say
from .problem_flags import problem_of, shapes_of

_SECONDS = 0.05
_COLUMNS = (
    *("step", "name", "operands", "m", "n", "k", "batch", "weight"),
    *("seconds", "pytorch_seconds", "limit_seconds", "failure"),
)


def profile_layers(args: Args, results: Path) -> int:
    picture = args.picture or Path(f"{results}.png")
    check_destination(picture, takes_page=False)
    check_files(args, args.csv, results, picture)
    shapes = _shapes_by_step(args)
    mode = mode_of(args.burst, args.sustained)
    method = Method(mode=mode, seconds=_SECONDS if args.seconds is None else args.seconds)
    runner = Runner(results, args.cache, progress=True)
    optional_module("matplotlib", "profile")
    from .._runtime.selection import config_for
    from .._viz.plots.layer_times import layers_figure

    steps, card = time_layers(shapes, config_for, runner, method), runner.recorder.card.name
    rows = list(_rows(steps))
    with csv_rows(args.csv, _COLUMNS) as write_row:
        for row in rows:
            write_row([row[name] for name in _COLUMNS])
    save(layers_figure(steps, card), picture)
    if args.json:
        print_json(rows)
    else:
        say(f"{_verdict(steps, card)}\n\n{_table(steps)}\n")
        say("\n".join([*_notes(steps), f"The picture is {picture}."]))
    return int(any(row["failure"] for row in rows))


def _shapes_by_step(args: Args) -> dict[str, list[Shape]]:
    if not args.shapes:
        problem: Any = problem_of(args)
        return {"the problem": [Shape(problem, 1, "", "the problem")]}
    shapes = shapes_of(args)
    if not holds_model(args.shapes):
        return {"all shapes": shapes}
    tokens = Serving(**given(args, "tokens")).tokens
    each = len(shapes) // len(tokens)
    return {
        f"{count:,} token{'s' * (count > 1)}": shapes[at * each : (at + 1) * each]
        for at, count in enumerate(tokens)
    }


def _rows(steps: Sequence[Step]) -> Iterator[dict[str, Any]]:
    """A grouped layer's M is its groups' rows together, and its batch is its groups."""
    for step in steps:
        for (problem, weight, name, _), config, seconds, failure in step.layers:
            _, n, k = problem.gemm_size
            sizes = describe_operands(problem), problem._rows, n, k, problem._groups
            cells = step.name, name, *sizes, weight, *seconds, failure
            yield dict(zip(_COLUMNS, cells, strict=True), config=config.model_dump())


def _verdict(steps: Sequence[Step], card: str) -> str:
    lines = (f"  {step.name}: {step.comparison}" for step in steps)
    return "\n".join([f"matmul on the {card}:", *lines])


def _table(steps: Sequence[Step]) -> str:
    sizes = ("m", "n", "k", "batch")
    lines: list[Sequence[object]] = []
    for step in steps:
        for row, layer in zip(_rows([step]), step.layers, strict=True):
            times = _times(layer.seconds, layer.seconds.ratio)
            cells = row["name"], row["operands"], *map(row.get, sizes), f"{row['weight']:g}"
            lines.append((*cells, *times))
        lines += [(f"Total, {step.name}", *[""] * 6, *_times(step.total, step.ratio)), [""] * 12]
    times = ["ours us", "PyTorch us", "limit us", "over PyTorch", "over limit"]
    return table(["layer", "operands", *sizes, "runs", *times], lines[:-1], left=2)


def _times(seconds: Seconds, ratio: float | None) -> list[str]:
    over_limit = seconds.ours / seconds.limit if seconds.ours and seconds.limit else None
    return [
        *("-" if it is None else f"{it * 1e6:,.1f}" for it in seconds),
        *("-" if it is None else f"{it:.2f}" for it in (ratio, over_limit)),
    ]


def _notes(steps: Sequence[Step]) -> Iterator[str]:
    layers = [layer for step in steps for layer in step.layers]
    yield from (f"{it.shape.place} failed: {it.failure}" for it in layers if it.failure)
    if any(layer.seconds.pytorch is None for layer in layers):
        yield "PyTorch has no call for a layer marked -. A total's ratio is of the other layers."
    if any(layer.seconds.limit is None for layer in layers):
        yield "There is no limit, since this card has no preset."
    else:
        yield "The limit is the card's published FLOP/s or bandwidth, whichever takes longer."
