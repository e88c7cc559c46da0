"""The `cutlass-swizzle` command."""

from __future__ import annotations

import argparse
import functools
import os
import sys
import warnings
from collections.abc import Sequence

from .._base.errors import InputError, InputWarning, MissingToolError, SwizzleError
from .._base.files import protecting_inputs
from .._base.terminal import printable
from . import (
    checking,
    choose,
    dispatch,
    emit,
    functors,
    layout,
    profile,
    recommend,
    schedules,
    show,
    workloads,
)
from .arguments import Args, Parser, given, join_spaced_numbers
from .functor_files import load_functor_files
from .output import complain, reserved_stdout
from .synopses import PROGRAM, overview

_MODULES = (
    *(choose, recommend, dispatch, workloads, profile, checking),
    *(schedules, show, layout, functors, emit),
)


def _parser() -> Parser:
    parser = Parser(
        prog=PROGRAM,
        usage=f"{PROGRAM} COMMAND [options]",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(
        prog=PROGRAM, required=True, metavar="COMMAND", help=argparse.SUPPRESS
    )
    for module in _MODULES:
        module.add_commands(commands)
    summaries = {name: each.get_default("summary") for name, each in commands.choices.items()}
    parser.description = overview(summaries)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    words = join_spaced_numbers(sys.argv[1:] if argv is None else argv)
    if not words:
        parser.exit(2, parser.format_help())
    args, left_over = parser.parse_known_args(words)
    if left_over:
        hint = " (a shape is three numbers, M N K)" if left_over[0].isdigit() else ""
        parser.error(f"unrecognized arguments: {printable(' '.join(left_over))}{hint}")
    try:
        return _run(args)
    except BrokenPipeError:  # the reader left, as `head` does
        _drop_unwritten_output()
        return 141
    except (SwizzleError, OSError, InputWarning) as error:
        complain("error", error)
        _drop_unwritten_output()
        return 3 if isinstance(error, MissingToolError) else 2
    except MemoryError:
        complain("error", "Memory ran out. Try a smaller problem, or allow the process more.")
        return 2
    except KeyboardInterrupt:
        return 130


def _run(args: Args) -> int:
    if not given(args, "shapes") and given(args, "tp", "ep", "tokens"):
        raise InputError("--tp and --tokens are for a model's config.json, so they need --shapes.")
    if sys.stdout is None and not given(args, "output", "csv"):
        raise InputError("Standard output is closed, so the answer has nowhere to go.")
    complain_once = functools.cache(complain)  # each shape of a workload may draw the same warning
    with warnings.catch_warnings(), reserved_stdout(), protecting_inputs():
        warnings.showwarning = lambda message, *_, **__: complain_once("warning", str(message))
        load_functor_files(args)
        return int(args.run(args) or 0)


def _drop_unwritten_output() -> None:
    """If stdout is what failed, Python would complain again when it flushes at exit."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
