"""emit."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import cutlass_swizzle as cs

from .._base.errors import InputError, choose
from .._base.files import write_text
from .._emit.targets import targets
from .._expr.languages import CPP
from .._families.discovery import families
from .arguments import Args, add_functor, check_files, command
from .output import print_json, write

_CPP_SUFFIXES = (".h", ".hpp", ".cuh", ".cu", ".cpp")


def add_commands(commands: Any) -> None:
    parser = command(commands, "emit", _emit, "write a functor as C++, Triton or CuTe DSL source")
    add_functor(parser)
    target = parser.add_mutually_exclusive_group()
    target.add_argument(
        "target",
        nargs="?",
        default=argparse.SUPPRESS,
        metavar="TARGET",
        help=f"{', '.join(targets())} (default: triton for a .py file, else the first that fits)",
    )
    target.add_argument("--target", help="the same, as a flag")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write it to this file")


def _target(args: Args, functor: cs.Functor) -> str:
    suffix = args.output.suffix.lower() if args.output else ""
    if args.target is None:
        fitting = (family for family in families().values() if family.name in functor.kernels)
        target = (
            "triton" if suffix == ".py" else next(fitting, next(iter(families().values()))).target
        )
    else:
        target = choose("target", args.target, targets())
    is_cpp = targets()[target].language is CPP
    if suffix in ((".py",) if is_cpp else _CPP_SUFFIXES):
        raise InputError(
            f"The target {target} is {'C++' if is_cpp else 'Python'}, and {args.output} ends in "
            f"{suffix}. Rename the file, or use a target such as {'triton' if is_cpp else 'cpp'}."
        )
    return target


def _emit(args: Args) -> None:
    functor = cs.get_functor(args.functor)
    check_files(args, args.output)
    target = _target(args, functor)
    source = cs.emit(functor, target)
    if args.output:
        write_text(args.output, source)
    if args.json:
        print_json({"functor": functor.name, "target": target, "source": source})
    elif not args.output:
        write(source)
