"""show."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path
from typing import Any

import cutlass_swizzle as cs

from .._base.terminal import printable_lines
from .arguments import (
    FUNCTOR_HELP,
    Args,
    check_files,
    command,
    given,
    names,
    refuse_unused,
)
from .kernel_flags import add_problem_and_launch, schedule_of
from .output import is_terminal, print_json, write


def add_commands(commands: Any) -> None:
    parser = command(commands, "show", _show, "draw a schedule, or several side by side")
    parser.add_argument(
        "functors", type=names, metavar="FUNCTOR[,FUNCTOR...]", help=f"each {FUNCTOR_HELP}"
    )
    add_problem_and_launch(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="a .html to explore, or a .png or .svg (default: draw it as text)",
    )
    parser.add_argument("--wave", type=int, help="the wave whose panels -o marks (default: 0)")


def _show(args: Args) -> None:
    from .._problems.description import describe, resolved_fields
    from .._viz.draw import check_destination
    from .._viz.tile_map import MEANINGS, tile_map_of

    if args.output:
        check_files(args, args.output)
        check_destination(args.output)
    else:
        refuse_unused(args, "wave", because="without -o: only a picture marks a wave's panels")
    plans = _schedules(args)
    if args.output:
        cs.draw(plans, args.output, **given(args, "wave"))
    if args.json:
        marks = {int(mark): meaning for mark, meaning in MEANINGS.items()}
        problem = resolved_fields(plans[0].setup.problem)
        grids = ("start", "wave", "marks")
        print_json(
            [
                {"functor": plan.functor.name, "problem": problem, "mark_meanings": marks}
                | {name: getattr(tile_map, name).tolist() for name in grids}
                for plan, tile_map in zip(plans, map(tile_map_of, plans), strict=True)
            ]
        )
    elif not args.output:
        grids_as_text = "\n\n".join(map(_in_terminal, plans))
        write(f"{describe(plans[0].setup.problem)}\n{grids_as_text}\n")


def _schedules(args: Args) -> list[cs.Schedule]:
    """All in one kernel family where one takes them all, so that only the order differs."""
    functors = args.functors or [""]
    plans = [schedule_of(args, functor) for functor in functors]
    families = dict.fromkeys(plan.setup.kernel for plan in plans)
    for family in families if len(families) > 1 else ():
        with contextlib.suppress(cs.InputError):
            return [schedule_of(args, functor, kernel=family) for functor in functors]
    return plans


def _in_terminal(plan: cs.Schedule) -> str:
    colour = is_terminal() and not os.environ.get("NO_COLOR")
    grid = cs.draw_text(plan, width=shutil.get_terminal_size().columns, colour=colour, legend=True)
    lines = [printable_lines(plan.summary()), "", grid]
    if findings := cs.verify(plan).findings:  # a launch that skips tiles would seem to read less
        lines.append(printable_lines(f"It fails verification. {findings[0]}"))
    else:
        with contextlib.suppress(cs.SwizzleError):
            reads = cs.estimate(plan).dram_read_bytes
            lines.append(f"Predicted DRAM reads: {reads / 1e6:,.1f} MB.")
    return "\n".join(lines)
