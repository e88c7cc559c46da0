"""The arguments that several commands share."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cutlass_swizzle as cs

from .._base.errors import InputError, warn
from .._families.kernels import FAMILIES, KERNELS, kernel_family
from .parser import Parser
from .synopses import examples_of, usage_of

Args = argparse.Namespace
FUNCTOR_HELP = "a name from `list`, a Triton kernel.py, or orders.py:function"
SHAPES_HELP = "a table of shapes, a tool's log, or a model's config.json"
_WORKLOAD = "a workload, in place of M N K"
_NUMBER_COUNTS = {"--tile": 3, "--cluster": 2}
_LAUNCH_OPTIONS = (
    "tile",
    "device",
    "kernel",
    "cluster",
    "split_k",
    "occupancy",
    "max_active_clusters",
    "avail_sms",
    "epilogue_fragments",
    "persistent",
    "cutlass",
    "host_shapes",
    "threadblock_count",
    "decomposition",
    "mainloop",
    "two_sm",
    "per_expert",
)
_CONV_FIELDS = {7: "nhwckrs", 9: "ndhwcktrs"}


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
            f"{text!r} looks like one number, but commas part groups. Write {text.replace(',', '')}"
        )
    return sizes if "," in text else sizes[0]


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def command(commands: Any, name: str, run: Callable[[Args], int | None], summary: str) -> Parser:
    parser: Parser = commands.add_parser(
        name,
        help=summary,
        usage=usage_of(name),
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=examples_of(name),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=run)
    return parser


def add_functor(parser: Parser) -> None:
    parser.add_argument("functor", metavar="FUNCTOR", help=FUNCTOR_HELP)


def add_shape(parser: Parser) -> None:
    group = parser.group("problem")
    # Three optional positionals would be matched, empty, before any option that precedes them.
    shape = group.add_argument(
        "shape",
        nargs=3,
        type=size,
        metavar="M N K",
        help="the size; if grouped, lists: 512,0,96 4096 7168",
    )
    shape.required = False
    group.add_argument("--batch", type=int, metavar="N", help="how many such GEMMs (default: 1)")
    group.add_argument(
        "--dtype", metavar="TYPE", help="element type, such as bf16 or e4m3 (default: f16)"
    )
    group.add_argument("--dtype-c", metavar="TYPE", help="element type of C, if it differs")
    group.add_argument(
        "--layout",
        metavar="ABC",
        help="a letter for each matrix: r or t for row-major, c or n for column-major "
        "(default: rcr)",
    )


def add_workload(parser: Parser) -> None:
    parser.group(_WORKLOAD).add_argument("--shapes", type=Path, metavar="FILE", help=SHAPES_HELP)
    add_serving(parser, _WORKLOAD)


def add_serving(parser: Parser, title: str) -> None:
    group = parser.group(title)
    group.add_argument(
        "--tp", type=int, metavar="N", help="a model's tensor-parallel ranks (default: 1)"
    )
    group.add_argument(
        "--tokens",
        type=size,
        metavar="M,...",
        help="a model's values of M (default: 1,16,256,4096)",
    )


def add_kernel(parser: Parser, families: str) -> Any:
    group = parser.group("kernel")
    group.add_argument("--kernel", metavar="FAMILY", help=families)
    group.add_argument(
        "--tile",
        type=numbers,
        metavar="MxNxK",
        help="one block's (default: 128x128x32 in 2.x kernels, else 128x128x64)",
    )
    group.add_argument(
        "--cluster", type=numbers, metavar="MxN", help="blocks along M and N (default: 1x1)"
    )
    group.add_argument("--split-k", type=int, metavar="SLICES", help="cut K (default: 1)")
    group.add_argument(
        "--persistent",
        action="store_const",
        const=True,
        help="in triton, each program loops over tiles",
    )
    return group


def add_problem_and_launch(parser: Parser) -> None:
    parser.set_defaults(takes_tables=True)
    parser.add_argument(
        "--device",
        help="a preset or a device file (default: H100, or a Blackwell card for its kernels)",
    )
    add_shape(parser)
    kernel = add_kernel(parser, f"{', '.join(KERNELS)} (default: the first that fits)")
    kernel.add_argument(
        "--occupancy", type=int, metavar="BLOCKS", help="blocks on one SM (default: by the tile)"
    )
    kernel.add_argument(
        "--max-active-clusters", type=int, metavar="N", help="as in 3.x's KernelHardwareInfo"
    )
    kernel.add_argument(
        "--avail-sms", type=int, metavar="N", help="SMs that StreamK may fill (default: all)"
    )
    kernel.add_argument(
        "--epilogue-fragments", type=int, metavar="N", help="StreamK's reduction blocks for a tile"
    )
    add_scheduler(parser)
    conv = parser.group("a convolution, in place of M N K")
    conv.add_argument("--conv", type=numbers, metavar="N,H,W,C,K,R,S", help="or N,D,H,W,C,K,T,R,S")
    conv.add_argument("--operator", help="fprop, dgrad or wgrad (default: fprop)")
    for name, default in (("--stride", 1), ("--padding", 0), ("--dilation", 1)):
        conv.add_argument(
            name, type=numbers, metavar="H,W", help=f"or one for all axes (default: {default})"
        )


def add_scheduler(parser: Parser) -> None:
    group = parser.group("scheduler")
    group.add_argument("--cutlass", metavar="VERSION", help="4.2 or 4.7 (default: 4.7)")
    group.add_argument(
        "--decomposition",
        metavar="MODE",
        help="Hopper's Stream-K scheduler: heuristic, data_parallel, split_k or stream_k",
    )
    group.add_argument("--mainloop", help="cooperative or pingpong (default: by the tile)")
    group.add_argument(
        "--two-sm", action="store_const", const=True, help="in sm100, two blocks share one MMA"
    )
    group.add_argument(
        "--host-shapes",
        action=argparse.BooleanOptionalAction,
        help="whether a grouped launch is given its shapes on the host too (default: it is)",
    )
    group.add_argument("--threadblock-count", type=int, metavar="N", help="gemm_grouped's grid")
    group.add_argument(
        "--per-expert",
        action=argparse.BooleanOptionalAction,
        help="in Triton's MoE launch, whether the order starts anew with each expert",
    )


def given(args: Args, *fields: str) -> dict[str, Any]:
    return {name: value for name in fields if (value := getattr(args, name, None)) is not None}


def warn_unused(args: Args, *fields: str, because: str) -> None:
    """For flags that were given, and that this use of the command does not read."""
    for name in given(args, *fields):
        warn(f"--{name.replace('_', '-')} has no effect {because}.")


def input_files(args: Args) -> list[Path]:
    """The files that a command reads, which no output may replace."""
    from .._hardware.devices import device_file
    from .._workloads.shape_file import file_of_shapes

    paths = [*given(args, "read").values(), *getattr(args, "results", ()), *args.functor_files]
    if shapes := getattr(args, "shapes", None):
        paths.append(file_of_shapes(shapes))
    if path := device_file(getattr(args, "device", None)):
        paths.append(path)
    return paths


def launch_options(args: Args) -> dict[str, Any]:
    return given(args, *_LAUNCH_OPTIONS)


def problem_fields(args: Args) -> dict[str, Any]:
    """All but the size."""
    fields = given(args, "batch", "dtype", "dtype_c", "operator")
    for name, value in given(args, "stride", "padding", "dilation").items():
        fields[name] = value[0] if len(value) == 1 else value
    if (letters := getattr(args, "layout", None)) is not None:
        if not re.fullmatch("[rtcn]{3}", letters.lower()):
            raise InputError(
                f"--layout {letters!r:.20} must be three letters from r, t, c and n, as rcr."
            )
        for name, letter in zip("abc", letters.lower(), strict=True):
            fields[f"layout_{name}"] = "row" if letter in "rt" else "column"
    return fields


def problem_of(args: Args) -> cs.GemmProblem | cs.GroupedProblem | cs.ConvProblem:
    conv = getattr(args, "conv", None)
    if (args.shape is None) == (conv is None):
        raise InputError("Give one problem, such as the shape M N K: 4096 4096 4096.")
    if conv is None:
        fields = dict(zip("mnk", args.shape, strict=True)) | problem_fields(args)
        is_grouped = any(isinstance(side, list) for side in args.shape)
        if is_grouped and "batch" in fields:
            raise InputError("A grouped shape has no --batch. Repeat its groups in the lists.")
        return cs.GroupedProblem(**fields) if is_grouped else cs.GemmProblem(**fields)
    if len(conv) not in _CONV_FIELDS:
        raise InputError("--conv takes N,H,W,C,K,R,S, or N,D,H,W,C,K,T,R,S in 3D.")
    sizes = dict(zip(_CONV_FIELDS[len(conv)], conv, strict=True))
    return cs.ConvProblem(**sizes, **problem_fields(args))


def schedule_of(args: Args, functor: str) -> cs.Schedule:
    return cs.schedule(functor, problem_of(args), **launch_options(args))


def shape_file(args: Args, *, keep_groups: bool | None = None) -> Any:
    """Grouped GEMMs stay grouped if --kernel names a family that runs them, else are batches."""
    from .._workloads.shape_file import ShapeFile

    if args.shape is not None or getattr(args, "conv", None):
        raise InputError("Give either one problem or --shapes, not both.")
    if keep_groups is None:
        keep_groups = bool(args.kernel) and FAMILIES[kernel_family(args.kernel)].runs(grouped=True)
    serving = given(args, "tp", "tokens")
    return ShapeFile(args.shapes, problem_fields(args), keep_groups=keep_groups, **serving)
