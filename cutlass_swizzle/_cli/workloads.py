"""shapes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .arguments import (
    SHAPES_HELP,
    Args,
    command,
)
from .output import print_csv, print_json
from .problem_flags import (
    add_operands,
    add_serving,
    shapes_of,
)


def add_commands(commands: Any) -> None:
    parser = command(commands, "shapes", _shapes, "print a workload or a model as one clean CSV")
    parser.add_argument("shapes", type=Path, metavar="FILE", help=SHAPES_HELP)
    add_serving(parser, "for a model's config.json")
    add_operands(parser, "operands, for shapes that do not give them")


def _shapes(args: Args) -> None:
    from .._workloads.canonical_csv import HEADINGS, table_rows

    rows = table_rows(shapes_of(args))
    if args.json:
        print_json([dict(zip(HEADINGS, row, strict=True)) for row in rows])
    else:
        print_csv(HEADINGS, rows)
