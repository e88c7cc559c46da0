"""choose."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cutlass_swizzle as cs

from .._base.errors import InputError, SwizzleError
from .._base.files import check_outputs
from .._base.terminal import printable, progress_bar
from .arguments import (
    Args,
    add_shape,
    add_workload,
    command,
    given,
    input_files,
    problem_of,
    shape_file,
)
from .output import csv_rows, is_terminal, print_json, say, stream_json, write
from .results import print_rows, rows_of

if TYPE_CHECKING:
    from .._choose.choose import Chooser
    from .._choose.picks import Pick, Picks
    from .._problems.kinds import Matmul

_GROUPED_ROWS = "A grouped GEMM is listed by its largest sides, and its batch counts its groups."
_SHAPE_COLUMNS = ("name", "m", "n", "k", "batch", "weight")
_LINE = "{:>7} {:>7} {:>7} {:>5}  {:<36} {:<12} {:>10}  {}"
_ROWS_SHOWN = 10


def add_commands(commands: Any) -> None:
    parser = command(commands, "choose", _choose, "choose the whole kernel for a shape or workload")
    parser.add_argument("--device", help="a preset or a device file (default: H100)")
    add_shape(parser)
    add_workload(parser)
    search = parser.group("search")
    search.add_argument(
        "--kernel",
        metavar="FAMILY",
        help="sm90, sm100, sm120, gemm_universal or triton (default: the device's own)",
    )
    search.add_argument("--cutlass", metavar="VERSION", help="4.2 or 4.7 (default: fit for both)")
    search.add_argument(
        "--among", type=Path, metavar="FILE", help="rank this JSON list of Configs, with no search"
    )
    search.add_argument(
        "--measure", type=int, metavar="K", help="build the first K, and time them on this GPU"
    )
    output = parser.group("output")
    output.add_argument(
        "--count", type=int, metavar="N", help=f"show the first N (default: {_ROWS_SHOWN})"
    )
    output.add_argument("--csv", type=Path, metavar="FILE", help="write each shape's pick there")
    output.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="draw the first picks: .html, .png or .svg",
    )


def _choose(args: Args) -> None:
    from .._problems.kinds import as_matmul

    if args.output:
        _check_picture(args)
    if args.shapes:
        _workload(args)
        return
    if args.csv:
        raise InputError("--csv writes the picks of a workload, so it needs --shapes.")
    if args.measure is not None and args.measure < 1:
        raise InputError(f"--measure {args.measure}: give the number of picks to time, 1 or more.")
    problem = as_matmul(problem_of(args))
    count = args.count
    if args.measure and not args.among:
        count = max(args.measure, _ROWS_SHOWN if count is None else count)
    picks = next(_chooser(args, count=count).picks_for([problem]))
    if args.output:
        cs.draw(picks, args.output)
    if args.measure:
        _measure(args, problem, picks)
    elif args.json:
        print_json(_facts(picks) | {"paste": picks.paste})
    else:
        say(picks._text(None if args.count or args.among else _ROWS_SHOWN))
        write(f"\n{picks.paste.rstrip()}\n")


def _check_picture(args: Args) -> None:
    from .._viz.draw import check_destination

    if args.shapes:
        raise InputError("-o draws the picks for one shape. For a workload, use --csv.")
    check_outputs([args.output], [*input_files(args), args.among])
    check_destination(args.output)


def _chooser(args: Args, **wishes: Any) -> Chooser:
    from .._choose.choose import Chooser
    from .._profiler.config_files import read_configs

    if args.among and not args.among.exists():
        raise InputError(
            f"--among names a JSON file of Configs, and there is no {args.among}. To rank orders "
            "by name, use recommend --among."
        )
    among = read_configs(args.among) if args.among else None
    return Chooser(among=among, **wishes, **given(args, "device", "kernel", "cutlass"))


def _fields(pick: Pick) -> dict[str, Any]:
    names = ("seconds", "dram_read_bytes", "wasted_work", "limit")
    return {"config": pick.config.model_dump(), **{name: getattr(pick, name) for name in names}}


def _facts(picks: Picks) -> dict[str, Any]:
    refused = picks.refused.items()
    return {
        "picks": [_fields(pick) for pick in picks],
        "reason": picks.reason,
        "tied": [config.model_dump() for config in picks.tied],
        "error_band": picks.error_band,
        "caveats": picks.caveats,
        "refused": [{"config": config.model_dump(), "reason": why} for config, why in refused],
    }


def _measure(args: Args, problem: Matmul, picks: Picks) -> None:
    from .._choose.picks import described
    from .._profiler.picks import measure_picks

    record = measure_picks(problem, [pick.config for pick in picks[: args.measure]])
    winner = next((each.config for each in record.results if each.config and each.seconds), None)
    if winner is None:
        failure = next(each.failure for each in record.results if each.config)
        raise SwizzleError(f"None of the picks ran on {record.card.name}. {failure}")
    paste = picks._paste_of(winner)
    if args.json:
        measured = record.model_dump(mode="json", exclude_none=True)
        print_json(
            _facts(picks) | {"measured": measured, "winner": winner.model_dump(), "paste": paste}
        )
        return
    say(f"{picks._text(args.measure)}\n")
    print_rows(list(rows_of([record])))
    say(f"The fastest pick on {record.card.name} is {described(winner)}.")
    if record.slowed:
        say("Note: the card was slowed while it ran, so the times may mislead.")
    write(f"\n{paste.rstrip()}\n")


def _workload(args: Args) -> None:
    from .._choose.picks import kernel_name
    from .._families.config import Config
    from .._problems.grouped import GroupedProblem
    from .._workloads.canonical_csv import HEADINGS, table_rows

    for flag in given(args, "measure", "count"):
        raise InputError(f"--{flag} is for one shape, and --shapes gives each shape's first pick.")
    check_outputs([args.csv], [*input_files(args), *filter(None, [args.among])])
    shapes, chooser = (
        shape_file(args, keep_groups=None if args.kernel else True),
        _chooser(args, first_only=True),
    )
    for shape in shapes:  # so that a shape which cannot run stops us before any output
        try:
            chooser.check(shape.problem)
        except SwizzleError as error:
            raise InputError(f"{shape.place}: {error}") from None
    caveats: dict[str, None] = {}
    total = 0.0

    def rows() -> Iterator[tuple[dict[str, Any], Pick]]:
        nonlocal total
        is_bar_useful = len(shapes) >= 500 and not is_terminal()  # there, rows show the progress
        listed, asked = itertools.tee(progress_bar(shapes, "choosing", shown=is_bar_useful))
        answers = chooser.picks_for(shape.problem for shape in asked)
        launches = itertools.count(1)
        with csv_rows(args.csv, [*HEADINGS, *Config.model_fields, "seconds"]) as write_row:
            for shape, picks in zip(listed, answers, strict=True):
                problem, weight, name, _ = shape
                is_grouped = isinstance(problem, GroupedProblem)
                values = (
                    name,
                    *problem.gemm_size,
                    problem.groups if is_grouped else problem.batch,
                    weight,
                )
                chosen = *map(_cell, vars(picks[0].config).values()), picks[0].seconds
                launch = next(launches) if is_grouped else None
                for *cells, _, groups in table_rows([shape]) if args.csv else ():
                    write_row([*cells, launch, groups, *chosen])
                caveats.update(dict.fromkeys(picks.caveats))
                if is_grouped:
                    caveats[_GROUPED_ROWS] = None
                total += weight * picks[0].seconds
                yield dict(zip(_SHAPE_COLUMNS, values, strict=True)), picks[0]

    if args.json:
        items = (shape | _fields(pick) for shape, pick in rows())
        stream_json("shapes", items, lambda: {"seconds": total, "caveats": list(caveats)})
        return
    say(_LINE.format("m", "n", "k", "batch", "kernel", "order", "time us", "name"))
    for shape, pick in rows():
        size = (shape[column] for column in _SHAPE_COLUMNS[1:5])
        choice = kernel_name(pick.config), pick.config.functor or "default"
        say(
            _LINE.format(
                *size, *choice, f"{pick.seconds * 1e6:,.1f}", printable(shape["name"])
            ).rstrip()
        )
    say(f"\nIn all, by weight: {total * 1e6:,.1f} us.")
    for caveat in caveats:
        say(f"Note: {caveat}")


def _cell(value: object) -> object:
    return "x".join(map(str, value)) if isinstance(value, tuple) else value
