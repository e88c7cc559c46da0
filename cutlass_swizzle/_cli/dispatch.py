"""dispatch."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import cutlass_swizzle as cs

from .._base.files import write_files
from .arguments import (
    SHAPES_HELP,
    Args,
    check_files,
    command,
    given,
    refuse_unused,
)
from .output import print_json, say
from .problem_flags import (
    OPERAND_FLAGS,
    add_operands,
    add_serving,
    shapes_of,
)

_PLANNING = ("budget", "device", "kernel")


def add_commands(commands: Any) -> None:
    summary = "pick a few kernels for a workload, and a table by M"
    parser = command(commands, "dispatch", _dispatch, summary)
    source = parser.group("workload").add_mutually_exclusive_group(required=True)
    source.add_argument("--shapes", type=Path, metavar="FILE", help=SHAPES_HELP)
    source.add_argument("--read", type=Path, metavar="FILE", help="a table that was saved as JSON")
    add_serving(parser, "workload")
    add_operands(parser, "operands, for shapes that do not give them")
    search = parser.group("search")
    search.add_argument("--budget", type=int, metavar="N", help="the most kernels (default: 8)")
    search.add_argument(
        "--kernel",
        metavar="FAMILY",
        help="sm90, sm100, sm120 or gemm_universal (default: the device's own)",
    )
    parser.add_argument("--device", help="a preset or a device file (default: H100)")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        metavar="FILE",
        help="write the table: .json, .py or .h; may be repeated",
    )


def _dispatch(args: Args) -> None:
    from .._dispatch.table import check_suffix

    outputs = args.output or []
    check_files(args, *outputs)
    for path in outputs:
        check_suffix(path)
    if args.read:
        refuse_unused(args, *_PLANNING, "tp", "ep", "tokens", *OPERAND_FLAGS, because="with --read")
        table = cs.DispatchTable.read(args.read)
    else:
        shapes = shapes_of(args)
        table = cs.dispatch_table(shapes, **given(args, *_PLANNING))
    write_files({path: table._text_for(path) for path in outputs})
    if args.json:
        print_json(table.model_dump())
    else:
        say(table)
