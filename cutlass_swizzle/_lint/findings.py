"""What the linter reports."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import Any, Literal

from .._read.source import Source

# Each kind of finding, with its code.
CODES = {
    "load-out-of-bounds": "SWZ101",
    "store-out-of-bounds": "SWZ102",
    "not-contiguous": "SWZ103",
    "never-written": "SWZ201",
    "written-twice": "SWZ202",
    "added-to-uninitialised": "SWZ203",
    "tile-order": "SWZ204",
    "wrong-operand-tile": "SWZ301",
    "incomplete-reduction": "SWZ302",
    "repeated-reduction": "SWZ303",
    "padding-in-sum": "SWZ304",
    "division-by-zero": "SWZ401",
    "grid-limit": "SWZ402",
    "overflow": "SWZ501",
}
# These show only on inputs that a project may rule out. If it does, a proof assumes so.
OF_RARE_INPUTS = {
    "not-contiguous": "a tensor whose strides are not passed is contiguous",
    "grid-limit": "the grid is within CUDA's limits",
    "overflow": "no integer overflows",
}
Key = tuple[str, str, int]  # a finding's kind, file and line
Status = Literal["proved", "refuted", "partial", "unknown", "unread", "skipped"]


@dataclass(frozen=True)
class Finding:
    kind: str
    code: str
    file: str
    line: int
    column: int  # from 1
    end_column: int
    source: str  # of that line
    message: str
    witness: dict[str, Any]
    fix: str


def finding_at(
    source: Source, node: ast.AST, kind: str, message: str, witness: dict[str, Any], fix: str
) -> Finding:
    line = getattr(node, "lineno", 1)
    text = source.lines[line - 1]
    start, end = (  # the syntax tree counts bytes
        len(text.encode()[: getattr(node, offset, 0)].decode(errors="ignore"))
        for offset in ("col_offset", "end_col_offset")
    )
    end = end if getattr(node, "end_lineno", None) == line else len(text)
    place = str(source.path), line, start + 1, end + 1, text
    return Finding(kind, CODES[kind], *place, message, witness, fix)


@dataclass(frozen=True)
class Result:
    """Of one kernel. The last four are of one whose tile order alone was read."""

    kernel: str
    status: Status
    message: str
    findings: list[Finding] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    read: list[str] = field(default_factory=list)
    not_read: list[str] = field(default_factory=list)
    definition: str | None = None  # its file and name, where that file does not launch it
    tile: tuple[str, str] | None = None
    counterexample: dict[str, Any] | None = None
    reproduce: str | None = None
    picture: str | None = None
