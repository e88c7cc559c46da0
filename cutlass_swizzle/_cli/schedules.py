"""map and verify."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import cutlass_swizzle as cs

from .._base.errors import InputError
from .._base.tables import table
from .arguments import (
    FLAG,
    Args,
    add_functor,
    command,
    given,
    numbers,
    refuse_unused,
)
from .kernel_flags import add_problem_and_launch, schedule_of
from .output import print_json, say, stream_json

_COLUMNS = ("block", "m", "n", "batch", "k_begin", "k_end")
_ROWS_SHOWN = 32


def add_commands(commands: Any) -> None:
    parser = command(commands, "map", _map, "say which block computes which tile")
    add_functor(parser)
    add_problem_and_launch(parser)
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--block", type=numbers, metavar="X,Y,Z", help="only this block's work")
    part.add_argument(
        "--blocks-for", type=numbers, metavar="M,N[,BATCH]", help="only this tile's blocks"
    )
    parser.add_argument(
        "--limit",
        type=int,
        metavar="ROWS",
        help=f"how many to print (default: {_ROWS_SHOWN}, or all with --json)",
    )

    parser = command(commands, "verify", _verify, "check that a launch computes each tile once")
    add_functor(parser)
    run = parser.group("reference execution")
    run.add_argument("--execute", action="store_true", help="also compute the product on the CPU")
    run.add_argument("--alpha", type=complex, help="scales A B (default: 1)")
    run.add_argument("--beta", type=complex, help="scales C (default: 0, or 1 with --residual)")
    for name in "ab":
        run.add_argument(f"--conjugate-{name}", **FLAG, help="for complex types")
    add_problem_and_launch(parser)


def _map(args: Args) -> None:
    from .._problems.description import describe, resolved_fields

    plan = schedule_of(args, args.functor)
    if args.limit is not None and not 0 <= args.limit < 2**63:
        raise InputError(f"--limit {args.limit} must be a number of rows, 0 or more.")
    limit = _ROWS_SHOWN if args.limit is None and not args.json else args.limit
    if args.block:
        _block(args, plan, limit)
    elif args.blocks_for:
        if len(args.blocks_for) not in (2, 3):
            raise InputError("--blocks-for takes a tile as M,N or M,N,BATCH.")
        refuse_unused(args, "limit", because="with --blocks-for")
        blocks = plan.blocks_for(*args.blocks_for)
        if args.json:
            print_json({"blocks": blocks})
        else:
            say(table("xyz", blocks, left=0))
    else:
        if limit is None:
            plan._model.check_size("map without --limit")
        summary, rows = plan.summary(), itertools.islice(_work_rows(plan), limit)
        if args.json:
            facts = {"columns": _COLUMNS, "problem": resolved_fields(plan.setup.problem)}
            stream_json("work", rows, lambda: facts | asdict(summary))
        else:
            say(describe(plan.setup.problem))
            say(f"{summary}\n\n{table(_headings(plan), rows, left=0)}" if limit else summary)
            _say_what_is_left(summary.runs, limit)


def _headings(plan: cs.Schedule) -> list[str]:
    from .._check.findings import layer_word

    return [layer_word(plan) if name == "batch" else name for name in _COLUMNS]


def _say_what_is_left(total: int, limit: int | None) -> None:
    if limit and total > limit:
        say(f"... and {total - limit:,} more; see --limit and --json.")


def _work_rows(plan: cs.Schedule) -> Iterator[list[int]]:
    from .._schedule.model import Runs

    model = plan._model
    for chunk in model.chunks():
        slots = model.slot_table(*chunk)
        columns = [0, *plan._oriented(1, 2), 3, 4, 5]
        yield from slots[columns][:, model.computes(Runs(*slots[1:6]))].T.tolist()


def _block(args: Args, plan: cs.Schedule, limit: int | None) -> None:
    if len(args.block) > 3:
        raise InputError("--block takes a blockIdx as X, X,Y or X,Y,Z.")
    block = plan.block(*args.block)
    runs = itertools.islice(block.runs, limit)
    if args.json:
        facts = {"block": block.index, "role": block.role}
        stream_json("runs", (run._asdict() for run in runs), lambda: facts)
        return
    say(f"block {block.index}: {block.role}")
    if block.runs:
        say(table([*_headings(plan)[1:], "padding"], runs, left=0))
        _say_what_is_left(len(block.runs), limit)


def _verify(args: Args) -> int:
    from .._problems.description import describe, resolved_fields

    plan = schedule_of(args, args.functor)
    scalars = given(args, "alpha", "beta", "conjugate_a", "conjugate_b")
    if scalars and not args.execute:
        raise InputError("--alpha, --beta and --conjugate-a/b take effect only with --execute.")
    if args.residual:
        scalars.setdefault("beta", 1)
    report = cs.verify(plan)
    # A launch that CUDA refuses, or whose arithmetic overflows, has no product to compare.
    executed = args.execute and not any(f.kind in ("grid_limit", "int32") for f in report.findings)
    if executed:
        report.findings.extend(cs.execute(plan, **scalars).findings)
    if args.json:
        problem = resolved_fields(plan.setup.problem)
        print_json({"ok": report.ok, "executed": executed, "problem": problem, **asdict(report)})
    else:
        say(describe(plan.setup.problem))
        say(f"{report}, and the product matches NumPy's" if executed and report.ok else report)
    return 0 if report.ok else 1
