"""shapes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .arguments import SHAPES_HELP, Args, add_serving, command, given
from .output import print_csv, print_json


def add_commands(commands: Any) -> None:
    parser = command(commands, "shapes", _shapes, "print a workload or a model as one clean CSV")
    parser.add_argument("shapes", type=Path, metavar="FILE", help=SHAPES_HELP)
    parser.add_argument(
        "--dtype", metavar="TYPE", help="for shapes that name none, or in place of a model's own"
    )
    add_serving(parser, "for a model's config.json")


def _shapes(args: Args) -> None:
    from .._workloads.canonical_csv import HEADINGS, table_rows
    from .._workloads.shape_file import ShapeFile

    rows = table_rows(ShapeFile(args.shapes, given(args, "dtype"), **given(args, "tp", "tokens")))
    if args.json:
        print_json([dict(zip(HEADINGS, row, strict=True)) for row in rows])
    else:
        print_csv(HEADINGS, rows)
