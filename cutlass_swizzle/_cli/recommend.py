"""recommend."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cutlass_swizzle as cs

from .._base.errors import InputError
from .._base.tables import table
from .._base.terminal import progress_bar
from .arguments import (
    Args,
    check_files,
    command,
    names,
)
from .kernel_flags import add_problem_and_launch, launch_options
from .output import csv_rows, print_json, say, stream_json
from .problem_flags import (
    add_workload,
    problem_of,
    shapes_of,
)

if TYPE_CHECKING:
    from .._workloads.shape_file import Shape

_ESTIMATE = ("functor", "seconds", "dram_read_bytes")
_COLUMNS = (
    *("name", "m", "n", "k", "batch", "weight", *_ESTIMATE),
    *("dtype_a", "dtype_b", "dtype_c", "layout_a", "layout_b", "layout_c", "scaling"),
    *("fast_accum", "residual", "alignment_a", "alignment_b", "alignment_c"),
)
_ROWS_SHOWN = 10


def add_commands(commands: Any) -> None:
    summary = "rank the tile orders for a kernel that you already have"
    parser = command(commands, "recommend", _recommend, summary)
    add_problem_and_launch(parser)
    add_workload(parser)
    parser.add_argument(
        "--among",
        type=names,
        metavar="A,B,...",
        help="the functors to rank (default: all that fit)",
    )
    parser.add_argument(
        "--all", action="store_true", help=f"show more than the first {_ROWS_SHOWN}"
    )
    parser.add_argument(
        "--csv", type=Path, metavar="FILE", help="write each shape's pick to this file"
    )


def _recommend(args: Args) -> None:
    from .._problems.description import describe, resolved_fields

    if args.shapes:
        _workload(args)
        return
    if args.csv:
        raise InputError("--csv writes the picks of a workload, so it needs --shapes.")
    problem = problem_of(args)
    ranking = cs.recommend(problem, among=args.among, **launch_options(args))
    if args.json:
        facts = {name: getattr(ranking, name) for name in ("reason", "tied", "caveats", "paste")}
        estimates = [asdict(estimate) for estimate in ranking]
        print_json({"problem": resolved_fields(problem), "ranking": estimates, **facts})
    else:
        say(describe(problem))
        say(ranking._text(None if args.all or args.among else _ROWS_SHOWN, args.functor_texts))


def _shortened(functors: tuple[str, ...], set_at_run_time: set[str]) -> str:
    others = [name for name in functors if name not in set_at_run_time]
    if (shared := len(functors) - len(others)) < 2:
        return ", ".join(functors)
    return ", ".join([f"{shared} stock orders, set at run time", *others])


def _workload(args: Args) -> None:
    from .._search.workload import Workload
    from .._workloads.runnable import runnable
    from .workload_report import shape_fields, workload_table

    check_files(args, args.csv)
    workload = Workload(args.among, launch_options(args))
    shapes, left_out = runnable(shapes_of(args), workload.check)

    def ranked() -> Iterator[tuple[Shape, dict[str, Any]]]:
        with csv_rows(args.csv, _COLUMNS) as write_row:
            for shape in progress_bar(shapes, "ranking", shown=len(shapes) >= 50):
                best = workload.add(shape)
                fields = shape_fields(shape) | {name: getattr(best, name) for name in _ESTIMATE}
                write_row([*map((fields["problem"] | fields).get, _COLUMNS)])
                yield shape, fields

    def totals() -> dict[str, Any]:
        return {
            "choices": [*map(asdict, workload.choices())],
            "caveats": workload.caveats,
            "left_out": [each._asdict() for each in left_out],
        }

    if args.json:
        stream_json("shapes", (fields for _, fields in ranked()), totals)
        return
    picks = ((shape, [fields["functor"]], fields["seconds"]) for shape, fields in ranked())
    listing = workload_table(["pick"], picks)
    rows = [
        (
            _shortened(choice.functors, workload.set_at_run_time),
            choice.kernels,
            f"{choice.loss:.2%}",
            f"{choice.worst_loss:.2%}",
        )
        for choice in workload.choices()
    ]
    say("What to compile for the workload, and the time lost against each shape's own pick:")
    say(table(["functors", "kernels", "in total", "worst shape"], rows))
    for line in [*left_out, *(f"Note: {caveat}" for caveat in workload.caveats)]:
        say(line)
    say(f"\n{listing}")
