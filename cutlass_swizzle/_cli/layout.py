"""layout."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import cutlass_swizzle as cs

from .._base.errors import optional_module
from .arguments import (
    Args,
    command,
    given,
    numbers,
    refuse_unused,
)
from .output import print_json, say, write


def add_commands(commands: Any) -> None:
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


def _layout(args: Args) -> None:
    from .._layouts.notation import is_notation
    from .._viz.draw import check_destination, save

    if args.output:
        check_destination(args.output, takes_page=False)
    is_cute = is_notation(args.name)
    if args.output or args.json:
        refuse_unused(args, "output_shape", because="with -o or --json, which print no table")
    elif not (is_cute or args.banks):
        refuse_unused(args, "dtype", because="on a named layout without --banks")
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
