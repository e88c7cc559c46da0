"""The flags that describe a problem or a workload, and the problems that they give."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import cutlass_swizzle as cs

from .._base.errors import InputError
from .arguments import FLAG, SHAPES_HELP, Args, Parser, given, numbers, size

SERVING_FLAGS = ("tp", "ep", "tokens")
_WORKLOAD = "a workload, in place of M N K"
_CONV_FIELDS = {7: "nhwckrs", 9: "ndhwcktrs"}
_TYPE = {"metavar": "TYPE"}
_COUNT = {"metavar": "N", "type": int}
# Each sets the problem's field of the same name, but for the shorthands layout and alignment.
OPERAND_FLAGS: dict[str, dict[str, Any]] = {
    "dtype": _TYPE | {"help": "element type, such as bf16, e4m3 or nvfp4 (default: f16)"},
    **{f"dtype_{x}": _TYPE | {"help": f"the type of {x.upper()} alone"} for x in "abc"},
    "layout": {
        "metavar": "ABC",
        "help": "a letter for each matrix: r or t for row-major, c or n for column-major "
        "(default: rcr)",
    },
    "scaling": {"metavar": "KIND", "help": "tensor, row, block, mxfp8, mxfp4 or nvfp4"},
    "fast_accum": FLAG | {"help": "allow FP8's faster, less accurate accumulation"},
    "bias": FLAG | {"help": "add a value to each column"},
    "activation": {"metavar": "NAME", "help": "relu, gelu, gelu_tanh, silu, swiglu or geglu"},
    "residual": FLAG | {"help": "add a source C, as BLAS does if beta != 0"},
    "alignment": _COUNT | {"help": "in elements (default: what the sizes allow)"},
    **{f"alignment_{x}": _COUNT | {"help": f"the alignment of {x.upper()} alone"} for x in "abc"},
}


def add_operands(parser: Parser, title: str = "operands") -> None:
    for name, options in OPERAND_FLAGS.items():
        parser.group(title).add_argument(f"--{name.replace('_', '-')}", **options)


def add_shape(parser: Parser) -> None:
    group = parser.group("problem")
    # Three optional positionals would be matched, empty, before any option that precedes them.
    shape = group.add_argument(
        "shape",
        nargs=3,
        type=size,
        metavar="M N K",
        help="the size; a grouped GEMM has lists: 512,0,96 4096 7168",
    )
    shape.required = False
    group.add_argument("--batch", type=int, metavar="N", help="how many such GEMMs (default: 1)")
    add_operands(parser)


def add_conv(parser: Parser) -> None:
    conv = parser.group("a convolution, in place of M N K")
    conv.add_argument("--conv", type=numbers, metavar="N,H,W,C,K,R,S", help="or N,D,H,W,C,K,T,R,S")
    conv.add_argument("--operator", help="fprop, dgrad or wgrad (default: fprop)")
    for name, default in (("--stride", 1), ("--padding", 0), ("--dilation", 1)):
        conv.add_argument(
            name, type=numbers, metavar="H,W", help=f"or one for all axes (default: {default})"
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
        "--ep",
        type=int,
        nargs="?",
        const=True,
        metavar="N",
        help="divide the experts among N of those ranks, or among all",
    )
    group.add_argument(
        "--tokens",
        type=size,
        metavar="M,...",
        help="a model's values of M (default: 1,16,256,4096)",
    )


def problem_fields(args: Args) -> dict[str, Any]:
    """All but the size."""
    fields = given(args, "batch", "operator", *OPERAND_FLAGS)
    for name, value in given(args, "stride", "padding", "dilation").items():
        fields[name] = value[0] if len(value) == 1 else value
    if (alignment := fields.pop("alignment", None)) is not None:
        fields = {f"alignment_{name}": alignment for name in "abc"} | fields
    if (letters := fields.pop("layout", None)) is not None:
        if not re.fullmatch("[rtcn]{3}", letters.lower()):
            raise InputError(
                f"--layout {letters!r:.20} must be three letters from r, t, c and n, such as rcr."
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


def shapes_of(args: Args) -> list[cs.Shape]:
    from .._workloads.shape_file import read_workload

    if given(args, "shape", "conv"):
        raise InputError("Give either one problem or --shapes, not both.")
    return read_workload(args.shapes, problem_fields(args), **given(args, *SERVING_FLAGS))
