"""show and layout."""

from __future__ import annotations

import contextlib
import os
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cutlass_swizzle as cs

from .._base.errors import optional_module
from .._base.files import check_outputs
from .._base.terminal import printable_lines
from .arguments import (
    FUNCTOR_HELP,
    Args,
    add_problem_and_launch,
    command,
    given,
    input_files,
    names,
    numbers,
    schedule_of,
    warn_unused,
)
from .output import is_terminal, print_json, say, write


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

    parser = command(commands, "layout", _layout, "print a memory layout and its bank conflicts")
    parser.add_argument("name", metavar="NAME", help="CUTLASS's name for it, or CuTe notation")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="draw it: .png or .svg")
    named = parser.group("a layout with a name, such as RowMajor")
    named.add_argument("--extent", type=numbers, metavar="I,J", help="its size (default: 32,8)")
    named.add_argument("--stride", type=int, help="its leading dimension (default: packed)")
    named.add_argument("--banks", action="store_true", help="also report its bank conflicts")
    view = parser.group("table and banks")
    view.add_argument(
        "--output-shape",
        type=numbers,
        metavar="WIDTH[,ROWS]",
        help="offsets on a line, and lines in a block (default: 16,8)",
    )
    view.add_argument("--vectorize", type=int, metavar="ELEMENTS", help="taken in one access")
    view.add_argument("--dtype", metavar="TYPE", help="element type, for the banks (default: f16)")


def _show(args: Args) -> None:
    from .._viz.draw import check_destination
    from .._viz.tile_map import MEANINGS, tile_map_of

    if args.output:
        check_outputs([args.output], input_files(args))
        check_destination(args.output)
    else:
        warn_unused(args, "wave", because="without -o: only a picture marks a wave's panels")
    plans = [schedule_of(args, name) for name in args.functors or [""]]
    if args.output:
        cs.draw(plans, args.output, **given(args, "wave"))
    if args.json:
        marks = {int(mark): meaning for mark, meaning in MEANINGS.items()}
        grids = ("start", "wave", "marks")
        print_json(
            [
                {"functor": plan.functor.name, "mark_meanings": marks}
                | {name: getattr(tile_map, name).tolist() for name in grids}
                for plan, tile_map in zip(plans, map(tile_map_of, plans), strict=True)
            ]
        )
    elif not args.output:
        write("\n\n".join(map(_in_terminal, plans)) + "\n")


def _in_terminal(plan: cs.Schedule) -> str:
    colour = is_terminal() and not os.environ.get("NO_COLOR")
    grid = cs.draw_text(plan, width=shutil.get_terminal_size().columns, colour=colour, legend=True)
    lines = [printable_lines(plan.summary()), "", grid]
    with contextlib.suppress(cs.SwizzleError):
        lines.append(f"Predicted DRAM reads: {cs.estimate(plan).dram_read_bytes / 1e6:,.1f} MB.")
    return "\n".join(lines)


def _layout(args: Args) -> None:
    from .._layouts.notation import is_notation
    from .._viz.draw import check_destination, save

    if args.output:
        check_destination(args.output, takes_page=False)
    is_cute = is_notation(args.name)
    if args.output or args.json:
        warn_unused(args, "output_shape", because="with -o or --json, which print no table")
    elif not (is_cute or args.banks):
        warn_unused(args, "dtype", because="on a named layout without --banks")
    layout = cs.layout(args.name, args.extent, args.stride)
    conflicts = layout.bank_conflicts(args.dtype, args.vectorize)
    if args.output:
        optional_module("matplotlib", "draw")
        from .._viz.plots.figures import layout_figure

        save(layout_figure(layout, conflicts), args.output)
    if args.json:
        facts = {"layout": layout.name, "capacity": layout.capacity, "banks": asdict(conflicts)}
        print_json(facts | {"offsets": layout.offsets.tolist()})
        return
    if not args.output:
        by_coordinate = is_cute and args.output_shape is None
        shape = given(args, "output_shape", "vectorize")
        write(layout.offset_table() if by_coordinate else layout.memory_table(**shape))
    if is_cute or args.banks:
        say(conflicts)
