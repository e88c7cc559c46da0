"""The overview that --help prints, and each subcommand's usage and examples."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from typing import NamedTuple

PROGRAM = "cutlass-swizzle"
JOBS = {
    "choose a kernel (no GPU needed)": ("choose", "recommend", "dispatch", "shapes"),
    "run on a GPU": ("profile", "calibrate"),
    "check for faults": ("check", "verify"),
    "look at a schedule": ("show", "map", "layout"),
    "extend with tile orders": ("list", "emit", "plugins"),
}


class Synopsis(NamedTuple):
    forms: list[str]  # argparse's own usage lists every flag, which buries an error under it
    examples: list[str]


SYNOPSES = {
    "choose": Synopsis(
        ["M N K", "--shapes FILE"],
        [
            "4096 14336 4096 --dtype bf16 --device H200",
            "300 4096 14336 --dtype e4m3 --fast-accum --explain",
            "512 4096 4096 --kernel triton -o picks.html",
            "--shapes config.json --tp 2 --csv picks.csv",
        ],
    ),
    "recommend": Synopsis(
        ["M N K", "--shapes FILE"],
        [
            "8192 8192 8192 --tile 128x256x64 --cluster 2x1",
            "--shapes config.json --among Identity8,StreamK",
        ],
    ),
    "dispatch": Synopsis(
        ["--shapes FILE", "--read FILE"],
        [
            "--shapes config.json --tokens 1,64 -o table.json",
            "--read table.json -o table.h",
        ],
    ),
    "shapes": Synopsis(["FILE"], ["config.json --tp 2 --tokens 1,512"]),
    "list": Synopsis(["[FUNCTOR]"], ["--kernel sm90", "StreamK"]),
    "plugins": Synopsis([""], ["--json"]),
    "emit": Synopsis(
        ["FUNCTOR [TARGET]"], ["GroupedM8 cutlass3 -o GroupedM8.h", "GroupedM8 triton"]
    ),
    "map": Synopsis(
        ["FUNCTOR M N K"],
        ["Identity4 384 768 512", "StreamK 1024 2304 8192 --blocks-for 0,1"],
    ),
    "verify": Synopsis(
        ["FUNCTOR M N K"],
        [
            "StreamK 300 500 3000 --execute",
            "Sm90AlongM1 512,0,96 4096 7168 --cluster 2x1",
        ],
    ),
    "check": Synopsis(["FILE[:FUNCTION]..."], ["kernel.py", "kernel.py:matmul --set GROUP_M=8"]),
    "show": Synopsis(
        ["FUNCTOR[,FUNCTOR...] M N K"],
        ["Identity4 384 768 512", "Identity1,Identity8 8192 8192 2048 -o page.html"],
    ),
    "layout": Synopsis(["NAME"], ["'Sw<3,3,3> o (8,64):(64,1)'", "RowMajor --extent 8,64 --banks"]),
    "profile": Synopsis(
        ["M N K", "--shapes FILE", "--sweep", "--read FILE"],
        ["8192 8192 8192 --among Identity1,Identity8,cuBLAS", "--sweep -o sweep.jsonl"],
    ),
    "calibrate": Synopsis(["RESULTS... -o DEVICE.json"], ["sweep.jsonl -o card.json"]),
}


def overview(summaries: Mapping[str, str]) -> str:
    parts = ["Choose, check and measure GEMM kernels and their tile orders."]
    for job, names in JOBS.items():
        parts.append("\n".join([f"{job}:", *(f"  {name:<11}{summaries[name]}" for name in names)]))
    parts += [
        examples_of("choose", "check", "show", most=1),
        "Each command has its own --help. Exit codes: 0 success, 1 a check failed,\n"
        "2 bad input, 3 a tool or GPU is missing, 130 interrupted.",
    ]
    return "\n\n".join(parts)


def usage_of(name: str) -> str:
    lines = (
        " ".join(f"{PROGRAM} {name} {form} [options]".split()) for form in SYNOPSES[name].forms
    )
    return "\n   or: ".join(lines)


def examples_of(*names: str, most: int | None = None) -> str:
    lines = [
        f"{PROGRAM} {name} {each}" for name in names for each in SYNOPSES[name].examples[:most]
    ]
    return "examples:\n" + textwrap.indent("\n".join(lines), "  ")
