"""profile and calibrate."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import cutlass_swizzle as cs

from .._base.errors import InputError
from .._base.files import write_text
from .._families.discovery import families
from .arguments import (
    FLAG,
    Args,
    check_files,
    command,
    given,
    names,
    refuse_unused,
)
from .kernel_flags import add_kernel
from .output import csv_rows, print_json, say, write
from .problem_flags import (
    OPERAND_FLAGS,
    add_shape,
    add_workload,
    problem_of,
    shapes_of,
)
from .profile_report import COLUMNS, SWITCHES, print_records, rows_of

if TYPE_CHECKING:
    from .._profiler.records import Record

_RESULTS = Path("profile.jsonl")
_PROBLEM = ("shapes", "batch", *OPERAND_FLAGS)
_KERNEL = ("kernel", "tile", "cluster", "split_k", "pingpong", "persistent")
_DETAILS = ("decomposition", "stages", "warps", *SWITCHES)
_TIMING = ("burst", "sustained", "seconds", "no_dram", "output")
_BUILDING = ("cache", "build_only", "arch", "sweep")
_NOT_MATMUL = ("among", "configs", *_KERNEL, *_DETAILS, "build_only", "arch", "sweep", "read")


def add_commands(commands: Any) -> None:
    parser = command(commands, "profile", _profile, "build GEMM kernels, and time them on the GPU")
    add_shape(parser)
    add_workload(parser)
    what = parser.group("what to measure")
    what.add_argument(
        "--among",
        type=names,
        metavar="A,B,...",
        help="functors, and cuBLAS if wanted (default: all functors that fit)",
    )
    what.add_argument(
        "--matmul", **FLAG, help="cs.matmul's kernels beside PyTorch (the default for a model)"
    )
    what.add_argument("--configs", type=Path, metavar="FILE", help="whole kernels, as JSON")
    what.add_argument("--sweep", **FLAG, help="the built-in shapes and kernels, for calibrate")
    gemms = [name for name, family in families().items() if family.problem == "gemm"]
    kernel = add_kernel(parser, f"{', '.join(gemms)} (default: gemm_universal)")
    kernel.add_argument("--pingpong", **FLAG, help="the ping-pong main loop of sm90 and sm120")
    kernel.add_argument("--decomposition", metavar="MODE", help="the mode of 3.x's Stream-K")
    kernel.add_argument("--stages", type=int, metavar="N", help="pipeline stages")
    kernel.add_argument("--warps", type=int, metavar="N", help="warps, in triton and 2.x kernels")
    kernel.add_argument("--swap-ab", **FLAG, help="compute the transposed product")
    kernel.add_argument("--extended-mma", **FLAG, help="for sm90 tiles such as 128x208")
    kernel.add_argument("--parallel-split-k", **FLAG, help="in sm90, add the slices side by side")
    kernel.add_argument("--two-sm", **FLAG, help="in sm100, two CTAs share one MMA")
    timing = parser.group("timing")
    timing.add_argument("--burst", **FLAG, help="single cold launches, not a CUDA graph of them")
    timing.add_argument("--sustained", **FLAG, help="long runs on the same operands")
    timing.add_argument("--seconds", type=float, help="for each kernel and shape (default: 0.2)")
    timing.add_argument("--no-dram", **FLAG, help="do not count DRAM reads with Nsight Compute")
    building = parser.group("building")
    building.add_argument("--build-only", **FLAG, help="only compile; needs no GPU")
    building.add_argument("--arch", type=int, help="what --build-only compiles for (default: 90)")
    building.add_argument(
        "--cache",
        type=Path,
        metavar="FOLDER",
        help="where built kernels are kept (default: ~/.cache/cutlass_swizzle)",
    )
    results = parser.group("results")
    results.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=f"append to this file, and resume from it (default: {_RESULTS})",
    )
    results.add_argument("--csv", type=Path, metavar="FILE", help="also write the table as CSV")
    results.add_argument(
        "--picture", type=Path, metavar="FILE", help=f"of --matmul (default: {_RESULTS}.png)"
    )
    results.add_argument("--read", type=Path, metavar="FILE", help="only report an earlier run")

    parser = command(commands, "calibrate", _calibrate, "fit the model to what profile measured")
    parser.add_argument(
        "results", type=Path, nargs="+", metavar="RESULTS", help="what profile wrote, on one card"
    )
    parser.add_argument(
        "--device",
        help="a preset or a file with the published figures (default: the measured card's preset)",
    )
    parser.add_argument(
        "--mode", choices=("graph", "burst"), help="the timings to fit to, if the results hold both"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DEVICE.json",
        help="the file to write, for other commands' --device",
    )


def _profile(args: Args) -> int:
    if args.matmul or _is_bare_model(args):
        from .profile_layers import profile_layers

        refuse_unused(args, *_NOT_MATMUL, because="with --matmul")
        return profile_layers(args, args.output or _RESULTS)
    refuse_unused(args, "picture", because="without --matmul")
    is_building = args.build_only and not args.read
    results = None if args.read or args.build_only else args.output or _RESULTS
    table_file = None if is_building else args.csv
    check_files(args, table_file, results)
    records = _read(args) if args.read else _measure(args, results)
    rows = list(rows_of(records))
    with csv_rows(table_file, COLUMNS) as write_row:
        for row in rows:
            write_row([row[name] for name in COLUMNS])
    if args.json:
        print_json(rows)
    elif is_building:
        say("The kernels are built.")
    elif args.sweep and not args.read:
        print_records(records, failures_only=True)
        say(f"{len(rows):,} results are in {results}. Next: calibrate {results} -o DEVICE.json")
    elif rows:
        print_records(records)
    else:
        say(f"{args.read} holds no timing.")
    return int(any(row["failure"] for row in rows))


def _is_bare_model(args: Args) -> bool:
    from .._workloads.shape_file import holds_model

    return bool(args.shapes) and not given(args, *_NOT_MATMUL) and holds_model(args.shapes)


def _read(args: Args) -> list[Record]:
    unused = ("among", "configs", *_PROBLEM, *_KERNEL, *_DETAILS, *_TIMING, *_BUILDING)
    refuse_unused(args, *unused, because="with --read, which reports the whole file")
    if args.shape:
        raise InputError("M N K has no effect with --read, which reports the whole file.")
    return cs.read_profile(args.read)


def _measure(args: Args, results: Path | None) -> list[Record]:
    from .._profiler.profile import runnable_problems

    if args.build_only:
        refuse_unused(args, *_TIMING, "csv", because="with --build-only")
    options = given(args, "burst", "sustained", "seconds", *_BUILDING)
    options |= {"dram": not args.no_dram, "output": results}
    if args.sweep:
        if args.shape or given(args, "among", "configs", *_PROBLEM, *_KERNEL, *_DETAILS):
            raise InputError("--sweep has its own shapes and kernels. Give no others with it.")
        return cs.profile(**options)
    among, kernel = _among(args)
    problems = (
        runnable_problems(shapes_of(args), among, kernel) if args.shapes else [problem_of(args)]
    )
    return cs.profile(problems, among, **kernel, **options)


def _among(args: Args) -> tuple[list[Any] | None, dict[str, Any]]:
    """What `profile` takes as `among`, and the options of the kernel for its bare functors."""
    from .._profiler.config_files import read_configs
    from .._profiler.profile import in_kernel

    among, kernel = args.among, given(args, *_KERNEL)
    for each in among or ():
        if isinstance(each, cs.Functor):  # from a file; a Config holds only its name
            cs.register(each, replace=True)
    if details := given(args, *_DETAILS):
        among, kernel = in_kernel(among, kernel, details), {}
    if args.configs:
        among = [*read_configs(args.configs), *(among or ())]
    return among, kernel


def _calibrate(args: Args) -> None:
    check_files(args, args.output)
    records = [record for path in args.results for record in cs.read_profile(path)]
    records = [each for each in records if not args.mode or each.mode in (args.mode, "dram")]
    device = cs.calibrate(records, args.device)
    text = device.model_dump_json(indent=2, exclude_none=True) + "\n"
    write_text(args.output, text)
    if args.json:
        write(text)
    else:
        say(f"{device.sources['calibration']}\nUse it with --device {args.output}")
