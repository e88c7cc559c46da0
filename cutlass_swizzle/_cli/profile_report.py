"""Measured records as a table, as JSON and as CSV."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .._base.tables import table
from .output import say

if TYPE_CHECKING:
    from .._families.config import Config
    from .._problems.kinds import Matmul
    from .._profiler.records import Record

COLUMNS = (
    "m",
    "n",
    "k",
    "batch",
    "dtype",
    "kernel",
    "tile",
    "cluster",
    "split_k",
    "mode",
    "functor",
    "median_seconds",
    "spread",
    "tflops",
    "dram_read_bytes",
    "failure",
    "card",
    "driver",
    "sm_clock_mhz",
    "throttle_reasons",
    "slowed",
    "dtype_b",
    "dtype_c",
    "layout",
    "decomposition",
    "stages",
    "warps",
    "swap_ab",
    "two_sm",
    "extended_mma",
    "scaling",
    "fast_accum",
    "residual",
    "alignment_a",
    "alignment_b",
    "alignment_c",
    "parallel_split_k",
)
SWITCHES = ("swap_ab", "two_sm", "extended_mma", "parallel_split_k")  # of a Config
_KERNEL = "{kernel} {tile}, cluster {cluster}{details}"
_CARD = "{mode}\n{card}, driver {driver}, {sm_clock_mhz} MHz {throttle_reasons}"


def rows_of(records: Sequence[Record]) -> Iterator[dict[str, Any]]:
    reads = {
        (record.card.name, record.problem, result.config): result.dram_read_bytes
        for record in records
        if record.mode == "dram"
        for result in record.results
    }
    for record in records:
        problem, card = record.problem, record.card
        flop, described = problem.flops, _problem_fields(problem)
        for result in record.results if record.mode != "dram" else ():
            config = result.config
            fields = {
                **described,
                **_config_fields(config),
                "mode": record.mode,
                "functor": result.functor,
                "median_seconds": result.median,
                "spread": result.spread,
                "tflops": result.median and flop / result.median / 1e12,
                "dram_read_bytes": reads.get((card.name, problem, config)),
                "failure": result.failure,
                "card": card.name,
                "driver": card.driver,
                "sm_clock_mhz": record.sm_clock_mhz,
                "throttle_reasons": " ".join(record.throttle_reasons),
                "slowed": record.slowed,
            }
            yield {name: fields.get(name) for name in COLUMNS}


def _problem_fields(problem: Matmul) -> dict[str, Any]:
    """A grouped problem's batch is its groups, as in `work()`."""
    fields = problem.model_dump()
    fields |= zip(("dtype", "dtype_b", "dtype_c"), problem.dtypes, strict=True)
    fields["layout"] = "".join(fields[f"layout_{name}"][0] for name in "abc")
    if "batch" not in fields:
        fields["batch"] = len(fields["m"])
        for name in "mnk":
            side = fields[name]
            fields[name] = side[0] if len(set(side)) == 1 else " ".join(map(str, side))
    return fields


def _config_fields(config: Config | None) -> dict[str, Any]:
    if config is None:
        return {}
    kind = " pingpong" if config.mainloop == "pingpong" else ""
    if config.persistent:
        kind += " persistent"
    return config.model_dump() | {
        "kernel": config.kernel + kind,
        "tile": "x".join(map(str, config.tile)),
        "cluster": "x".join(map(str, config.cluster)),
    }


def print_records(records: Sequence[Record], failures_only: bool = False) -> None:
    """Runs of functors in different kernels keep their own tables: they were not interleaved."""
    from .._problems.description import describe

    runs: dict[tuple[Matmul, object], list[Record]] = {}
    for record in records:
        runs.setdefault((record.problem, record.kernel), []).append(record)
    for (problem, _), run in runs.items():
        rows = [row for row in rows_of(run) if row["failure"] or not failures_only]
        _print_rows(f"{describe(problem)}; ", rows)


def _print_rows(problem: str, rows: Sequence[dict[str, Any]]) -> None:
    groups: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        state = _CARD.format(**row).rstrip() + (" SLOWED" if row["slowed"] else "")
        groups.setdefault(state, []).append(row)
    for state, group in groups.items():
        group.sort(key=lambda row: row["median_seconds"] or math.inf)
        headings = ["functor", "median us", "spread", "TFLOP/s", "DRAM MB", ""]
        if len(kernels := {_kernel(row) for row in group if row["kernel"]}) == 1:
            say(f"{problem}{kernels.pop()}; {state}\n{table(headings, map(_cells, group))}\n")
        else:
            cells = ([_kernel(row), *_cells(row)] for row in group)
            say(f"{problem}{state}\n{table(['kernel', *headings], cells, left=2)}\n")


def _kernel(row: dict[str, Any]) -> str:
    if not row["kernel"]:
        return ""
    details = [name for name in SWITCHES if row[name]]
    details += [f"{row[name]} {name}" for name in ("stages", "warps") if row[name]]
    if row["split_k"] > 1:
        details.append(f"split_k {row['split_k']}")
    elif row["decomposition"]:
        details.append(row["decomposition"])
    return _KERNEL.format(**row, details="".join(f", {detail}" for detail in details))


def _cells(row: dict[str, Any]) -> list[str]:
    def shown(name: str, scale: float, form: str) -> str:
        return "-" if row[name] is None else format(row[name] * scale, form)

    timing = (
        shown("median_seconds", 1e6, ",.1f"),
        shown("spread", 1, ".1%"),
        shown("tflops", 1, ".0f"),
    )
    failure = " ".join((row["failure"] or "").split())
    return [row["functor"], *timing, shown("dram_read_bytes", 1e-6, ",.1f"), failure]
