"""What every command is built from: its parser, types of argument, and checks."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .._base.errors import InputError
from .._base.files import check_outputs
from .synopses import examples_of, usage_of

Args = argparse.Namespace
FUNCTOR_HELP = "a name from `list`, a Triton kernel.py, or orders.py:function"
SHAPES_HELP = "a table of shapes, a tool's log, or a model's config.json"
_NUMBER_COUNTS = {"--tile": 3, "--cluster": 2}
FLAG: dict[str, Any] = {"action": "store_const", "const": True}  # None unless it is given


class Parser(argparse.ArgumentParser):
    def group(self, title: str) -> Any:
        """That section of --help, which is made when it is first asked for."""
        made = (group for group in self._action_groups if group.title == title)
        return next(made, None) or self.add_argument_group(title)


def join_spaced_numbers(argv: Sequence[str]) -> list[str]:
    """Lets `--tile 128 128 32` mean `--tile 128x128x32`, without swallowing M N K after it."""
    words = list(argv)
    for at in reversed(range(len(words))):
        count = _NUMBER_COUNTS.get(words[at], 0)
        following = words[at + 1 : at + 1 + count]
        if count and len(following) == count and all(word.isdigit() for word in following):
            words[at + 1 : at + 1 + count] = ["x".join(following)]
    return words


def numbers(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in re.split(r"[xX,]", text))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not whole numbers joined by x or ,"
        ) from None


def size(text: str) -> int | list[int]:
    """One number, or one for each group. A comma at the end makes a list of one."""
    try:
        sizes = [int(part) for part in text.strip("[]() ").removesuffix(",").split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r:.60} is neither a whole number nor a list such as 512,0,96"
        ) from None
    if re.fullmatch(r"\d{1,3}(,\d{3})*(,0\d\d)(,\d{3})*", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} looks like one number, but commas separate groups. "
            f"Write {text.replace(',', '')}"
        )
    return sizes if "," in text else sizes[0]


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def command(commands: Any, name: str, run: Callable[[Args], int | None], summary: str) -> Parser:
    parser: Parser = commands.add_parser(
        name,
        usage=usage_of(name),
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=examples_of(name),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=run, summary=summary)
    return parser


def add_functor(parser: Parser) -> None:
    parser.add_argument("functor", metavar="FUNCTOR", help=FUNCTOR_HELP)


def given(args: Args, *fields: str) -> dict[str, Any]:
    return {name: value for name in fields if (value := getattr(args, name, None)) is not None}


def refuse_unused(args: Args, *fields: str, because: str) -> None:
    """For flags that were given, and that this use of the command would not read."""
    for name in given(args, *fields):
        raise InputError(f"--{name.replace('_', '-')} has no effect {because}. Leave it out.")


def check_files(args: Args, *outputs: Path | None) -> None:
    """Refuses, before the work starts, an output that is unwritable or that is an input."""
    from .._hardware.devices import device_file
    from .._workloads.shape_file import workload_files

    named = [*given(args, "read", "among", "configs").values(), *getattr(args, "results", ())]
    inputs = [path for path in named if isinstance(path, Path)]
    if shapes := getattr(args, "shapes", None):
        inputs += workload_files(shapes)
    # Plugins, and the helpers that an order's file imports, are inputs too.
    modules = [getattr(module, "__file__", None) for module in list(sys.modules.values())]
    check_outputs(outputs, [*inputs, device_file(getattr(args, "device", None)), *modules])
